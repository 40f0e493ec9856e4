package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"example.com/weir/internal/secret"
)

// Role is what a caller may do.
type Role string

// The roles.
const (
	Observer Role = "observer" // only reads
	Admin    Role = "admin"
)

// Token lets its bearer in, under a name.
type Token struct {
	Name   string
	Role   Role
	Secret secret.Text // empty lets nobody in
}

func (c Config) authorize(r *http.Request, least Role) (Token, error) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(text))
	for _, token := range c.Tokens {
		want := sha256.Sum256([]byte(token.Secret))
		if token.Secret == "" || !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], want[:]) != 1 {
			continue
		}
		if token.Role != Admin && token.Role != least {
			return token, failure{http.StatusForbidden, fmt.Errorf("that needs the role %s, and this token has %s", least, token.Role)}
		}
		return token, nil
	}
	return Token{}, failure{http.StatusUnauthorized, errors.New("send Authorization: Bearer with WEIR_ADMIN_TOKEN, or WEIR_OBSERVER_TOKEN to read")}
}
