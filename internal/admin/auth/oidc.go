package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"example.com/weir/internal/base/secret"
	"example.com/weir/profiles"
)

var providerClient = &http.Client{Timeout: 10 * time.Second}

// OIDC logs people in through an OpenID Connect provider, by the code flow with PKCE.
type OIDC struct {
	profiles.OIDC

	provider atomic.Pointer[oidc.Provider]
}

// key changes with the rules for roles, which ends the logins that they gave.
func (o *OIDC) key() secret.Text {
	key := fmt.Sprintf("%q %q %q %q %q", string(o.ClientSecret), o.Issuer, o.Claim, o.Admins, o.Observers)
	for _, g := range o.Grants {
		key += fmt.Sprintf(" %q", g)
	}
	return secret.Text(key)
}

// connect finds the provider at the first login, so that its outage cannot keep a node from starting.
func (o *OIDC) connect(ctx context.Context) (*oauth2.Config, error) {
	if o.provider.Load() == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, providerClient), o.Issuer)
		if err != nil {
			return nil, fmt.Errorf("the login provider cannot be used: %w", err)
		}
		o.provider.Store(provider)
	}
	return &oauth2.Config{
		ClientID:     o.ClientID,
		ClientSecret: string(o.ClientSecret),
		RedirectURL:  o.RedirectURL,
		Endpoint:     o.provider.Load().Endpoint(),
		Scopes:       slices.Compact(slices.Sorted(slices.Values(append([]string{oidc.ScopeOpenID}, o.Scopes...)))),
	}, nil
}

// pending ties the provider's answer to the browser that asked.
type pending struct{ State, Nonce, Verifier string }

// Begin returns where to send a browser to log in.
func (o *OIDC) Begin(w http.ResponseWriter, r *http.Request) (url string, err error) {
	config, err := o.connect(r.Context())
	if err != nil {
		return "", err
	}
	p := pending{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	pendingCookie.set(w, r, o.key(), p)
	return config.AuthCodeURL(p.State, oidc.Nonce(p.Nonce), oauth2.S256ChallengeOption(p.Verifier)), nil
}

// Finish gives a login to a browser that has come back.
func (o *OIDC) Finish(w http.ResponseWriter, r *http.Request) (Caller, error) {
	var p pending
	query := r.URL.Query()
	ctx := oidc.ClientContext(r.Context(), providerClient)
	if !pendingCookie.read(r, o.key(), &p) || query.Get("state") != p.State {
		return Caller{}, errors.New(
			"that login began too long ago, in another browser, or at another address than redirect_url; try again")
	}
	pendingCookie.clear(w, r)
	if query.Has("error") {
		return Caller{}, fmt.Errorf("the login provider refused: %.200s",
			cmp.Or(query.Get("error_description"), query.Get("error")))
	}
	config, err := o.connect(ctx)
	if err != nil {
		return Caller{}, err
	}
	granted, err := config.Exchange(ctx, query.Get("code"), oauth2.VerifierOption(p.Verifier))
	if err != nil {
		return Caller{}, fmt.Errorf("the login provider gave no token: %w", err)
	}
	text, _ := granted.Extra("id_token").(string)
	token, err := o.provider.Load().Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, text)
	var claims map[string]any
	if err == nil && token.Nonce != p.Nonce {
		err = errors.New("it is for another login")
	}
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return Caller{}, fmt.Errorf("the login provider's token is not valid: %w", err)
	}
	who, err := o.person(claims)
	if err == nil {
		loginCookie.set(w, r, o.key(), who)
	}
	return o.caller(who), err
}

// person is what a login's cookie holds. It has no room for the names in grants, so it has the grants' indexes.
type person struct {
	Name   string `json:"name"`
	Role   Role   `json:"role"`
	Grants []int  `json:"grants,omitempty"`
}

func (o *OIDC) caller(p person) Caller {
	grants := []profiles.Grant{{Role: string(p.Role)}}
	for i, g := range o.Grants {
		if slices.Contains(p.Grants, i) {
			grants = append(grants, g.Grant)
		}
	}
	return newCaller(p.Name, grants...)
}

func (o *OIDC) person(claims map[string]any) (p person, err error) {
	if claims["email_verified"] != true { // anyone could have typed it
		delete(claims, "email")
	}
	for _, claim := range []string{"sub", "preferred_username", "email"} {
		if name, _ := claims[claim].(string); profiles.ValidCaller(name) {
			p.Name = name
		}
	}
	values, isList := claims[o.Claim].([]any)
	if !isList {
		values = []any{claims[o.Claim]}
	}
	has := func(value string) bool {
		return slices.ContainsFunc(values, func(v any) bool { text, _ := v.(string); return text == value })
	}
	for i, g := range o.Grants {
		if has(g.Value) {
			p.Grants = append(p.Grants, i)
		}
	}
	switch {
	case p.Name == "":
		err = errors.New("the login provider's token names nobody")
	case slices.ContainsFunc(o.Admins, has):
		p.Role = Admin
	case slices.ContainsFunc(o.Observers, has):
		p.Role = Observer
	case p.Grants == nil:
		err = fmt.Errorf("%s has no role here: the claim %s has none of the values in the access file", p.Name, o.Claim)
	}
	return p, err
}
