package service

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

const (
	// A partition looks at the clock at least this often, in case that was set.
	longestSleep = 250 * time.Millisecond
	// A round takes in about this much, so that results and starts are not kept waiting.
	jobsPerRound, bytesPerRound = 4096, 4 << 20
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

// runPartition owns a partition until ctx ends.
func (q *queue) runPartition(ctx context.Context, number int, opened func()) error {
	owner, err := q.conn.log.Own(ctx, q.table, number)
	if err != nil {
		return err
	}
	defer owner.Close()
	p := &runner{queue: q, number: number, woken: make(chan struct{}, 1), closed: make(chan struct{}), owner: owner}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	if p.table, err = machine.Open(owner, number, q.rules(number), random); err == nil {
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
		case <-ctx.Done():
		}
		last := ctx.Err() != nil
		wait, err := p.round(ctx, last)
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
		w.outbox.add(p.number, p.results...)
	}
	close(p.closed)
}

// round applies the commands and results that have come, leases jobs, and commits. Only then does it
// start those jobs and give answers. It returns how long the next round can wait. The last round takes
// in no new work.
func (p *runner) round(ctx context.Context, last bool) (wait time.Duration, err error) {
	q, conn := p.queue, p.queue.conn
	w := q.worker.Load()
	m := conn.controls()
	began := time.Now()
	tracing := began.Before(m[tracedKey].At)
	p.table.Begin(machine.Round{
		Now:      conn.now(),
		Held:     m.has(heldKey),
		Disabled: m.has(disabledPrefix + q.Name),
		Idle:     w == nil,
		Observed: tracing || q.Logs != nil,
	})

	p.mu.Lock()
	results := p.results
	p.results = nil
	p.mu.Unlock()
	var attempts []*machine.Attempt
	defer func() {
		if err != nil && w != nil { // the commit may have happened, and then these are ignored or needed
			w.outbox.add(p.number, results...)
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
	q.publish(effects.Events, tracing)
	for _, c := range calls {
		if c.answer != nil {
			c.answer <- c.given
		} else {
			conn.notices.Post(c.given.Marshal())
		}
	}
	if more || p.table.Behind() {
		return 0, nil
	}
	if len(attempts) >= manyStarts {
		time.Sleep(min(time.Since(began)/4, longestGather))
	}
	return min(next.Sub(conn.now()), longestSleep), nil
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
		c.given = p.table.Apply(&c.Command)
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
		if last || taken >= jobsPerRound || size >= bytesPerRound {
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
	for n < len(calls) && taken < jobsPerRound && apply(calls[n]) {
		n++
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.calls[:n])
	p.calls = p.calls[n:]
	return answered, len(p.calls) > 0, nil
}
