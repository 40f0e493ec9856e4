package httpapi_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"example.com/weir/workflow"
)

// provider lets everyone in at once, with the claims that it is given.
type provider struct {
	oidctest.Server
	url, console string
	key          *rsa.PrivateKey
	claims       map[string]any
	asked        url.Values
}

// startProvider serves one on loopback until the test ends.
func startProvider(t testing.TB) *provider {
	p := &provider{key: newKey(t)}
	p.PublicKeys = []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "k", Algorithm: oidc.RS256}}
	listening := httptest.NewServer(p)
	t.Cleanup(listening.Close)
	p.url = listening.URL
	p.SetIssuer(p.url)
	return p
}

func newKey(t testing.TB) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	return key
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/auth":
		p.asked = r.URL.Query()
		http.Redirect(w, r, p.console+"/login/callback?code=c&state="+p.asked.Get("state"), http.StatusFound)
	case "/token":
		if _, secret, _ := r.BasicAuth(); secret != "s3cret" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != p.asked.Get("code_challenge") {
			http.Error(w, "wrong secret or verifier", http.StatusBadRequest)
			return
		}
		claims := map[string]any{
			"iss":   p.url,
			"aud":   "weir",
			"sub":   "u1",
			"exp":   time.Now().Add(time.Hour).Unix(),
			"nonce": p.asked.Get("nonce"),
		}
		maps.Copy(claims, p.claims)
		text, _ := json.Marshal(claims)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{
			"access_token": "a", "id_token": oidctest.SignIDToken(p.key, "k", oidc.RS256, string(text)),
		})
	default:
		p.Server.ServeHTTP(w, r)
	}
}

func TestLoggingInThroughAProvider(t *testing.T) {
	t.Parallel()
	s := newFolder(t)
	p := startProvider(s)
	s.Deliver("access.yaml", nodeFiles["access.yaml"]+"\noidc: {issuer: '"+p.url+"', client_id: weir, client_secret: s3cret, "+
		"redirect_url: 'http://127.0.0.1/login/callback', admin: [ops], observer: [support]}")
	s = s.serve(workflow.Options{})
	p.console = s.url

	ops := []string{"staff", "ops"}
	for _, c := range []struct {
		claims    map[string]any
		login, me string
	}{
		{
			map[string]any{"groups": ops, "email": "ana@example.com", "email_verified": true}, "200",
			`200 "name":"ana@example.com","role":"admin"`,
		},
		{map[string]any{"groups": "support", "email": "ana@example.com"}, "200", `200 "name":"u1","role":"observer"`},
		{map[string]any{"groups": []string{"staff"}, "preferred_username": "<b>"}, "401 &lt;b&gt; has no role", "401"},
		{map[string]any{"groups": ops, "aud": "another"}, "401 audience", "401"},
		{map[string]any{"groups": ops, "nonce": "another"}, "401 another login", "401"},
		{map[string]any{"groups": ops, "exp": 1}, "401 expired", "401"},
	} {
		b := s.browser()
		p.claims = c.claims
		b.expect("/login/oidc", nil, c.login)
		b.expect("/api/v1/me", nil, c.me)
	}
	p.claims = map[string]any{"groups": ops}
	s.browser().expect("/login/callback?code=c&state="+p.asked.Get("state"), nil, "401 another browser")
	p.key = newKey(t)
	s.browser().expect("/login/oidc", nil, "401 signature")
}
