package rpc

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"example.com/weir/internal/admin/auth"
)

func joined(name string) *Directory {
	d := &Directory{}
	me := &identity{Node: Node{Name: name}}
	me.Key, me.private, _ = ed25519.GenerateKey(nil)
	d.joined.Store(me)
	return d
}

func TestACallCountsOnlyFromAListedNodeAndAsItWasSigned(t *testing.T) {
	a := joined("a")
	b := joined("b")
	impostor := joined("a")
	b.others.Store(&[]Node{a.joined.Load().Node})
	var signature string
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature = r.Header.Get("Authorization")
		caller, via, known := b.Identify(r)
		fmt.Fprint(w, caller, via, " ", known)
	}))
	defer server.Close()
	toB := b.joined.Load().Node
	toB.Pin = Pin(server.Certificate().Raw)
	expect := func(what string, transport http.RoundTripper, request, header, want string) {
		t.Helper()
		method, path, _ := strings.Cut(request, " ")
		r, _ := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
		r.Header.Set("Authorization", header)
		response, err := transport.RoundTrip(r)
		got := []byte(fmt.Sprint(err))
		if err == nil {
			got, _ = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		if !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", what, got, want)
		}
	}
	ben := auth.Caller{Name: "ben", Role: auth.Observer, Queues: map[string]auth.Role{"mail": auth.Admin}}
	expect("a listed node", a.Transport(toB, ben), "GET /x?key=1", "", "{ben observer map[mail:admin] map[]}a true")
	genuine := signature
	expect("another query", Pinned(toB.Pin), "GET /x?key=2", genuine, "false")
	expect("another method", Pinned(toB.Pin), "DELETE /x?key=1", genuine, "false")
	expect("a node that is not listed", impostor.Transport(toB, ben), "GET /x", "", "false")
	expect("a call for another node",
		a.Transport(Node{Key: impostor.joined.Load().Key, Pin: toB.Pin}, ben), "GET /x", "", "false")
	expect("another certificate",
		a.Transport(Node{Key: toB.Key, Pin: Pin(nil)}, ben), "GET /x", "", "not the one that it announced")
}
