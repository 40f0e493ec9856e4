// Package server is a node's HTTP server: its API, metrics and health checks.
//
// Every route names the least role that may call it. Only the health checks are open.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"example.com/weir/internal/queues"
)

const (
	maxBodyBytes = 1_000_000
	// A request or a response has this long, and a second more for each megabyte that it may have.
	transferTime = 30 * time.Second
)

// Config is what a server serves. Without Queues or Metrics it lacks their routes.
type Config struct {
	Tokens  []Token
	Queues  *queues.Service
	Metrics http.Handler
	Ready   func() bool
	Logger  *zap.Logger
}

// route is one thing that can be asked. serve returns a value to send as JSON.
type route struct {
	pattern   string
	role      Role
	bodyBytes int64 // 0 for the default
	serve     func(*request) (any, error)
}

// request is a call by someone who may make it.
type request struct {
	*http.Request
	w      http.ResponseWriter
	by     string
	status int // of a success
}

// Handler returns the routes.
func Handler(c Config) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if c.Ready != nil && !c.Ready() {
			http.Error(w, "not connected to the log", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	for _, r := range c.routes() {
		mux.Handle(r.pattern, c.handle(r))
	}
	return mux
}

func (c Config) routes() []route {
	routes := []route{{pattern: "/", role: Observer, serve: func(r *request) (any, error) {
		return nil, failure{http.StatusNotFound, fmt.Errorf("there is no route %s %s", r.Method, r.URL.EscapedPath())}
	}}}
	if c.Metrics != nil {
		routes = append(routes, route{pattern: "GET /metrics", role: Observer, serve: func(r *request) (any, error) {
			c.Metrics.ServeHTTP(r.w, r.Request)
			return nil, nil
		}})
	}
	if c.Queues != nil {
		routes = append(routes, queueAPI{c.Queues}.routes()...)
	}
	return routes
}

func (c Config) handle(route route) http.HandlerFunc {
	if route.bodyBytes == 0 {
		route.bodyBytes = maxBodyBytes
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		call := &request{Request: r, w: w, status: http.StatusOK}
		var value any
		token, err := c.authorize(r, route.role)
		if call.by = token.Name; err == nil && r.ContentLength > route.bodyBytes {
			err = &http.MaxBytesError{Limit: route.bodyBytes}
		} else if err == nil {
			if r.Body = http.MaxBytesReader(w, r.Body, route.bodyBytes); r.ContentLength != 0 {
				_ = http.NewResponseController(w).SetReadDeadline(deadline(route.bodyBytes)) // a call within the process has none
			}
			value, err = route.serve(call)
		}
		if err != nil {
			call.status, value = explain(err)
		}
		if call.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		if value != nil {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(call.status)
			_ = call.send(value) // the caller has gone
		}
	}
}

func deadline(sizeBytes int64) time.Time {
	return time.Now().Add(transferTime + time.Duration(sizeBytes/1e6)*time.Second)
}

// send writes a line of JSON.
func (r *request) send(value any) error {
	line, err := json.Marshal(value)
	if err == nil {
		_ = http.NewResponseController(r.w).SetWriteDeadline(deadline(int64(len(line)))) // a call within the process has none
		_, err = r.w.Write(append(line, '\n'))
	}
	return err
}

// failure is an error and its status.
type failure struct {
	status int
	error
}

func invalid(format string, args ...any) error {
	return failure{http.StatusBadRequest, fmt.Errorf(format, args...)}
}

// Refusal is the body of every response that is not a success.
type Refusal struct {
	Error string `json:"error"`
}

func explain(err error) (int, Refusal) {
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return http.StatusRequestEntityTooLarge, Refusal{"the request is over the limit of " + humanize.Bytes(uint64(tooLarge.Limit))}
	}
	f := failure{status: http.StatusInternalServerError}
	for kind, status := range map[error]int{
		queues.ErrInvalid: http.StatusBadRequest, queues.ErrNotFound: http.StatusNotFound, queues.ErrConflict: http.StatusConflict,
		queues.ErrTooLarge: http.StatusRequestEntityTooLarge, queues.ErrUnavailable: http.StatusServiceUnavailable,
	} {
		if errors.Is(err, kind) {
			f.status = status
		}
	}
	errors.As(err, &f)
	return f.status, Refusal{err.Error()}
}

// Server is a Handler that listens.
type Server struct {
	URL    string
	server *http.Server
	stop   context.CancelFunc
}

// Listen starts to serve. An address with no host means loopback.
func Listen(address string, c Config) (*Server, error) {
	if strings.HasPrefix(address, ":") {
		address = "127.0.0.1" + address
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{URL: "http://" + listener.Addr().String(), stop: stop, server: &http.Server{
		Handler: Handler(c), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: zap.NewStdLog(c.Logger),
	}}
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
