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

// queue is one queue, as a process sees it.
type queue struct {
	*profiles.Queue
	conn       *connection
	definition Control // that created it; zero for a queue from a file
	unlisted   bool    // it has topics, and no settings here
	address    machine.Address
	table      string
	unhandled  sync.Once // warns that its handler is not known here

	runners []atomic.Pointer[runner] // those that run in this process
	worker  atomic.Pointer[worker]

	dispatcher    txlog.Dispatcher
	endDispatcher context.CancelFunc

	mu       sync.Mutex
	retired  bool
	stopWork func()
}

func (q *queue) group() string { return q.conn.topicBase + q.Name + workersSuffix }

// rules returns the queue's settings as the state machine of one partition needs them.
func (q *queue) rules(partition int) machine.Rules {
	r := machine.Rules{
		Queue:       q.Name,
		Stream:      q.address.Stream,
		MaxAttempts: q.MaxAttempts,
		Backoff:     q.Backoff,
		MaxBackoff:  q.MostBackoff,
		KeepHistory: q.History,
		KeepBroken:  q.KeepBroken,
	}
	for _, settings := range q.conn.config.Schedules {
		if settings.Queue != q.Name {
			continue
		}
		if s := q.schedule(settings); q.address.Of(&s.Job) == partition {
			r.Schedules = append(r.Schedules, s)
		}
	}
	return r
}

// schedule turns the settings of one of the queue's schedules into the rule and the job that it repeats.
func (q *queue) schedule(s profiles.Schedule) machine.Schedule {
	job := machine.Job{
		Queue:    s.Queue,
		Handler:  s.Handler,
		Args:     s.Args,
		Label:    s.Label,
		Priority: s.Priority,
		Key:      "schedule:" + s.Name,
		By:       "schedule:" + s.Name,
	}
	if q.Lock.Argument != "" {
		_ = q.address.Lock.Apply(&job) // loading the queue file has checked the argument
	}
	job.Locks = job.Locks || s.Overlap != "allow"
	return machine.Schedule{Name: s.Name, Spec: s.Spec, Next: s.Next, Job: job, Overlap: s.Overlap, Missed: s.Missed}
}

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
	return errs.Newf(errs.ErrUnavailable, "queue %s has stopped: %w",
		q.Name, errors.Join(context.Cause(q.conn.life), errClosed))
}

// retire stops all that runs for a queue that was deleted or defined anew.
func (q *queue) retire() {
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
