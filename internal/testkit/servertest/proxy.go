package servertest

import (
	"io"
	"net"
	"sync"
	"testing"

	"example.com/weir/internal/testkit"
)

// Proxy stands between a test's server and its clients, to break their connections.
type Proxy struct {
	Address string
	mu      sync.Mutex
	passed  int64
	cuts    func(passed int64) bool
}

// NewProxy forwards a new loopback port to a server until the test ends.
func NewProxy(t testing.TB, server string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{Address: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, server)
		}
	}()
	return p
}

// CutIf has cuts called before any bytes pass either way, with the count of
// those that have passed since. True ends their connection. Nil cuts nothing.
func (p *Proxy) CutIf(cuts func(passed int64) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passed, p.cuts = 0, cuts
}

// Passed returns the bytes that have passed since CutIf.
func (p *Proxy) Passed() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.passed
}

func (p *Proxy) serve(client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ended := make(chan struct{}, 2)
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(gate{p, ends[0]}, ends[1]) // either way the connection is over
			ended <- struct{}{}
		}()
	}
	<-ended
}

type gate struct {
	*Proxy
	to net.Conn
}

func (g gate) Write(data []byte) (int, error) {
	g.mu.Lock()
	cut := g.cuts != nil && g.cuts(g.passed)
	if !cut {
		g.passed += int64(len(data))
	}
	g.mu.Unlock()
	if cut {
		return 0, net.ErrClosed
	}
	return g.to.Write(data)
}
