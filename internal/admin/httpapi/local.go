package httpapi

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/jobs/service"
)

// Local is how a command reaches the server that holds an embedded data folder.
// Whoever can read it could as well change the folder.
type Local struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	Pin   string `json:"pin,omitempty"` // of its certificate
}

func localPath(data string) string { return filepath.Join(data, "server.json") }

// LocalToken returns a new token in the name of this process's user.
func LocalToken() auth.Token {
	return auth.Token{
		Caller: auth.Caller{Name: service.LocalUser(), Role: auth.Admin}, Secret: secret.Text(rand.Text()),
	}
}

// Announce writes the Local of a server that has the data folder, and returns what takes it away.
func (l Local) Announce(data string) (withdraw func(), err error) {
	text, _ := json.Marshal(l) // of strings
	withdraw = func() { _ = os.Remove(localPath(data)) }
	withdraw()
	return withdraw, os.WriteFile(localPath(data), text, 0o600)
}

// FindLocal reads what was announced.
func FindLocal(data string) (l Local, err error) {
	text, err := os.ReadFile(localPath(data))
	if err != nil {
		return l, err
	}
	err = json.Unmarshal(text, &l)
	return l, err
}
