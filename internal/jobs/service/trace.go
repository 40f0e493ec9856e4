package service

import (
	"context"
	"sync"
	"time"

	"example.com/weir/internal/jobs/machine"
)

// tracers are those in this process who follow events.
type tracers struct{ all sync.Map }

type tracer struct {
	queue, handler string
	events         chan machine.Event
}

// show passes events to the tracers that want them, and drops those that a tracer is too slow for.
func (t *tracers) show(events []machine.Event) {
	for key := range t.all.Range {
		one := key.(*tracer)
		for _, e := range events {
			if (one.queue == "" || one.queue == e.Queue) && (one.handler == "" || one.handler == e.Handler) {
				select {
				case one.events <- e:
				default:
				}
			}
		}
	}
}

// Trace shows what happens to the jobs of a queue or a handler, or to all, over the
// whole cluster, until ctx ends. It calls began once nothing more can be missed.
func (s *Service) Trace(
	ctx context.Context, queue, handler string, began func(), show func(machine.Event) error,
) error {
	const term = 10 * time.Second
	conn, err := s.connected(ctx)
	if err == nil && queue != "" {
		_, err = conn.queue(ctx, queue)
	}
	if err != nil {
		return err
	}
	t := &tracer{queue, handler, make(chan machine.Event, 10_000)}
	s.tracers.all.Store(t, nil)
	defer s.tracers.all.Delete(t)
	began = sync.OnceFunc(began)
	for renew := time.NewTimer(0); err == nil; {
		select {
		case e := <-t.events:
			err = show(e)
		case <-renew.C:
			if err = conn.setControls(ctx, &Control{At: time.Now().Add(term)}, tracedKey); err == nil {
				began()
			}
			renew.Reset(term / 2)
		case <-ctx.Done():
			return nil
		}
	}
	return err
}
