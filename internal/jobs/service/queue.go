package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

const forever = 100 * 366 * 24 * time.Hour

// queue is one queue, as a process sees it under one set of settings.
type queue struct {
	*profiles.Queue
	*activity
	conn       *connection
	definition Control // see definitionOf
	laidOut    Control // its layout, as stored
	unlisted   bool    // it has topics, and no settings here
	// doomed means that it was opened while its topics were being deleted, so it must not create them again.
	doomed    bool
	address   machine.Address
	table     string
	layout    layout
	previous  *queue    // that this has replaced for a move, and whose jobs may still run
	unhandled sync.Once // warns that its handler is not known here

	schedules scheduleCache
	lockGroup atomic.Pointer[queue] // set by accepting
}

// activity is what runs for a queue in this process. It outlasts a change of settings, so that no job is disturbed.
type activity struct {
	latest atomic.Pointer[queue] // from which all that runs for long must take its settings

	runners []atomic.Pointer[runner] // those that run in this process
	worker  atomic.Pointer[worker]

	dispatcher    txlog.Dispatcher
	endDispatcher context.CancelFunc

	mu       sync.Mutex
	retired  bool
	stopWork func()
}

// startActivity is for a queue whose address is known.
func (q *queue) startActivity() {
	q.activity = &activity{runners: make([]atomic.Pointer[runner], q.address.Partitions)}
	q.latest.Store(q)
}

// retuned returns the queue under the settings that it has now, with the same activity. It returns nil if the
// queue has been moved, deleted or made anew.
func (q *queue) retuned() *queue {
	conn := q.conn
	m := conn.controls()
	definition := conn.definitionOf(q.Name, m)
	isSame := conn.config.Queues[q.Name] != nil || definition.At.Equal(q.definition.At)
	if !isSame || q.unlisted || q.layout.Phase != settled || q.laidOut != m[layoutPrefix+q.Name] {
		return nil
	}
	settings, err := conn.settings(q.Name, m)
	if err != nil {
		return nil
	}
	next := &queue{
		Queue: settings, activity: q.activity, conn: conn, definition: definition,
		laidOut: q.laidOut, address: q.address, table: q.table, layout: q.layout,
	}
	next.address.Lock = machine.Lock(settings.Lock)
	q.latest.Store(next)
	q.applyControls()
	return next
}

func (q *queue) group() string { return q.conn.topic(q.Name, workersSuffix, q.layout.Generation) }

// applyControls lets the queue's worker, if it has one here, start jobs or not, by the controls and the calendar.
func (q *queue) applyControls() {
	if w := q.worker.Load(); w != nil {
		w.applyControls()
	}
}

// startDispatcher gives the queue its dispatcher, which ends with the connection or when the queue is
// retired. Closing the connection waits for that.
func (q *queue) startDispatcher() {
	conn := q.conn
	life, end := context.WithCancel(conn.life)
	q.endDispatcher = end
	if q.layout.Phase != settled {
		q.retired = true // so that no worker starts
		q.dispatcher = movingDispatcher{q}
		return
	}
	q.dispatcher = conn.coordinator.NewDispatcher(life, txlog.DispatchConfig{
		Group:      q.group(),
		Stream:     q.address.Stream,
		Partitions: len(q.runners),
		Run:        q.runPartition,
		Accept:     q.accept,
		Failed:     conn.fail,
		StandInFailed: func(err error) {
			conn.logger.Warn("cannot stand in for a queue's worker", zap.String("queue", q.Name), zap.Error(err))
		},
	})
	conn.spawn(func() {
		<-life.Done()
		q.dispatcher.Close()
	})
}

// accept hands a request to a partition, and reports whether that runs in this process.
func (q *queue) accept(partition int, submitted txlog.Request) bool {
	p := q.runners[partition].Load()
	if p == nil {
		return false
	}
	r := submitted.(*request)
	r.gone = p.closed
	p.call(r.command, r.answer)
	return true
}

// stopped is the error for a request that the queue's partitions can no longer take.
func (q *queue) stopped() error {
	if q.conn.life.Err() == nil && q.superseded() {
		return errs.Newf(errs.ErrUnavailable, "queue %s %w", q.Name, errSuperseded)
	}
	return errs.Newf(errs.ErrUnavailable, "queue %s has stopped: %w",
		q.Name, errors.Join(context.Cause(q.conn.life), errClosed))
}

// retire stops all that runs for a queue that was deleted, made anew or moved, and waits for that.
func (q *queue) retire() {
	if q.previous != nil {
		q.previous.retire()
	}
	q.mu.Lock()
	q.retired = true
	stopWork := q.stopWork
	q.mu.Unlock()
	if stopWork != nil {
		stopWork()
	}
	q.endDispatcher()
	q.dispatcher.Close()
}
