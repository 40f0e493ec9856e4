package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"example.com/weir/internal/base/secret"
)

// cookie is a kind of signed value that a browser keeps for a time.
type cookie struct {
	kind string
	life time.Duration
}

var (
	loginCookie   = cookie{"login", 12 * time.Hour}
	pendingCookie = cookie{"pending", 10 * time.Minute}
)

type contents struct {
	Until time.Time `json:"until"`
	Value any       `json:"value"`
}

// plain names it by the port too, since browsers share cookies among the servers on a host.
func (c cookie) plain(r *http.Request) *http.Cookie {
	host := sha256.Sum256([]byte(r.Host))
	return &http.Cookie{
		Name: fmt.Sprintf("weir_%s_%x", c.kind, host[:4]), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
}

func (c cookie) sign(key secret.Text, text []byte) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	_, _ = mac.Write(append([]byte(c.kind+"\x00"), text...)) // never fails
	return mac.Sum(nil)
}

func (c cookie) set(w http.ResponseWriter, r *http.Request, key secret.Text, value any) {
	text, _ := json.Marshal(contents{time.Now().Add(c.life), value}) // of plain fields
	sent := c.plain(r)
	sent.Value = base64.RawURLEncoding.EncodeToString(append(c.sign(key, text), text...))
	sent.MaxAge = int(c.life.Seconds())
	http.SetCookie(w, sent)
}

func (c cookie) clear(w http.ResponseWriter, r *http.Request) {
	sent := c.plain(r)
	sent.MaxAge = -1
	http.SetCookie(w, sent)
}

func (c cookie) read(r *http.Request, key secret.Text, into any) (valid bool) {
	_, valid = c.open(r, key, into)
	return valid
}

// open is read, and also tells which cookie it is.
func (c cookie) open(r *http.Request, key secret.Text, into any) (_ Login, valid bool) {
	got, err := r.Cookie(c.plain(r).Name)
	if err != nil {
		return Login{}, false
	}
	data, err := base64.RawURLEncoding.DecodeString(got.Value)
	if err != nil || len(data) < sha256.Size || !hmac.Equal(data[:sha256.Size], c.sign(key, data[sha256.Size:])) {
		return Login{}, false
	}
	held := contents{Value: into}
	valid = json.Unmarshal(data[sha256.Size:], &held) == nil && time.Now().Before(held.Until)
	return Login{ID: fmt.Sprintf("%x", sha256.Sum256(data)), Until: held.Until}, valid
}
