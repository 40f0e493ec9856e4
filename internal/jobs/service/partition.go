package service

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

const (
	// A partition looks at the clock at least this often, in case that was set.
	longestSleep = 250 * time.Millisecond
	// A round takes in about this much, so that results and starts are not kept waiting.
	jobsTakenIn, bytesPerRound = 4096, 4 << 20
	// After many starts a partition waits a moment, so that quick jobs share the next commit.
	manyStarts, longestGather = 8, 10 * time.Millisecond
	// Commands that change nothing are committed only to get past them.
	uncommittedCommands = 1000
)

// runner runs one partition, in rounds: it takes in commands and results, leases
// jobs, commits, and only then answers and starts the jobs.
type runner struct {
	queue    *queue
	number   int
	woken    chan struct{}
	closed   chan struct{}
	counts   atomic.Pointer[machine.Counts]
	runnable atomic.Int64
	offer    offer // belongs to the worker's threadPool

	mu      sync.Mutex
	calls   []call
	results []machine.Result
	ended   bool

	// The rest is for the partition's goroutine.
	owner       txlog.Owner
	table       *machine.Table
	logs        *joblog.Partition
	postponed   *call // read from the stream, and left for the next round
	uncommitted int   // commands read since the last commit
}

// call is a command, and where its answer goes if the asker is in this process.
type call struct {
	machine.Command
	answer chan<- machine.Answer
	given  machine.Answer
}

func (p *runner) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

// call queues a command for the next round.
func (p *runner) call(c machine.Command, answer chan<- machine.Answer) {
	p.mu.Lock()
	p.calls = append(p.calls, call{Command: c, answer: answer})
	p.mu.Unlock()
	p.wake()
}

// report queues an attempt's result for the next round, and reports false if the partition has stopped.
func (p *runner) report(r machine.Result) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ended {
		p.results = append(p.results, r)
		p.wake()
	}
	return !p.ended
}

// runPartition owns a partition until ctx ends. If it has sent to a queue that has since been moved, it
// starts again from its last commit, and so finds where that is now.
func (q *queue) runPartition(ctx context.Context, number int, opened func()) error {
	opened = sync.OnceFunc(opened)
	backoff := retry.Backoff{Shortest: 50 * time.Millisecond, Longest: 5 * time.Second}
	for {
		err := q.runRounds(ctx, number, opened)
		if !errors.Is(err, txlog.ErrSealed) || retry.Sleep(ctx, backoff.Next()) != nil {
			return err
		}
	}
}

// openRunner reads a partition that has been taken. The caller must close its logs.
func (q *queue) openRunner(ctx context.Context, owner txlog.Owner, number int) (_ *runner, err error) {
	p := &runner{queue: q, number: number, woken: make(chan struct{}, 1), closed: make(chan struct{}), owner: owner}
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	if p.table, err = machine.Open(owner, number, q.rules(), random); err != nil {
		return nil, err
	}
	p.logs, err = q.openLogs(ctx, owner, number)
	return p, err
}

// releaseTurns sends the turns that were stored while the queue was moved.
func (p *runner) releaseTurns(ctx context.Context) error {
	for from := []byte(nil); ; {
		p.table.Begin(p.queue.round(p.number, false))
		from = p.table.ReleaseTurns(from)
		if _, err := p.commit(ctx); err != nil || from == nil {
			return err
		}
	}
}

// runRounds takes a partition, and runs it until ctx ends or a round fails.
func (q *queue) runRounds(ctx context.Context, number int, opened func()) error {
	owner, err := q.own(ctx, number)
	if err != nil {
		return err
	}
	defer owner.Close()
	p, err := q.openRunner(ctx, owner, number)
	if err != nil {
		return txlog.Confirm(ctx, owner, err)
	}
	defer q.closeLogs(p.logs)
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	if err = p.releaseTurns(ctx); err == nil {
		err = owner.Watch(watching, q.address.Stream, p.wake)
	}
	if err != nil {
		return txlog.Confirm(ctx, owner, err)
	}
	q.runners[number].Store(p)
	defer p.end()
	opened()
	for timer := time.NewTimer(0); ; {
		select {
		case <-p.woken:
		case <-timer.C:
		case call := <-p.logs.Calls():
			if err := p.logs.Serve(ctx, call); err != nil {
				return txlog.Confirm(ctx, owner, err)
			}
		case <-ctx.Done():
		}
		last := ctx.Err() != nil
		wait, err := p.round(ctx, last)
		if err == nil && last {
			err = q.finishLogs(ctx, p.logs)
		}
		if err != nil {
			return txlog.Confirm(ctx, owner, err)
		}
		if last {
			return ctx.Err()
		}
		timer.Reset(wait)
	}
}

// end takes the partition out of use, and passes the results that were not committed on to its next owner.
func (p *runner) end() {
	p.queue.runners[p.number].Store(nil)
	p.mu.Lock()
	p.ended = true
	p.mu.Unlock()
	if w := p.queue.worker.Load(); w != nil {
		w.threads.withdraw(p)
		w.unsent.add(p.number, p.results...)
	}
	close(p.closed)
}

// round applies the commands and results that have come, leases jobs, and commits. Only then does it
// start those jobs and give answers. It returns how long the next round can wait. The last round takes
// in no new work.
func (p *runner) round(ctx context.Context, last bool) (wait time.Duration, err error) {
	q, conn := p.queue.latest.Load(), p.queue.conn
	w := q.worker.Load()
	began := time.Now()
	p.table.SetRules(q.rules())
	p.table.Begin(q.round(p.number, w != nil && q.isForThisNode()))

	p.mu.Lock()
	results := p.results
	p.results = make([]machine.Result, 0, len(results))
	p.mu.Unlock()
	var attempts []*machine.Attempt
	defer func() {
		if err != nil && w != nil { // the commit may have happened, and then these are ignored or needed
			w.unsent.add(p.number, results...)
			w.giveBack(p.number, attempts)
		}
	}()
	calls, more, err := p.takeCommands(ctx, last)
	if err != nil {
		return 0, err
	}
	for _, r := range results {
		p.table.Settle(r)
	}
	next := p.table.Advance()
	if w != nil && !last {
		attempts = w.lease(p)
	}
	effects, err := p.commit(ctx)
	if err != nil {
		return 0, err
	}

	if len(attempts) > 0 {
		w.start(p.number, attempts, began)
	}
	p.counts.Store(new(p.table.Count()))
	p.runnable.Store(p.table.Runnable())
	conn.discard(effects.Unneeded)
	q.publish(effects.Events, conn.controls().tracing())
	p.answer(calls)
	if more || p.table.Behind() {
		return 0, nil
	}
	if len(attempts) >= manyStarts {
		p.gather(len(attempts), min(time.Since(began)/4, longestGather))
	}
	return min(next.Sub(conn.now()), longestSleep), nil
}

// gather waits until that many results have come, or for a while.
func (p *runner) gather(results int, patience time.Duration) {
	defer p.wake() // for whatever has come meanwhile
	late := time.After(patience)
	for {
		p.mu.Lock()
		all := len(p.results) >= results
		p.mu.Unlock()
		if all {
			return
		}
		select {
		case <-p.woken:
		case <-late:
			return
		}
	}
}

// answer gives the answers of a round that is committed.
func (p *runner) answer(calls []call) {
	for _, c := range calls {
		c.given.Logs = p.logs.Backlog()
		if c.answer != nil {
			c.answer <- c.given
		} else {
			p.queue.conn.notices.Post(c.given.Marshal())
		}
	}
}

// apply carries out a command, but lets it send no job to a stream that may be sealed.
func (p *runner) apply(c *machine.Command) machine.Answer {
	if c.Action == nil || c.Action.To.Stream == "" {
		return p.table.Apply(c)
	}
	conn := p.queue.conn
	to, _ := conn.parseTopic(c.Action.To.Stream)
	if l := conn.layoutOf(to.queue); l.Phase == settled && l.Generation == to.generation {
		return p.table.Apply(c)
	}
	p.uncommitted = uncommittedCommands // so that it is not read again, and carried out after all
	if c.Action.Verb != machine.Move {
		action, command := *c.Action, *c
		action.To.Stream, command.Action = "", &action
		return p.table.Apply(&command)
	}
	return machine.Answer{Asker: c.Asker, Refused: 1, Reason: "queue " + to.queue + " is being rescaled or " +
		"transferred, so the rest of the jobs stay here; move them once that has ended"}
}

// commit ends the round, unless that has changed nothing and has read few commands.
func (p *runner) commit(ctx context.Context) (machine.Effects, error) {
	if !p.table.Dirty() && p.uncommitted < uncommittedCommands {
		return machine.Effects{}, nil
	}
	p.uncommitted = 0
	var txn txlog.Txn
	effects, err := p.table.Flush(&txn)
	if err == nil {
		err = p.logs.Add(&txn, effects.Events)
	}
	if err == nil {
		err = p.queue.sendTurns(ctx, &txn, effects)
	}
	if err == nil {
		err = p.owner.Commit(ctx, &txn)
	}
	return effects, err
}

// takeCommands applies commands from the stream, and then the calls of this process, which may have
// sent some of the former. It returns those that want an answer, and whether some were left for the
// next round.
func (p *runner) takeCommands(ctx context.Context, last bool) (answered []call, more bool, err error) {
	taken, size := 0, 0
	apply := func(c call) bool {
		if c.ReadsCommitted() && p.table.Dirty() {
			return false
		}
		c.given = p.apply(&c.Command)
		taken += 1 + len(c.Jobs)
		if c.answer != nil || c.Asker != "" {
			answered = append(answered, c)
		}
		return true
	}
	p.mu.Lock()
	calls := p.calls
	p.mu.Unlock()
	for {
		if p.postponed != nil && !apply(*p.postponed) {
			return answered, true, nil
		}
		p.postponed = nil
		if last || taken >= jobsTakenIn || size >= bytesPerRound {
			return answered, true, nil
		}
		data, err := p.owner.Next(ctx, p.queue.address.Stream, 0)
		if err != nil {
			return nil, false, err
		}
		if data == nil {
			break
		}
		p.postponed = &call{}
		p.uncommitted++
		size += len(data)
		if err := p.postponed.Unmarshal(data); err != nil {
			return nil, false, err
		}
	}
	n := 0
	for n < len(calls) && taken < jobsTakenIn && apply(calls[n]) {
		n++
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.calls[:n])
	p.calls = p.calls[n:]
	return answered, len(p.calls) > 0, nil
}
