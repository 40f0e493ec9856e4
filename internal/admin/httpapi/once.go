package httpapi

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// A change that is sent with an Idempotency-Key goes on if its caller hangs up, and the node that makes it
// answers a repeat as it did the first. Another node does not know of it, so a change that would do more the
// second time also takes a bound, such as as_of or through_batch, which holds on every node.

// A node remembers answers for this long, and up to this size in all.
const answersKeptFor, answersBytes = time.Hour, 16 << 20

// answers has those to the changes that came with a key.
type answers struct {
	mu    sync.Mutex
	byID  map[changeID]*keptAnswer
	order []changeID // of those that are given
	bytes int
}

// changeID is the same for the same request, by the same caller and with the same key.
type changeID [sha256.Size]byte

type keptAnswer struct {
	given  chan struct{} // closed when the rest is set, or the change has failed
	at     time.Time
	status int
	body   json.RawMessage
}

// takesKey is false for the routes that keep their keys on the log, for good.
func (r route) takesKey(method string) bool {
	return method != http.MethodGet && method != http.MethodHead && r.out != nil && r.headers == nil
}

// once serves a change, unless that has been made or is being made. One that has failed is tried again.
func (a *answers) once(r *request, route route) (any, error) {
	key, err := r.idempotencyKey()
	if err != nil {
		return nil, err
	}
	if key == "" {
		return route.serve(r)
	}
	body, err := r.bytes()
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	id := sha256.Sum256(append(fmt.Appendf(nil, "%q %q %s %q ", r.Name, key, r.Method, r.URL.RequestURI()), body...))
	for {
		kept, isFirst := a.claim(id)
		if isFirst {
			return a.serve(r, route, id, kept)
		}
		select {
		case <-kept.given:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
		if kept.body != nil {
			r.status = kept.status
			r.w.Header().Set("Idempotent-Replayed", "true")
			return kept.body, nil
		}
	}
}

func (a *answers) claim(id changeID) (_ *keptAnswer, isFirst bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.order) > 0 && (a.bytes > answersBytes || time.Since(a.byID[a.order[0]].at) > answersKeptFor) {
		a.bytes -= a.byID[a.order[0]].size()
		delete(a.byID, a.order[0])
		a.order = a.order[1:]
	}
	if a.byID[id] != nil {
		return a.byID[id], false
	}
	a.byID[id] = &keptAnswer{given: make(chan struct{})}
	return a.byID[id], true
}

func (k *keptAnswer) size() int { return 500 + len(k.body) }

// serve keeps no answer of a request that is passed on, as the other node does.
func (a *answers) serve(r *request, route route, id changeID, kept *keptAnswer) (any, error) {
	defer func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if kept.body == nil {
			delete(a.byID, id)
		} else {
			a.order, a.bytes = append(a.order, id), a.bytes+kept.size()
		}
		close(kept.given)
	}()
	ctx, stop := context.WithTimeout(context.WithoutCancel(r.Context()), route.limit)
	defer stop()
	r.Request = r.WithContext(ctx)
	value, err := route.serve(r)
	if err == nil && value != nil {
		kept.at, kept.status = time.Now(), r.status
		kept.body, err = json.Marshal(value)
	}
	return value, err
}
