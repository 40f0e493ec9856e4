package tasks

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// A reader that gets no further for this many beats falls silent, so that another gets its task.
// After as many with no word from the collector, it drops what it has kept.
const stalledBeats = 60

// Handler does a reader's work.
type Handler[T any] interface {
	// Describe fills in Worker, Blind and Holds.
	Describe(*Reader)
	// Run returns a task's result. It calls progress, from any goroutine, as it gets on.
	Run(ctx context.Context, task *T, progress func()) (result any, _ error)
	// Drop frees what only the same collector's next tasks could use.
	Drop()
}

// server is a reader at work.
type server[T any] struct {
	Link
	channel Channel
	handler Handler[T]

	collector  string // whose tasks it has had last
	heardAt    time.Time
	answered   string // the last collector to be
	answeredAt time.Time
}

// Serve runs the tasks that collectors give this process, one at a time, until ctx ends or the log fails.
func Serve[T any](ctx context.Context, link Link, handler Handler[T]) error {
	channel, err := link.Listen(ctx)
	if err != nil {
		return err
	}
	defer channel.Close()
	s := &server[T]{Link: link, channel: channel, handler: handler}
	defer handler.Drop()
	defer s.post(notice{Kind: kindGone})
	// A batch may be under way, and this process may have had a task of it before it was started again.
	s.post(notice{Kind: kindGone})
	s.post(notice{Kind: kindHere})
	for ctx.Err() == nil {
		n, err := next(ctx, channel, stalledBeats*s.Beat)
		if err != nil {
			return err
		}
		if n != nil {
			s.handle(ctx, n)
		}
		if s.collector != "" && s.Now().Sub(s.heardAt) >= stalledBeats*s.Beat {
			s.serve("")
		}
	}
	return ctx.Err()
}

func (s *server[T]) handle(ctx context.Context, n *notice) {
	if n.Collector == s.collector {
		s.heardAt = s.Now()
	}
	switch {
	case n.Kind == kindCall && (n.Collector != s.answered || s.Now().Sub(s.answeredAt) >= s.Beat/2):
		s.answered, s.answeredAt = n.Collector, s.Now() // calls pile up during a task
		s.post(notice{Kind: kindHere})
	case n.Kind == kindDismiss:
		s.answered = ""
		if n.Collector == s.collector {
			s.serve("")
		}
	case n.Kind == kindTask && n.Reader != nil && n.Reader.Name == s.Name && n.Body != nil:
		s.serve(n.Collector)
		s.run(ctx, n)
		s.heardAt = s.Now()
	}
}

// serve turns to another collector, or to none.
func (s *server[T]) serve(collector string) {
	if collector != s.collector {
		s.handler.Drop()
		s.collector = collector
	}
}

func (s *server[T]) run(ctx context.Context, given *notice) {
	var moved atomic.Bool
	stop := s.keepBeating(given, &moved)
	defer stop()
	done := notice{Kind: kindDone, Collector: given.Collector, Task: given.Task}
	var task T
	var result any
	err := s.get(ctx, given.Body, &task)
	if err == nil {
		result, err = s.handler.Run(ctx, &task, func() { moved.Store(true) })
	}
	if err == nil {
		done.Body, err = s.put(ctx, given.Task, result)
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		s.Logger.Debug("gave a task back to the collector", zap.Error(err))
		done.Failure, done.OfInput = err.Error(), errors.Is(err, ErrInput)
	}
	s.post(done)
}

func (s *server[T]) keepBeating(given *notice, moved *atomic.Bool) (stop func()) {
	busy := format.Marshal(notice{
		Kind: kindBusy, Collector: given.Collector, Task: given.Task, Reader: &Reader{Name: s.Name},
	})
	ticker, stopped := time.NewTicker(s.Beat), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for stalled := 0; ; stalled++ {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			if moved.Swap(false) {
				stalled = 0
			}
			if stalled < stalledBeats {
				s.channel.Post(busy)
			}
		}
	}()
	return func() { close(stopped) }
}

func (s *server[T]) post(n notice) {
	n.Reader = &Reader{Name: s.Name, Workflow: s.Workflow}
	s.handler.Describe(n.Reader)
	s.channel.Post(format.Marshal(n))
}
