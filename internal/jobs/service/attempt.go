package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/handler"
	"example.com/weir/internal/jobs/machine"
)

// A handler that has not returned this long after it was told to is left behind.
const abandonAfter = 3 * time.Second

// Why an attempt is cut short. Only the first costs it.
var (
	errTimedOut = errors.New("timed out")
	errStopping = errors.New("the worker is stopping")
	errLapsed   = errors.New("the lease could not be renewed")
)

var errGoexit = errors.New("the handler ended its goroutine")

type attempt struct {
	*machine.Attempt
	partition int
	ctx       context.Context
	cancel    context.CancelCauseFunc
	stopTimer context.CancelFunc
	// These need attempts.mu.
	renewed, cutShort time.Time
}

type attempts struct {
	mu           sync.Mutex
	running      map[uint64]*attempt // by token
	starting     []*attempt          // those of them that no thread has taken yet
	threadComing bool                // a thread is on its way to take one
	stopping     bool
}

// start runs jobs whose leases, taken at some time, are committed.
func (w *worker) start(partition int, leased []*machine.Attempt, at time.Time) {
	w.attempts.mu.Lock()
	defer w.attempts.mu.Unlock()
	if w.stopping || w.lapsed(at) {
		w.giveBack(partition, leased)
		return
	}
	for _, one := range leased {
		a := &attempt{Attempt: one, partition: partition, renewed: at}
		ctx, cancel := context.WithCancelCause(context.Background())
		a.ctx, a.stopTimer = context.WithTimeoutCause(ctx, w.Timeout, errTimedOut)
		a.cancel, w.running[a.Token] = cancel, a
		w.starting = append(w.starting, a)
	}
	w.addThread()
}

// addThread sees to it that a job never waits for another to end. It needs attempts.mu.
func (w *worker) addThread() {
	if len(w.starting) > 0 && !w.threadComing {
		w.threadComing = true
		go w.thread()
	}
}

// thread runs attempts until none is left to start. Short jobs thus share a few
// goroutines, which would otherwise spend longer on growing their stacks than on the jobs.
func (w *worker) thread() {
	w.attempts.mu.Lock()
	for w.threadComing = false; len(w.starting) > 0; w.attempts.mu.Lock() {
		a := w.starting[0]
		w.starting[0], w.starting = nil, w.starting[1:]
		w.addThread()
		w.attempts.mu.Unlock()
		w.try(a)
	}
	w.attempts.mu.Unlock()
}

func (w *worker) try(a *attempt) {
	err := errGoexit
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
		w.finish(a, err)
		a.stopTimer()
	}()
	err = w.run(a.ctx, &a.Job)
}

func (w *worker) lapsed(renewed time.Time) bool { return w.term > 0 && time.Since(renewed) >= w.term }

func (w *worker) giveBack(partition int, leased []*machine.Attempt) {
	for _, a := range leased {
		w.report(partition, machine.Result{Token: a.Token, Outcome: machine.Returned})
	}
	w.threads.release(len(leased))
}

func (w *worker) run(ctx context.Context, job *machine.Job) (err error) {
	s := w.conn.Service
	job.Handler = cmp.Or(w.Handler, job.Handler)
	run := s.find(job.Handler, false).Handler
	if run == nil {
		return fmt.Errorf("%s has no handler named %q", w.conn.NodeName, job.Handler)
	}
	if job.Large.Name != "" {
		if job.Args, err = s.repository.Get(ctx, job.Large); err != nil {
			return err
		}
	}
	if job.Loader != "" {
		load := s.find(job.Loader, true).Loader
		if load == nil {
			return fmt.Errorf("%s has no loader named %q", w.conn.NodeName, job.Loader)
		}
		if job.Args, err = load(ctx, job.Args); err != nil {
			return fmt.Errorf("loader %s: %w", job.Loader, err)
		}
	}
	if len(job.Args) == 0 {
		job.Args = []byte("{}")
	}
	return run(ctx, job)
}

// finish reports an attempt and frees its thread, the first time that it is called.
func (w *worker) finish(a *attempt, err error) {
	w.attempts.mu.Lock()
	first := w.running[a.Token] != nil
	delete(w.running, a.Token)
	w.attempts.mu.Unlock()
	if !first {
		return
	}
	r := handler.Result(err)
	if cause := context.Cause(a.ctx); r.Outcome == machine.Failed && errors.Is(cause, errTimedOut) {
		r.Error = fmt.Sprintf("timed out after %s: %s", w.Timeout, r.Error)
	} else if r.Outcome == machine.Failed && cause != nil {
		r = machine.Result{Outcome: machine.Returned}
	}
	r.Token = a.Token
	w.countFailures(r, a.Sensitive)
	w.report(a.partition, r)
	w.threads.release(1)
}

// watchAttempts stops the jobs that may be started elsewhere, and gives up on those that hang.
func (w *worker) watchAttempts(ctx context.Context) {
	for retry.Sleep(ctx, longestSleep) == nil {
		w.applyControls()
		var hung []*attempt
		w.attempts.mu.Lock()
		for _, a := range w.running {
			if w.lapsed(a.renewed) {
				a.cancel(errLapsed)
			}
			if a.ctx.Err() != nil && a.cutShort.IsZero() {
				a.cutShort = time.Now()
			} else if a.ctx.Err() != nil && time.Since(a.cutShort) > abandonAfter {
				hung = append(hung, a)
			}
		}
		w.attempts.mu.Unlock()
		for _, a := range hung {
			w.finish(a, errors.New("the handler did not return"))
		}
	}
}

// drain starts no more jobs, and returns when none is running.
func (w *worker) drain() {
	w.threads.change(func() { w.threads.stopped = true })
	await := func(patience time.Duration) {
		for began := time.Now(); time.Since(began) < patience && w.threads.busy(w.Threads) && retry.Sleep(w.conn.life, 5*time.Millisecond) == nil; {
			continue
		}
	}
	await(w.StopGrace)
	w.attempts.mu.Lock()
	w.stopping = true
	for _, a := range w.running {
		a.cancel(errStopping)
	}
	w.attempts.mu.Unlock()
	await(2 * abandonAfter)
}
