package backend

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// nodeName is the host's name and a tag that is kept with the cache.
func nodeName(dir string) (string, error) {
	const tagLength = 6
	path := filepath.Join(dir, "node")
	tag, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !isTag(string(tag), tagLength)) {
		tag = []byte(strings.ToLower(rand.Text()[:tagLength]))
		err = os.WriteFile(path, tag, 0o666)
	}
	return NamePrefix() + string(tag), err
}

func isTag(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz234567") == ""
}

// NamePrefix starts the name of every node on this machine.
func NamePrefix() string {
	host, _ := os.Hostname() // the tag alone is unique
	return host + "-"
}
