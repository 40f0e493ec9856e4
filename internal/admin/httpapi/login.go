package httpapi

import (
	"errors"
	"net/http"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/console"
	"example.com/weir/internal/admin/logout"
	"example.com/weir/profiles"
)

var errNoCredentials = errors.New(
	"send Authorization: Bearer with one of this server's tokens, such as WEIR_ADMIN_TOKEN",
)

// identify returns who a request is from, and the login if it came by one.
func (c Config) identify(r *http.Request) (auth.Caller, *auth.Login, error) {
	caller, login, known := c.Guard.Identify(r)
	if !known {
		return auth.Caller{}, nil, errNoCredentials
	}
	if login != nil {
		if err := c.Logouts.Check(r.Context(), *login); err != nil {
			return auth.Caller{}, nil, err
		}
	}
	return caller, login, nil
}

// endLogin ends the login that a request came with, if any.
func (c Config) endLogin(r *http.Request) error {
	if _, login, _ := c.Guard.Identify(r); login != nil {
		return c.Logouts.End(r.Context(), *login)
	}
	return nil
}

// addLogin adds the console's page, and the routes that a browser needs before it has a login.
func (c Config) addLogin(mux *http.ServeMux) {
	refuse := func(w http.ResponseWriter, r *http.Request, problem error) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		console.LoginPage(w, r, c.Guard.OIDC != nil, problem)
	}
	conclude := func(w http.ResponseWriter, r *http.Request, caller auth.Caller, err error) {
		if err != nil {
			c.Logger.Warn("refused a login", zap.String("from", r.RemoteAddr), zap.Error(err))
			refuse(w, r, err)
			return
		}
		// No logout could reach the cookie that this replaces. After an error the node goes on trying.
		_ = c.endLogin(r)
		c.Logger.Info(
			"logged in",
			zap.String("by", caller.Name),
			zap.String("role", string(caller.Highest())),
			zap.String("from", r.RemoteAddr),
		)
		http.Redirect(w, r, "/", http.StatusSeeOther)
	}
	withToken := func(w http.ResponseWriter, r *http.Request) {
		const formBytes = 16 << 10
		r.Body = http.MaxBytesReader(w, r.Body, formBytes)
		_ = http.NewResponseController(w).SetReadDeadline(deadline(formBytes)) // a call within the process has none
		caller, err := c.Guard.LogIn(w, r, r.FormValue("token"))
		conclude(w, r, caller, err)
	}
	withProvider := func(serve http.HandlerFunc) http.HandlerFunc {
		if c.Guard.OIDC != nil {
			return serve
		}
		return func(w http.ResponseWriter, r *http.Request) {
			refuse(w, r, errors.New("this server has no login provider"))
		}
	}

	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		switch caller, _, err := c.identify(r); {
		case errors.Is(err, logout.ErrUnknown):
			refuse(w, r, err)
		case err != nil || !caller.Highest().Covers(auth.Observer):
			refuse(w, r, nil)
		default:
			console.Page(w)
		}
	})
	mux.HandleFunc("POST /{$}", withToken)
	mux.HandleFunc("GET /login", withToken)
	mux.HandleFunc("GET /login/oidc", withProvider(func(w http.ResponseWriter, r *http.Request) {
		if url, err := c.Guard.OIDC.Begin(w, r); err != nil {
			conclude(w, r, auth.Caller{}, err)
		} else {
			http.Redirect(w, r, url, http.StatusSeeOther)
		}
	}))
	mux.HandleFunc("GET "+profiles.CallbackPath, withProvider(func(w http.ResponseWriter, r *http.Request) {
		caller, err := c.Guard.OIDC.Finish(w, r)
		conclude(w, r, caller, err)
	}))
	mux.HandleFunc("POST /logout", func(w http.ResponseWriter, r *http.Request) {
		auth.LogOut(w, r)
		if err := c.endLogin(r); err != nil {
			refuse(w, r, err)
			return
		}
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
}
