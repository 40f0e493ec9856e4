package service

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/jobs/machine"
)

// publish sends committed events to the queue's logs, and to those who trace.
func (q *queue) publish(events []machine.Event, tracing bool) {
	conn := q.conn
	for kind, path := range q.Logs {
		if err := conn.jobLogs.write(path, kind, events); err != nil {
			conn.Logger.Warn("cannot write a queue's log", zap.String("queue", q.Name), zap.Error(err))
		}
	}
	if tracing {
		for some := range slices.Chunk(events, 40) { // few enough for a notice, at their largest
			conn.notices.Post((&machine.Answer{Events: some}).Marshal())
		}
	}
}

// jobLogs appends to log files. Each write opens the file, so that it can be rotated at any time.
type jobLogs struct {
	failing sync.Map // by path
}

// write returns only the first of a run of errors.
func (s *jobLogs) write(path, kind string, events []machine.Event) error {
	var lines []byte
	for _, e := range events {
		if kind == "debug" || (kind == "success" && e.Event == string(machine.Succeeded)) || (kind == "failure" && e.Error != "") {
			line, _ := json.Marshal(e) // of plain fields
			lines = append(append(lines, line...), '\n')
		}
	}
	if lines == nil {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		var file *os.File
		if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, fsutil.PrivateMode); err == nil {
			_, err = file.Write(lines)
			err = errors.Join(err, file.Close())
		}
	}
	if was, _ := s.failing.Swap(path, err != nil); was == true {
		return nil
	}
	return err
}

// tracers are those in this process who follow events.
type tracers struct{ all sync.Map }

type tracer struct {
	queue, handler string
	events         chan machine.Event
}

// show drops what a tracer is too slow for.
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
