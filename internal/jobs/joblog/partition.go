// Package joblog delivers a queue's success, failure and debug logs, each line once.
//
// A round's lines are stored in the partition's own table, by the commit that causes them. A courier
// for each log then delivers them in the background, a batch at a time, and deletes them. So a
// destination that is down holds no job back, and whoever owns the partition next goes on from there.
//
// A courier has no owner of its own. It hands each read and commit to the partition's goroutine, which
// makes them between rounds. Jobs and logs thus have one fence, and move and are backed up together.
//
// A batch goes to the end of a plain file (file.go), or through a sink of a workflow's (forward.go).
package joblog

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/jobs/machine"
	jobsink "example.com/weir/internal/jobs/sink"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// After a read, the partition waits this long for the next call, up to a limit in all. With one call for each
// round, a courier would fall behind a busy queue.
const nextCall, longestServe = time.Millisecond, 20 * time.Millisecond

// Config is what a partition's logs need of their queue.
type Config struct {
	Queue              string
	Logs               profiles.JobLogs
	Sensitive          record.Sensitive // of all the queue's jobs
	Number, Partitions int

	Log txlog.Log
	// RelayTables starts the name of each table that a log makes for itself. Only one to the Log's own Kafka does.
	RelayTables string
	// Site returns a name that no other set of queues has. It may change between batches.
	Site func() string
	Feed func(ctx context.Context, queue string) (jobsink.Feed, error)

	Now      func() time.Time
	Logger   *zap.Logger
	Troubles *Troubles
}

// Partition is the logs of one partition of a queue. Its methods are for the goroutine that has the owner.
type Partition struct {
	config   Config
	owner    txlog.Owner
	couriers []*courier
	calls    chan Call

	finishing chan struct{} // closed when no more lines will come
	ended     chan struct{} // closed when all couriers have returned
	stop      context.CancelFunc
}

// Call is a read or a commit that a courier waits for.
type Call struct {
	read   func(table.Reader) error
	commit *txlog.Txn
	done   chan error
}

// Open starts to deliver a partition's logs. The caller must Serve its Calls, and Close it.
func Open(owner txlog.Owner, config Config) (*Partition, error) {
	p := &Partition{config: config, owner: owner, finishing: make(chan struct{}), ended: make(chan struct{})}
	origins, err := storedOrigins(owner)
	if err != nil {
		return nil, err
	}
	origins[config.Number] = true
	for origin := range origins {
		for _, kind := range profiles.LogKinds {
			c, err := newCourier(p, origin, kind)
			if err != nil {
				return nil, err
			}
			if c.takesLines() || c.waiting().Lines > 0 {
				p.couriers = append(p.couriers, c)
			}
		}
	}
	p.start()
	return p, nil
}

func (p *Partition) start() {
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	var running sync.WaitGroup
	for _, c := range p.couriers {
		if c.to == nil {
			p.config.Troubles.note(c, errNoDestination)
			continue
		}
		if p.calls == nil {
			p.calls = make(chan Call)
		}
		running.Go(func() { c.run(ctx) })
	}
	go func() {
		running.Wait()
		close(p.ended)
		context.AfterFunc(ctx, func() { p.config.Troubles.forget(p.couriers) })
	}()
}

// Add stores the lines of a round's events in its commit. If that fails, the Partition is good only for Close.
func (p *Partition) Add(txn *txlog.Txn, events []machine.Event) error {
	for _, c := range p.couriers {
		if !c.takesLines() {
			continue
		}
		if err := c.add(txn, events); err != nil {
			return err
		}
	}
	return nil
}

// Calls has what the couriers wait for.
func (p *Partition) Calls() <-chan Call { return p.calls }

// Serve makes a call, and any that follow at once. It must come between rounds, as a commit covers
// all that the owner has read. An error is the owner's.
func (p *Partition) Serve(ctx context.Context, call Call) error {
	for began := time.Now(); ; {
		var err error
		if call.commit != nil {
			err = p.owner.Commit(ctx, call.commit)
		} else {
			err = call.read(p.owner)
		}
		if err != nil {
			p.stop() // first, so that the courier takes it for no trouble of its destination
		}
		call.done <- err
		if err != nil || call.commit != nil || time.Since(began) > longestServe {
			return err
		}
		select {
		case call = <-p.calls:
		case <-time.After(nextCall):
			return nil
		}
	}
}

// ask has the partition's goroutine make a call.
func (p *Partition) ask(ctx context.Context, call Call) error {
	call.done = make(chan error, 1)
	select {
	case p.calls <- call:
		return <-call.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Finish delivers the lines that wait, due or not, until that fails or ctx ends. It follows the last round.
func (p *Partition) Finish(ctx context.Context) error {
	close(p.finishing)
	for {
		select {
		case call := <-p.calls:
			if err := p.Serve(ctx, call); err != nil {
				return err
			}
		case <-p.ended:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// Close stops the couriers. They use the owner no more, and the channel is closed once they have let go of all else.
func (p *Partition) Close() (ended <-chan struct{}) {
	p.stop()
	return p.ended
}

var errNoDestination = errors.New("the log is no longer in the queue's settings; " +
	"put it back to have its lines delivered, or give it as /dev/null to drop them")

// Backlog returns the logs that have lines waiting. A kind of log may come more than once.
func (p *Partition) Backlog() (all []machine.LogBacklog) {
	for _, c := range p.couriers {
		if waiting := c.waiting(); waiting.Lines > 0 {
			all = append(all, machine.LogBacklog{Log: c.kind, Lines: waiting.Lines, Trouble: c.trouble()})
		}
	}
	return all
}
