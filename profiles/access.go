package profiles

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/base/secret"
)

const leastSecretBytes = 16

// LoadAccess reads an access file, which says who may use a server.
func LoadAccess(path string) (*auth.Guard, error) {
	r := newReader(path)
	g := &auth.Guard{}
	top, err := r.readYAML(path)
	if err != nil {
		return nil, err
	}
	top.read(keys{
		"tokens": func(n node) {
			n.pairs(func(name string, n node) { g.Tokens = append(g.Tokens, n.token(name, g.Tokens)) })
		},
		"oidc": func(n node) { g.OIDC = n.oidc() },
	})
	if g.Tokens == nil && g.OIDC == nil && len(r.errors) == 0 {
		top.failf("needs tokens or oidc, or nobody could get in")
	}
	return g, r.mistakes()
}

func (n node) token(name string, earlier []auth.Token) auth.Token {
	t := auth.Token{Caller: auth.Caller{Name: name}}
	if !auth.ValidName(name) {
		n.failf("a name can have up to 200 bytes, and no control characters")
	}
	n.read(keys{
		"role": func(n node) {
			t.Role = auth.Role(n.oneOf(string(auth.Admin), string(auth.Observer), string(auth.Enqueuer)))
		},
		"secret": func(n node) {
			t.Secret = secret.Text(strings.TrimSpace(n.text()))
			if i := slices.IndexFunc(earlier, func(e auth.Token) bool { return e.Secret == t.Secret }); i >= 0 {
				n.failf("is the same as that of %s, so their changes could not be told apart", earlier[i].Name)
			} else if len(t.Secret) < leastSecretBytes {
				n.failf("needs at least %d characters; `openssl rand -hex 24` makes one", leastSecretBytes)
			}
		},
	}, "role", "secret")
	return t
}

func (n node) oidc() *auth.OIDC {
	o := &auth.OIDC{Claim: "groups", Scopes: []string{"email", "profile"}}
	n.read(keys{
		"issuer":        func(n node) { o.Issuer = n.secureURL() },
		"client_id":     func(n node) { o.ClientID = n.text() },
		"client_secret": func(n node) { o.ClientSecret = secret.Text(n.text()) },
		"redirect_url": func(n node) {
			o.RedirectURL = n.secureURL()
			if !strings.HasSuffix(o.RedirectURL, auth.CallbackPath) {
				n.failf("must be the console's address, followed by %s", auth.CallbackPath)
			}
		},
		"scopes":   func(n node) { o.Scopes = each(n, node.text) },
		"claim":    func(n node) { o.Claim = n.text() },
		"admin":    func(n node) { o.Admins = each(n, node.text) },
		"observer": func(n node) { o.Observers = each(n, node.text) },
	}, "issuer", "client_id", "client_secret", "redirect_url")
	if o.Admins == nil && o.Observers == nil && len(n.errors) == 0 {
		n.failf("needs admin or observer: the values of the claim %s that give that role", o.Claim)
	}
	return o
}

func (n node) secureURL() string {
	u, err := url.Parse(n.text())
	if err == nil {
		address, _ := netip.ParseAddr(u.Hostname()) // a name is no loopback address
		if (u.Scheme == "https" && u.Host != "") || (u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")) {
			return n.text()
		}
	}
	n.failf("must start with https://, or on loopback with http://")
	return ""
}
