package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/base/errs"
)

// Server is a Handler that listens.
type Server struct {
	URL string // from this machine
	Pin string // of its certificate, if it has one
	// Everywhere means that it listens on all of the machine's addresses.
	Everywhere bool

	server *http.Server
	stop   context.CancelFunc
}

// Listen starts to serve, over TLS if there is a certificate. An address with no host means loopback.
func Listen(address, certFile, keyFile string, c Config) (*Server, error) {
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	s, scheme := &Server{}, "http"
	var certificate tls.Certificate
	if certFile != "" || keyFile != "" {
		err := errors.New("give both")
		if certFile != "" && keyFile != "" {
			certificate, err = tls.LoadX509KeyPair(certFile, keyFile)
		}
		if err != nil {
			return nil, errs.Newf(errs.ErrMistake, "--listen-cert and --listen-key: %w", err)
		}
		s.Pin = rpc.Pin(certificate.Certificate[0])
		scheme = "https"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	at := *listener.Addr().(*net.TCPAddr)
	if s.Pin != "" {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	} else if !at.IP.IsLoopback() {
		c.Logger.Warn("tokens reach this server in the clear; give it --listen-cert and --listen-key, or a TLS proxy")
	}
	s.Everywhere = at.IP.IsUnspecified()
	if s.Everywhere {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	ctx, stop := context.WithCancel(context.Background())
	s.URL, s.stop, s.server = scheme+"://"+at.String(), stop, &http.Server{
		Handler:           Handler(c),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          zap.NewStdLog(c.Logger),
	}
	go func() { _ = s.server.Serve(listener) }() // ends with Close
	return s, nil
}

// Close ends the requests under way, and stops the server.
func (s *Server) Close() {
	s.stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.server.Shutdown(ctx) // what is left is cut off
	_ = s.server.Close()
}
