// Package console holds the pages of the console.
//
// They are plain modules that call the API, with no build step. They make elements and
// never parse HTML, and the policy has the browser enforce that, so users' text stays text.
package console

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"net/http"
)

var (
	//go:embed assets
	assets embed.FS
	//go:embed index.html
	page []byte
	//go:embed login.html
	loginText string
	// The login page has its styles within it, as no file is served without a login.
	//go:embed assets/base.css
	baseStyle string

	login     = template.Must(template.New("").Parse(loginText))
	styleHash = sha256.Sum256([]byte(baseStyle))
)

// Policy is the content security policy.
var Policy = "default-src 'none'; script-src 'self'; " +
	"style-src 'self' 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'; " +
	"img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Assets serves the paths under /assets.
func Assets() http.Handler { return http.FileServerFS(assets) }

// Page writes the console's one page.
func Page(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = w.Write(page) // the caller has gone
}

// LoginPage answers 401 with a form. The problem may be nil.
func LoginPage(w http.ResponseWriter, r *http.Request, hasProvider bool, problem error) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_ = login.Execute(w, map[string]any{ // the caller has gone
		"Style": template.CSS(baseStyle), "Provider": hasProvider, "Problem": problem, "Elsewhere": r.URL.Path != "/",
	})
}
