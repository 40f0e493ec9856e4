package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/rpc"
)

// askTime is for a part of an answer. It covers a queue's own wait for a partition.
const askTime = 25 * time.Second

// pickNode returns another node that suits, if possible the one most lately heard of.
// A request that has been passed on once goes no further.
func (c Config) pickNode(r *request, suits func(rpc.Node) bool) (_ rpc.Node, found bool) {
	nodes := slices.DeleteFunc(c.Peers.Others(), func(n rpc.Node) bool { return !suits(n) || !n.Callable() })
	if len(nodes) == 0 || r.via != "" {
		return rpc.Node{}, false
	}
	heard := c.Node.Heard()
	silence := func(n rpc.Node) time.Duration {
		if i := slices.IndexFunc(heard, func(h gossip.Node) bool { return h.Name == n.Name }); i >= 0 {
			return time.Since(heard[i].AsOf).Truncate(5 * time.Second) // so that one node keeps answering
		}
		return forever
	}
	return slices.MinFunc(nodes, func(a, b rpc.Node) int { return cmp.Compare(silence(a), silence(b)) }), true
}

func noAnswer(n rpc.Node, err error) error {
	if call := (*url.Error)(nil); errors.As(err, &call) {
		err = call.Err
	}
	return failure{http.StatusServiceUnavailable, fmt.Errorf("node %s did not answer: %w", n.Name, err)}
}

// relay has another node answer the whole request.
func (c Config) relay(r *request, to rpc.Node) (err error) {
	target, _ := url.Parse(to.URL) // it is Callable
	(&httputil.ReverseProxy{
		Rewrite:   func(p *httputil.ProxyRequest) { p.SetURL(target) },
		Transport: c.Peers.Transport(to, r.Caller), ErrorLog: zap.NewStdLog(zap.NewNop()),
		ModifyResponse: func(response *http.Response) error {
			for name := range r.w.Header() {
				response.Header.Del(name)
			}
			r.status = response.StatusCode
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = cause
			if !errors.As(cause, new(*http.MaxBytesError)) {
				err = noAnswer(to, cause)
			}
		},
	}).ServeHTTP(r.w, r.Request)
	return err
}

// askNode gets a part of an answer from another node.
func (c Config) askNode(r *request, to rpc.Node, path string, into any) error {
	ctx, stop := context.WithTimeout(r.Context(), askTime)
	defer stop()
	question, err := http.NewRequestWithContext(ctx, http.MethodGet, to.URL+path, nil)
	if err != nil {
		return noAnswer(to, err)
	}
	response, err := c.Peers.Transport(to, r.Caller).RoundTrip(question)
	if err != nil {
		return noAnswer(to, err)
	}
	defer func() { _ = response.Body.Close() }()
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if response.StatusCode != http.StatusOK {
		err = RefusalOf(response)
	} else {
		err = decoder.Decode(into)
	}
	if err != nil {
		return noAnswer(to, err)
	}
	return nil
}
