package profiles

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/weir/internal/base/secret"
)

const leastSecretBytes = 16

// CallbackPath is where an OpenID Connect provider sends the browser back to.
const CallbackPath = "/login/callback"

// Access is an access file.
type Access struct {
	Tokens []Token
	OIDC   *OIDC // may be nil
}

// Token gives its bearer a name and a role.
type Token struct {
	Name   string
	Role   string // admin, observer or enqueue
	Secret secret.Text
}

// OIDC is the settings for logging in through an OpenID Connect provider.
type OIDC struct {
	Issuer, ClientID, RedirectURL string
	ClientSecret                  secret.Text
	Scopes                        []string
	// A person has a role if the ID token's Claim has one of its values.
	Claim             string
	Admins, Observers []string
}

// ValidCaller reports whether a job and a log can record the name of a caller.
func ValidCaller(name string) bool {
	return name != "" && len(name) <= 200 && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

// LoadAccess reads an access file, which says who may use a server.
func LoadAccess(path string) (*Access, error) {
	r := newReader(path)
	a := &Access{}
	top, err := r.readYAML(path)
	if err != nil {
		return nil, err
	}
	top.read(keys{
		"tokens": func(n node) {
			n.pairs(func(name string, n node) { a.Tokens = append(a.Tokens, n.token(name, a.Tokens)) })
		},
		"oidc": func(n node) { a.OIDC = n.oidc() },
	})
	if a.Tokens == nil && a.OIDC == nil && len(r.errors) == 0 {
		top.failf("needs tokens or oidc, or nobody could get in")
	}
	return a, r.mistakes()
}

func (n node) token(name string, earlier []Token) Token {
	t := Token{Name: name}
	if !ValidCaller(name) {
		n.failf("a name can have up to 200 bytes, and no control characters")
	}
	n.read(keys{
		"role": func(n node) {
			t.Role = n.oneOf("admin", "observer", "enqueue")
		},
		"secret": func(n node) {
			t.Secret = secret.Text(strings.TrimSpace(n.text()))
			if i := slices.IndexFunc(earlier, func(e Token) bool { return e.Secret == t.Secret }); i >= 0 {
				n.failf("is the same as that of %s, so their changes could not be told apart", earlier[i].Name)
			} else if len(t.Secret) < leastSecretBytes {
				n.failf("needs at least %d characters; `openssl rand -hex 24` makes one", leastSecretBytes)
			}
		},
	}, "role", "secret")
	return t
}

func (n node) oidc() *OIDC {
	o := &OIDC{Claim: "groups", Scopes: []string{"email", "profile"}}
	n.read(keys{
		"issuer":        func(n node) { o.Issuer = n.secureURL() },
		"client_id":     func(n node) { o.ClientID = n.text() },
		"client_secret": func(n node) { o.ClientSecret = secret.Text(n.text()) },
		"redirect_url": func(n node) {
			o.RedirectURL = n.secureURL()
			if !strings.HasSuffix(o.RedirectURL, CallbackPath) {
				n.failf("must be the console's address, followed by %s", CallbackPath)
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
		isLocal := address.IsLoopback() || u.Hostname() == "localhost"
		if (u.Scheme == "https" && u.Host != "") || (u.Scheme == "http" && isLocal) {
			return n.text()
		}
	}
	n.failf("must start with https://, or on loopback with http://")
	return ""
}
