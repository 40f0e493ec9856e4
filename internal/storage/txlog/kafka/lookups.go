package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// lookups has what every partition of a topic asks the brokers at about the same time.
type lookups struct {
	metadata sharedLookup[topicMetadata]
	configs  sharedLookup[map[string]string]
}

type topicMetadata = *kmsg.MetadataResponse

// sharedLookup lets those who ask about one topic share a request.
type sharedLookup[T any] struct {
	mu     sync.Mutex
	latest map[string]*lookup[T]
}

type lookup[T any] struct {
	began time.Time
	done  chan struct{}
	value T
	err   error
}

// get returns the answer to a request that began no more than maxAge before the call.
func (s *sharedLookup[T]) get(
	ctx context.Context, topic string, maxAge time.Duration, request func(context.Context) (T, error),
) (none T, _ error) {
	earliest := time.Now().Add(-maxAge)
	for {
		l := s.current(ctx, topic, earliest, request)
		select {
		case <-l.done:
		case <-ctx.Done():
			return none, ctx.Err()
		}
		if !l.began.Before(earliest) {
			return l.value, l.err
		}
	}
}

// current returns the latest lookup, unless that is over and too old. Then it starts the next.
func (s *sharedLookup[T]) current(
	ctx context.Context, topic string, earliest time.Time, request func(context.Context) (T, error),
) *lookup[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.latest[topic]; l != nil {
		select {
		case <-l.done:
			if !l.began.Before(earliest) {
				return l
			}
		default:
			return l
		}
	}
	l := &lookup[T]{began: time.Now(), done: make(chan struct{})}
	if s.latest == nil {
		s.latest = map[string]*lookup[T]{}
	}
	s.latest[topic] = l
	go func() {
		defer close(l.done)
		l.value, l.err = request(context.WithoutCancel(ctx)) // which the client's own timeouts end
	}()
	return l
}
