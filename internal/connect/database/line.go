package database

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weir/internal/base/pemfile"
	"example.com/weir/profiles"
)

// line is the socket under a connection. It hangs up on a server that has been silent for the timeout,
// unless that is at work on a statement, which may rightly take hours.
type line struct {
	net.Conn
	settings *profiles.Database
	isAtWork func(session int64) bool // may be nil

	session        atomic.Int64
	waiting, moves atomic.Int64 // reads and writes that are under way, and that have ended
	timedOut       atomic.Bool
	closed         chan struct{}
	close          func()
}

func newLine(settings *profiles.Database, isAtWork func(int64) bool) *line {
	l := &line{settings: settings, isAtWork: isAtWork, closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() {
		close(l.closed)
		if l.Conn != nil {
			_ = l.Close() // what was not committed is dropped
		}
	})
	return l
}

// dial connects the line. A driver that dials again, as to cancel a statement, gets a plain socket.
func (l *line) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: l.settings.Timeout}
	socket, err := dialer.DialContext(ctx, l.settings.Network, l.settings.Address)
	if err != nil || l.Conn != nil {
		return socket, err
	}
	l.Conn = socket
	go l.watch()
	return l, nil
}

func (l *line) Read(p []byte) (int, error) {
	l.waiting.Add(1)
	defer l.moved()
	return l.Conn.Read(p)
}

func (l *line) Write(p []byte) (int, error) {
	l.waiting.Add(1)
	defer l.moved()
	return l.Conn.Write(p)
}

func (l *line) moved() {
	l.moves.Add(1)
	l.waiting.Add(-1)
}

func (l *line) watch() {
	const looks = 4 // in a timeout
	ticker := time.NewTicker(max(l.settings.Timeout/looks, time.Millisecond))
	defer ticker.Stop()
	for silent, moves := 0, int64(-1); ; {
		select {
		case <-l.closed:
			return
		case <-ticker.C:
		}
		silent++
		if now := l.moves.Load(); now != moves || l.waiting.Load() == 0 {
			silent, moves = 0, now
		}
		if silent < looks {
			continue
		}
		silent = 0
		session := l.session.Load()
		if (l.isAtWork == nil || session == 0 || !l.isAtWork(session)) && l.moves.Load() == moves {
			l.timedOut.Store(true)
			l.close()
		}
	}
}

// explain turns a driver's error into a *failure that names the setting to look at. Nil stays nil.
func (c *conn) explain(err error) error {
	if err == nil {
		return nil
	}
	if answer := c.classify(err); answer != nil {
		return answer
	}
	kind, text := c.settings.Kind, err.Error()
	f := &failure{class: final}
	var dialing *net.OpError
	switch {
	case c.line.timedOut.Load():
		f.text = fmt.Sprintf("the server has been silent for %s; check it, or raise %s.timeout",
			c.settings.Timeout, kind)
	case errors.As(err, &dialing) && dialing.Op == "dial":
		f.text = fmt.Sprintf("cannot reach the server: %v", dialing.Err)
	case errors.Is(err, errSettings):
		f.text = strings.TrimPrefix(text, errSettings.Error()+": ")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		_, why, _ := strings.Cut(text, "x509: ")
		f.text = fmt.Sprintf("the server's certificate is not trusted: %s; give its authority as %s.ca_file", why, kind)
	case strings.Contains(text, "refused TLS") || strings.Contains(text, "does not support TLS"):
		f.text = fmt.Sprintf("the server offers no TLS; turn that on, or if the network is safe set `%s: {tls: off}`",
			kind)
	default:
		f.class, f.text = interrupted, "the connection has failed: "+text
	}
	return f
}

var errSettings = errors.New("in the settings")

// tlsConfig returns nil for no TLS.
func tlsConfig(settings *profiles.Database) (*tls.Config, error) {
	if settings.TLS == profiles.TLSOff {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(settings.Address) // a socket has none
	authorities, err := pemfile.Authorities(settings.Kind+".ca_file", settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSettings, err)
	}
	config := &tls.Config{
		ServerName: host, RootCAs: authorities, InsecureSkipVerify: settings.TLS != profiles.TLSVerify,
	}
	if settings.CertFile != "" {
		own, err := tls.LoadX509KeyPair(settings.CertFile, settings.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("%w: %s.cert_file and key_file: %w", errSettings, settings.Kind, err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	// As in libpq, an authority that is given is always held to.
	if config.InsecureSkipVerify && (settings.TLS == profiles.TLSVerifyCA || settings.CAFile != "") {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, config.RootCAs) }
	}
	return config, nil
}

// verifyChain checks all of a server's certificate but its name.
func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := state.PeerCertificates[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{Err: err}
	}
	return nil
}
