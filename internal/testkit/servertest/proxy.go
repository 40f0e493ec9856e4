package servertest

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/weir/internal/testkit"
)

// Proxy stands between a test's server and its clients, to break their connections.
type Proxy struct {
	Address string
	mu      sync.Mutex
	passed  int64
	cuts    func(passed int64) bool
	meddles func(sent []byte) Fault
}

// Fault is what befalls a connection once its client's latest bytes have reached the server.
type Fault int32

// The faults.
const (
	NoFault   Fault = iota
	LoseReply       // it ends in place of the reply
	Hang            // nothing passes any more, and neither end is told, even if the other hangs up
	Freeze          // it hangs as if the client had frozen with the last 5 of those bytes unsent
)

// Meddle has meddles choose a fault from what each client sends. Nil chooses none.
func (p *Proxy) Meddle(meddles func(sent []byte) Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.meddles = meddles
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
			go p.serve(t.Context(), client, server)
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

func (p *Proxy) serve(test context.Context, client net.Conn, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	ended, fault := make(chan struct{}, 2), &atomic.Int32{}
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(gate{p, ends[0], ends[0] == server, fault}, ends[1]) // either way the connection is over
			ended <- struct{}{}
		}()
	}
	<-ended
	if Fault(fault.Load()) == Hang {
		<-test.Done()
	}
}

type gate struct {
	*Proxy
	to       net.Conn
	toServer bool
	fault    *atomic.Int32
}

func (g gate) Write(data []byte) (int, error) {
	if Fault(g.fault.Load()) == Hang {
		return len(data), nil
	}
	g.mu.Lock()
	cut := (g.cuts != nil && g.cuts(g.passed)) || (!g.toServer && Fault(g.fault.Load()) == LoseReply)
	if g.toServer && g.meddles != nil {
		g.fault.CompareAndSwap(int32(NoFault), int32(g.meddles(data)))
	}
	if !cut {
		g.passed += int64(len(data))
	}
	g.mu.Unlock()
	if cut {
		return 0, net.ErrClosed
	}
	if g.toServer && g.fault.CompareAndSwap(int32(Freeze), int32(Hang)) {
		_, err := g.to.Write(data[:max(0, len(data)-5)])
		return len(data), err
	}
	return g.to.Write(data)
}
