package server

import (
	"errors"
	"net/http"

	"go.uber.org/zap"

	"example.com/weir/internal/access"
	"example.com/weir/internal/console"
)

// addLogin adds the console's page, and the routes that a browser needs before it has a login.
func (c Config) addLogin(mux *http.ServeMux) {
	refuse := func(w http.ResponseWriter, problem error) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		console.LoginPage(w, c.Guard.OIDC != nil, problem)
	}
	conclude := func(w http.ResponseWriter, r *http.Request, caller access.Caller, err error) {
		if err != nil {
			c.Logger.Warn("refused a login", zap.String("from", r.RemoteAddr), zap.Error(err))
			refuse(w, err)
			return
		}
		c.Logger.Info("logged in", zap.String("by", caller.Name), zap.String("role", string(caller.Role)), zap.String("from", r.RemoteAddr))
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
		return func(w http.ResponseWriter, _ *http.Request) {
			refuse(w, errors.New("this server has no login provider"))
		}
	}

	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if caller, known := c.Guard.Identify(r); known && caller.May(access.Observer) {
			console.Page(w)
		} else {
			refuse(w, nil)
		}
	})
	mux.HandleFunc("POST /{$}", withToken)
	mux.HandleFunc("GET /login", withToken)
	mux.HandleFunc("GET /login/oidc", withProvider(func(w http.ResponseWriter, r *http.Request) {
		if url, err := c.Guard.OIDC.Begin(w, r); err != nil {
			conclude(w, r, access.Caller{}, err)
		} else {
			http.Redirect(w, r, url, http.StatusSeeOther)
		}
	}))
	mux.HandleFunc("GET "+access.CallbackPath, withProvider(func(w http.ResponseWriter, r *http.Request) {
		caller, err := c.Guard.OIDC.Finish(w, r)
		conclude(w, r, caller, err)
	}))
	mux.HandleFunc("POST /logout", func(w http.ResponseWriter, r *http.Request) {
		access.LogOut(w, r)
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
}
