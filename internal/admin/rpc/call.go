package rpc

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/admin/auth"
)

const (
	scheme = "Weir-Node "
	// A call is good for this long either way, which is how far two nodes' clocks may differ.
	callLife = 2 * time.Minute
)

// claim is what a node signs: one request to one node, for a caller whom it has let in.
type claim struct {
	From    string      `json:"from"`
	To      []byte      `json:"to"` // that node's key
	Request string      `json:"request"`
	For     auth.Caller `json:"for"`
	At      time.Time   `json:"at"`
}

func requestHash(r *http.Request) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(r.Method+" "+r.URL.RequestURI())))
}

type signer struct {
	next http.RoundTripper
	me   *identity
	to   Node
	as   auth.Caller
}

func (s signer) RoundTrip(r *http.Request) (*http.Response, error) {
	text, _ := json.Marshal(claim{s.me.Name, s.to.Key, requestHash(r), s.as, time.Now()}) // of plain fields
	r = r.Clone(r.Context())
	r.Header.Del("Cookie")
	signed := append(ed25519.Sign(s.me.private, text), text...)
	r.Header.Set("Authorization", scheme+base64.RawURLEncoding.EncodeToString(signed))
	response, err := s.next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		refusal := errors.New("it does not know this node yet, or their clocks differ")
		return nil, errors.Join(refusal, response.Body.Close())
	}
	return response, err
}

// Transport makes calls to one of the Others, in a caller's name.
func (d *Directory) Transport(to Node, as auth.Caller) http.RoundTripper {
	shared, _ := d.transports.LoadOrStore(to.Pin, Pinned(to.Pin))
	return signer{shared.(http.RoundTripper), d.joined.Load(), to, as}
}

// Identify returns the caller for whom another node has made a request, and that node.
func (d *Directory) Identify(r *http.Request) (_ auth.Caller, node string, known bool) {
	encoded, signed := strings.CutPrefix(r.Header.Get("Authorization"), scheme)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	var c claim
	if !signed || err != nil || len(data) < ed25519.SignatureSize ||
		json.Unmarshal(data[ed25519.SignatureSize:], &c) != nil {
		return auth.Caller{}, "", false
	}
	known = slices.ContainsFunc(d.Others(), func(n Node) bool {
		return n.Name == c.From && len(n.Key) == ed25519.PublicKeySize &&
			ed25519.Verify(n.Key, data[ed25519.SignatureSize:], data[:ed25519.SignatureSize])
	})
	if !known || !slices.Equal(c.To, d.joined.Load().Key) || c.Request != requestHash(r) ||
		time.Since(c.At).Abs() > callLife {
		return auth.Caller{}, "", false
	}
	return c.For, c.From, true
}

// Pin stands for a certificate.
func Pin(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

// Pinned trusts one certificate alone, whatever names it has, and uses no proxy.
func Pinned(pin string) *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second,
		IdleConnTimeout:     time.Minute,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
			if Pin(s.PeerCertificates[0].Raw) != pin {
				return errors.New("its certificate is not the one that it announced")
			}
			return nil
		}},
	}
}
