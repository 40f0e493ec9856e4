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

// An attempt is also cut short when its lease lapses or its worker stops, but only this counts against the job.
var errTimedOut = errors.New("timed out")

var errGoexit = errors.New("the handler ended its goroutine")

// attempt is a job that was leased to this worker.
type attempt struct {
	*machine.Attempt
	partition int
	settings  *queue // as they were when it started
	ctx       context.Context
	cancel    context.CancelFunc
	// These need attempts.mu, and so does Term.
	renewed, cutShort time.Time
}

// attempts are all that a worker has under way.
type attempts struct {
	mu           sync.Mutex
	running      map[uint64]*attempt // by token
	starting     []*attempt          // those of them that no thread has taken yet
	threadComing bool                // a thread is on its way to take one
	stopping     bool
}

// start runs jobs whose leases are committed. at is when they were leased. If that is a whole term
// ago, or the worker may start no more, it gives them back.
func (w *worker) start(partition int, leased []*machine.Attempt, at time.Time) {
	w.attempts.mu.Lock()
	defer w.attempts.mu.Unlock()
	w.roundTime.Store(int64(time.Since(at)))
	q := w.settings()
	if w.attempts.stopping || !q.startsJobsHere() || lapsed(at, leased[0].Term) {
		w.giveBack(partition, leased)
		return
	}
	for _, one := range leased {
		a := &attempt{Attempt: one, partition: partition, settings: q, renewed: at}
		a.ctx, a.cancel = context.WithTimeoutCause(context.Background(), q.Timeout, errTimedOut)
		w.attempts.running[a.Token] = a
		w.attempts.starting = append(w.attempts.starting, a)
	}
	w.addThread()
}

// addThread starts a goroutine if an attempt is waiting for one, so that no job waits for another to
// end. It needs attempts.mu.
func (w *worker) addThread() {
	if len(w.attempts.starting) > 0 && !w.attempts.threadComing {
		w.attempts.threadComing = true
		go w.thread()
	}
}

// thread runs attempts until none is left to start. Short jobs thus share a few
// goroutines, which would otherwise spend longer on growing their stacks than on the jobs.
func (w *worker) thread() {
	w.attempts.mu.Lock()
	w.attempts.threadComing = false
	for len(w.attempts.starting) > 0 {
		a := w.attempts.starting[0]
		w.attempts.starting[0] = nil
		w.attempts.starting = w.attempts.starting[1:]
		w.addThread()
		w.attempts.mu.Unlock()
		w.try(a)
		w.attempts.mu.Lock()
	}
	w.attempts.mu.Unlock()
}

// try runs an attempt and reports its result, even if the handler panics or ends its goroutine.
func (w *worker) try(a *attempt) {
	err := errGoexit
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("panic: %v\n%s", panicked, debug.Stack())
		}
		w.finish(a, err)
		a.cancel()
	}()
	a.Handler = cmp.Or(a.settings.Handler, a.Handler)
	err = w.run(a.ctx, &a.Job)
}

// giveBack returns leased jobs that have not started, at no cost to their attempts, and frees their threads.
func (w *worker) giveBack(partition int, leased []*machine.Attempt) {
	for _, a := range leased {
		w.report(partition, machine.Result{Token: a.Token, Outcome: machine.Returned})
	}
	w.threads.release(len(leased))
}

// run fetches a job's arguments, through the repository and its loader if need be, and calls its handler.
func (w *worker) run(ctx context.Context, job *machine.Job) (err error) {
	s := w.conn.Service
	run := s.find(job.Handler, false).Handler
	if run == nil {
		return fmt.Errorf("%s has no handler named %q", w.conn.nodeName, job.Handler)
	}
	if job.Large.Name != "" {
		if job.Args, err = s.repository.Get(ctx, job.Large); err != nil {
			return err
		}
	}
	if job.Loader != "" {
		load := s.find(job.Loader, true).Loader
		if load == nil {
			return fmt.Errorf("%s has no loader named %q", w.conn.nodeName, job.Loader)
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
	first := w.attempts.running[a.Token] != nil
	delete(w.attempts.running, a.Token)
	w.attempts.mu.Unlock()
	if !first {
		return
	}
	r := handler.Result(err)
	if cause := context.Cause(a.ctx); r.Outcome == machine.Failed && errors.Is(cause, errTimedOut) {
		r.Error = fmt.Sprintf("timed out after %s: %s", a.settings.Timeout, r.Error)
	} else if r.Outcome == machine.Failed && cause != nil {
		r = machine.Result{Outcome: machine.Returned}
	}
	if err == nil { // so the handler has returned
		r.Value = string(a.Result)
	}
	r.Token, r.Ended = a.Token, w.conn.now()
	w.countFailures(r, a.Sensitive)
	w.report(a.partition, r)
	w.threads.release(1)
}

// watchAttempts cancels the attempts whose leases have lapsed, and gives up on those that do not end when cancelled.
func (w *worker) watchAttempts(ctx context.Context) {
	for retry.Sleep(ctx, longestSleep) == nil {
		w.applyControls()
		var hung []*attempt
		w.attempts.mu.Lock()
		for _, a := range w.attempts.running {
			if lapsed(a.renewed, a.Term) {
				a.cancel()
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

// drain starts no more jobs, gives those that run their stop_grace, and then cancels them. It returns
// when none is running.
func (w *worker) drain() {
	w.threads.change(func() { w.threads.stopped = true })
	await := func(patience time.Duration) {
		for began := time.Now(); time.Since(began) < patience && w.threads.busy(); {
			if retry.Sleep(w.conn.life, 5*time.Millisecond) != nil {
				return
			}
		}
	}
	await(w.settings().StopGrace)
	w.attempts.mu.Lock()
	w.attempts.stopping = true
	for _, a := range w.attempts.running {
		a.cancel()
	}
	w.attempts.mu.Unlock()
	await(2 * abandonAfter)
}
