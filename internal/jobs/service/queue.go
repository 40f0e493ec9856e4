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

const (
	forever = 100 * 366 * 24 * time.Hour
	// A stand-in stays this long after it was last asked, and that a queue has workers is believed this long.
	standInTime = 3 * time.Second
)

// queue is one queue, as a process sees it.
type queue struct {
	*profiles.Queue
	link       *link
	definition Mark
	unlisted   bool // it has topics, and no settings here
	address    machine.Address
	table      string
	unhandled  sync.Once // warns

	parts  []atomic.Pointer[part] // those that run in this process
	worker atomic.Pointer[worker]

	mu        sync.Mutex
	tasks     map[int]*task // partitions that no group has assigned
	joined    bool
	retired   bool
	stopWork  context.CancelFunc
	hasWorker time.Time
}

// task runs a partition: embedded, or on Kafka in place of a worker when there is none.
type task struct {
	stop       context.CancelFunc
	open, done chan struct{}
	idle       *time.Timer
}

func (q *queue) group() string { return q.link.base + q.Name + ".workers" }

func (q *queue) rules(partition int) machine.Rules {
	r := machine.Rules{
		Queue:       q.Name,
		Stream:      q.address.Stream,
		MaxAttempts: q.MaxAttempts,
		Backoff:     q.Backoff,
		MostBackoff: q.MostBackoff,
		KeepHistory: q.History,
		KeepBroken:  q.KeepBroken,
	}
	for _, settings := range q.link.config.Schedules {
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
		Queue: s.Queue, Handler: s.Handler, Args: s.Args, Label: s.Label, Priority: s.Priority,
		Key: "schedule:" + s.Name, By: "schedule:" + s.Name,
	}
	if q.Lock.Argument != "" {
		_ = q.address.Lock.Apply(&job) // loading the queue file has checked the argument
	}
	job.Locks = job.Locks || s.Overlap != "allow"
	return machine.Schedule{Name: s.Name, Spec: s.Spec, Next: s.Next, Job: job, Overlap: s.Overlap, Missed: s.Missed}
}

// steer applies the controls and the calendar.
func (q *queue) steer() {
	if w := q.worker.Load(); w != nil {
		w.steer()
	}
}

// run returns the task of a partition, which it starts if need be. It needs q.mu.
func (q *queue) run(partition int) *task {
	if t := q.tasks[partition]; t != nil && (q.link.Cluster == nil || t.idle.Stop()) && !closed(t.done) {
		return t
	} else if t != nil {
		t.stop()
		<-t.done
	}
	ctx, stop := context.WithCancel(q.link.life)
	t := &task{stop: stop, open: make(chan struct{}), done: make(chan struct{})}
	if q.tasks == nil {
		q.tasks = map[int]*task{}
	}
	q.tasks[partition] = t
	if q.link.Cluster != nil {
		t.idle = time.AfterFunc(forever, stop)
	}
	if q.retired || !q.link.spawn(func() {
		defer close(t.done)
		switch err := q.runPart(ctx, partition, func() { close(t.open) }); {
		case ctx.Err() != nil || errors.Is(err, txlog.ErrLost): // a stand-in gives way
		case q.link.Cluster == nil:
			q.link.fail(err)
		default:
			q.link.Logger.Warn("cannot stand in for a queue's worker", zap.String("queue", q.Name), zap.Error(err))
		}
	}) {
		close(t.done)
	}
	return t
}

func closed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// local returns an embedded partition.
func (q *queue) local(partition int) (*part, error) {
	if p := q.parts[partition].Load(); p != nil {
		return p, nil
	}
	q.mu.Lock()
	t := q.run(partition)
	q.mu.Unlock()
	select {
	case <-t.open:
	case <-t.done:
	}
	if p := q.parts[partition].Load(); p != nil {
		return p, nil
	}
	return nil, q.stopped()
}

func (q *queue) stopped() error {
	return errs.Newf(errs.ErrUnavailable, "queue %s has stopped: %w",
		q.Name, errors.Join(context.Cause(q.link.life), errClosed))
}

// standIn runs a partition on Kafka for a while if the queue has no worker, so that it can answer.
func (q *queue) standIn(ctx context.Context, partition int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.link.Dir == "" || q.joined || time.Since(q.hasWorker) < standInTime {
		return nil
	}
	members, err := q.link.Cluster.Members(ctx, q.group())
	if len(members) > 0 {
		q.hasWorker = time.Now()
	} else if err == nil {
		t := q.run(partition)
		go func() {
			select {
			case <-t.open:
			case <-t.done:
			}
			t.idle.Reset(standInTime)
		}()
	}
	return err
}

// stopTasks needs q.mu.
func (q *queue) stopTasks() {
	for _, t := range q.tasks {
		t.stop()
	}
	for _, t := range q.tasks {
		<-t.done
	}
	clear(q.tasks)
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
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopTasks()
}
