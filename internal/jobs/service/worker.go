package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
	"example.com/weir/rebalance"
)

// worker runs one queue's jobs in this process.
type worker struct {
	*queue    // as it was at the start; see settings
	threads   threadPool
	ready     atomic.Bool  // its resident partitions have made their offers
	roundTime atomic.Int64 // that the last round with leases took
	failures  atomic.Int64 // in a row
	pausing   atomic.Bool  // it has paused the queue, and the control is on its way
	attempts  attempts
	unsent    unsentResults
}

// settings returns the queue as it is now.
func (w *worker) settings() *queue { return w.latest.Load() }

// term is that of the worker's leases. 0 is as long as the process lives.
func (w *worker) term() time.Duration { return w.conn.coordinator.LeaseTerm(w.settings().Lease) }

// work runs the queue's jobs until ctx ends or the queue is retired. It returns once the last of them
// has ended, and its result is sent.
func (q *queue) work(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	defer close(ended)
	defer stop()
	conn := q.conn
	w := &worker{
		queue: q,
		threads: threadPool{
			held:   func() bool { return q.held(conn.controls()) },
			wanted: make(chan struct{}, 1),
		},
		attempts: attempts{running: map[uint64]*attempt{}},
		unsent:   unsentResults{results: map[int][]machine.Result{}, posted: make(chan struct{}, 1)},
	}
	q.mu.Lock()
	retired := q.retired
	q.stopWork = func() {
		stop()
		<-ended
	}
	q.mu.Unlock()
	if retired {
		return nil
	}
	w.applyControls()

	// These go on until the last job has ended.
	lasting, end := context.WithCancel(conn.life)
	var helping, draining sync.WaitGroup
	helping.Go(func() { w.watchAttempts(lasting) })
	draining.Go(func() { w.announceRestart(ctx) })
	helping.Go(func() { w.renewLeases(lasting) })
	helping.Go(func() { w.sendResults(lasting) })
	draining.Go(func() { w.fetchPermits(ctx) })
	draining.Go(func() {
		<-ctx.Done()
		w.drain()
	})
	left, err := w.takePart(ctx)
	defer left()
	stop()
	draining.Wait()
	w.unsent.awaitSent(lasting)
	end()
	helping.Wait()
	q.worker.Store(nil)
	return err
}

// takePart has the worker in the queue's group until ctx ends, except while the settings are for other nodes.
// Its running jobs go on either way. Nothing stands in for the group here until left is called.
func (w *worker) takePart(ctx context.Context) (left func(), _ error) {
	await := func(ctx context.Context, isForThisNode bool) (err error) {
		for err == nil && w.settings().isForThisNode() != isForThisNode {
			err = retry.Sleep(ctx, recheckInterval)
		}
		return err
	}
	for {
		resident, left := w.dispatcher.Joining()
		w.worker.Store(w)
		stint, end := context.WithCancel(ctx)
		go func() {
			defer end()
			_ = await(stint, false)
		}()
		err := w.runPartitions(stint, resident)
		isSentAway := stint.Err() != nil && ctx.Err() == nil
		end()
		if !isSentAway {
			return left, err
		}
		left()
		if err := await(ctx, true); err != nil {
			return left, err
		}
	}
}

// runPartitions takes this process's share of the queue's partitions until ctx ends.
func (w *worker) runPartitions(ctx context.Context, resident []int) error {
	conn := w.conn
	// Those that are here for sure make their offers first, so that the first job to start is the right one.
	var offering errgroup.Group
	for _, partition := range resident {
		offering.Go(func() error { return w.tell(ctx, partition, machine.Command{}) })
	}
	if err := offering.Wait(); err != nil {
		return err
	}
	w.ready.Store(true)
	w.applyControls()
	return rebalance.NewMember(rebalance.Config{
		Coordinator:    conn.coordinator,
		Group:          w.group(),
		Instance:       conn.nodeName,
		Table:          w.table,
		Streams:        []string{w.address.Stream},
		Partitions:     len(w.runners),
		Standbys:       conn.options.Node.Standbys,
		SessionTimeout: conn.options.Node.SessionTimeout,
		Logger:         conn.logger,
		Partition: func(number int) rebalance.Work {
			return rebalance.WorkFunc(func(ctx context.Context) error { return w.dispatcher.RunAssigned(ctx, number) })
		},
	}).Run(ctx)
}

// applyControls lets jobs start only while the queue is Running, and as its settings allow.
func (w *worker) applyControls() {
	w.threads.change(func() {
		q, pool := w.settings(), &w.threads
		pool.open = w.ready.Load() && !w.pausing.Load() && q.state(w.conn.controls()) == Running
		pool.barred = !q.startsJobsHere()
		pool.free += q.Threads - pool.size
		pool.size, pool.limited = q.Threads, q.Spacing > 0
	})
}

// lease leases as many of a partition's jobs as the worker has threads for. It is called within the partition's round.
func (w *worker) lease(p *runner) (leased []*machine.Attempt) {
	term := w.firstTerm()
	for {
		waiting, first := p.table.Waiting()
		granted := w.threads.claim(p, waiting, first, p.table.Held())
		if granted == 0 {
			return leased
		}
		p.table.ReadAhead(granted)
		for ; granted > 0; granted-- {
			a := p.table.Lease(w.conn.nodeName, term)
			if a == nil { // the rest have had to wait again, or the table has failed
				w.threads.release(granted)
				return leased
			}
			leased = append(leased, a)
		}
	}
}

// countFailures takes note of an attempt's result, and pauses the queue after enough failures in a row.
func (w *worker) countFailures(r machine.Result, sensitive record.Sensitive) {
	switch pauseAfter := w.settings().PauseAfter; {
	case pauseAfter == 0:
	case r.Outcome == machine.Succeeded:
		w.failures.Store(0)
	case r.Outcome != machine.Failed && r.Outcome != machine.Fatal:
	case w.failures.Add(1) >= int64(pauseAfter) && w.pausing.CompareAndSwap(false, true):
		reason := fmt.Sprintf("%d attempts in a row failed", pauseAfter)
		if !sensitive.Any() { // the Mask of a status knows what the queue hides, but not what one job does
			reason += fmt.Sprintf("%s%.200s", beforeError, r.Error)
		}
		w.pause(reason)
	}
}

// pause starts no more jobs here at once, and pauses the queue for all workers in the background.
func (w *worker) pause(reason string) {
	conn := w.conn
	w.applyControls()
	conn.logger.Warn("pausing a queue", zap.String("queue", w.Name), zap.String("reason", reason))
	conn.spawn(func() {
		for conn.life.Err() == nil {
			err := conn.setControls(conn.life, conn.newControl(conn.nodeName, reason), pausedPrefix+w.Name)
			if !errors.Is(err, errs.ErrUnavailable) {
				break
			}
		}
		w.failures.Store(0)
		w.pausing.Store(false)
		w.applyControls()
	})
}
