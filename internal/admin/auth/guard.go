// Package auth tells who a request is from.
//
// It keeps nothing. A login is a cookie that is signed with the secret behind it, so
// it holds on every node that has that secret, and ends when the secret is changed.
// Package logout ends one sooner.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/weir/internal/base/secret"
	"example.com/weir/profiles"
)

// Token lets its bearer in.
type Token struct {
	Caller
	Secret secret.Text // empty lets nobody in
}

// Guard is all the ways in.
type Guard struct {
	Tokens []Token
	OIDC   *OIDC // may be nil
}

// NewGuard lets in those whom an access file names.
func NewGuard(access *profiles.Access) *Guard {
	g := &Guard{}
	for _, t := range access.Tokens {
		g.Tokens = append(g.Tokens, Token{Caller: newCaller(t.Name, t.Grant), Secret: t.Secret})
	}
	if access.OIDC != nil {
		g.OIDC = &OIDC{OIDC: *access.OIDC}
	}
	return g
}

// Login stands for one login's cookie, which cannot be worked out from it.
type Login struct {
	ID    string    `json:"id"`
	Until time.Time `json:"until"`
}

// Since is when the login began.
func (l Login) Since() time.Time { return l.Until.Add(-loginCookie.life) }

// Identify goes by the Authorization header if there is one, and otherwise by a login, which
// it then returns too. It cannot tell whether a logout has ended that.
func (g *Guard) Identify(r *http.Request) (_ Caller, _ *Login, known bool) {
	if header := r.Header.Get("Authorization"); header != "" {
		scheme, text, _ := strings.Cut(header, " ")
		token, known := g.find(text)
		return token.Caller, nil, known && strings.EqualFold(scheme, "Bearer")
	}
	var p person
	for _, token := range g.Tokens {
		// The role is the token's, as its bearer could sign a cookie that claims any.
		if login, valid := loginCookie.open(r, token.Secret, &p); valid && token.Secret != "" {
			return token.Caller, &login, true
		}
	}
	if g.OIDC != nil {
		if login, valid := loginCookie.open(r, g.OIDC.key(), &p); valid {
			return g.OIDC.caller(p), &login, true
		}
	}
	return Caller{}, nil, false
}

func (g *Guard) find(text string) (_ Token, known bool) {
	text = strings.TrimSpace(text)
	given := sha256.Sum256([]byte(text))
	for _, token := range g.Tokens {
		want := sha256.Sum256([]byte(strings.TrimSpace(string(token.Secret))))
		if subtle.ConstantTimeCompare(given[:], want[:]) == 1 && text != "" {
			return token, true
		}
	}
	return Token{}, false
}

// LogIn gives a browser a login for a token.
func (g *Guard) LogIn(w http.ResponseWriter, r *http.Request, text string) (Caller, error) {
	token, known := g.find(text)
	if !known {
		return Caller{}, errors.New("that is not one of this server's tokens")
	}
	if !token.Highest().Covers(Observer) {
		return token.Caller, errors.New(
			"that token can only add jobs and records, so the console has nothing to show it")
	}
	loginCookie.set(w, r, token.Secret, person{Name: token.Name, Role: token.Role})
	return token.Caller, nil
}

// LogOut has a browser forget its login.
func LogOut(w http.ResponseWriter, r *http.Request) { loginCookie.clear(w, r) }
