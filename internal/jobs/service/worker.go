package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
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

// Work runs jobs until ctx ends. It then gives them time to finish, and hands back
// the rest. It also returns if the log is lost, and must have been told to before that is closed.
func (s *Service) Work(ctx context.Context) error {
	conn, err := s.connected(ctx)
	if ctx.Err() != nil {
		return nil // it was stopped before it began
	} else if err != nil {
		return err
	}
	if err := s.checkHandlers(); err != nil {
		return err
	}
	conn.working.Lock()
	defer conn.working.Unlock()
	ctx, stop := conn.within(ctx)
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	working.Go(func() { conn.sweep(ctx) })
	for started := map[*queue]bool{}; ; {
		if err := conn.startQueues(ctx, started, &working); err != nil && ctx.Err() == nil {
			return err
		}
		if retry.Sleep(ctx, recheckInterval) != nil {
			return nil // a worker runs until it is stopped
		}
	}
}

func (s *Service) runsHere(nodeType string) bool {
	return nodeType == "" || nodeType == s.options.Node.Type
}

func (s *Service) hasHandler(name string) bool {
	return name == "" || s.find(name, false).Handler != nil
}

func (s *Service) checkHandlers() error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Queues)) {
		if q := s.config.Queues[name]; s.runsHere(q.NodeType) && !s.hasHandler(q.Handler) {
			return errs.Newf(errs.ErrMistake, "queue %s has the handler %q, which is neither under handlers nor a Go handler of this program; "+
				"if other workers have it, give the queue their node_type", name, q.Handler)
		}
	}
	return nil
}

// startQueues follows the queues that are created and deleted.
func (conn *connection) startQueues(ctx context.Context, started map[*queue]bool, working *sync.WaitGroup) error {
	maps.DeleteFunc(started, func(q *queue, _ bool) bool {
		gone := conn.cachedQueue(q.Name) != q
		if gone {
			q.retire()
		}
		return gone
	})
	for _, name := range conn.names(conn.controls()) {
		q, err := conn.queue(ctx, name)
		if err != nil && conn.config.Queues[name] != nil {
			return err
		}
		// A created queue that this node cannot read or has no handler for is left to others.
		if err != nil || started[q] || q.unlisted || !conn.runsHere(q.NodeType) {
			continue
		}
		if !conn.hasHandler(q.Handler) {
			q.unhandled.Do(func() {
				conn.Logger.Warn("a queue's handler is not known here, so its jobs wait for a worker that has it",
					zap.String("queue", name), zap.String("handler", q.Handler))
			})
			continue
		}
		started[q] = true
		working.Go(func() {
			if err := q.work(ctx); err != nil && ctx.Err() == nil && !conn.controls().has(deletingPrefix+name) && conn.cachedQueue(name) == q {
				conn.fail(fmt.Errorf("queue %s: %w", name, err))
			}
		})
	}
	return nil
}

// worker runs one queue's jobs in this process.
type worker struct {
	*queue
	threads  threadPool
	term     time.Duration // of its leases; 0 is as long as the process lives
	ready    atomic.Bool
	failures atomic.Int64 // in a row
	pausing  atomic.Bool
	attempts
	outbox
}

func (q *queue) work(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	defer close(ended)
	defer stop()
	conn := q.conn
	w := &worker{
		queue:   q,
		term:    conn.Coordinator.LeaseTerm(q.Lease),
		threads: threadPool{free: q.Threads, limited: q.Spacing > 0, stopped: q.Virtual, wanted: make(chan struct{}, 1)},
	}
	w.running = map[uint64]*attempt{}
	w.unsent = map[int][]machine.Result{}
	w.posted = make(chan struct{}, 1)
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
	resident, left := q.dispatcher.Joining()
	defer left()
	q.worker.Store(w)

	// These go on until the last job has ended.
	lasting, end := context.WithCancel(conn.life)
	var helping, draining sync.WaitGroup
	helping.Go(func() { w.watchAttempts(lasting) })
	helping.Go(func() { w.renewLeases(lasting) })
	helping.Go(func() { w.sendResults(lasting) })
	draining.Go(func() { w.fetchPermits(ctx) })
	draining.Go(func() {
		<-ctx.Done()
		w.drain()
	})
	err := w.runPartitions(ctx, resident)
	stop()
	draining.Wait()
	w.awaitSent(lasting)
	end()
	helping.Wait()
	q.worker.Store(nil)
	return err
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
		Coordinator:    conn.Coordinator,
		Group:          w.group(),
		Instance:       conn.NodeName,
		Table:          w.table,
		Streams:        []string{w.address.Stream},
		Partitions:     len(w.runners),
		Standbys:       conn.Node.Standbys,
		SessionTimeout: conn.Node.SessionTimeout,
		Logger:         conn.Logger,
		Partition: func(number int) rebalance.Work {
			return rebalance.WorkFunc(func(ctx context.Context) error { return w.dispatcher.RunAssigned(ctx, number) })
		},
	}).Run(ctx)
}

func (w *worker) applyControls() {
	w.threads.change(func() { w.threads.open = w.ready.Load() && !w.pausing.Load() && w.state(w.conn.controls()) == Running })
}

// lease leases as many of a partition's jobs as the pool has threads for.
func (w *worker) lease(p *runner) (leased []*machine.Attempt) {
	for {
		waiting, first := p.table.Waiting()
		granted := w.threads.claim(p, waiting, first)
		if granted == 0 {
			return leased
		}
		for p.table.ReadAhead(granted); granted > 0; granted-- {
			a := p.table.Lease(w.conn.NodeName, w.term)
			if a == nil { // the table has failed
				w.threads.release(granted)
				return leased
			}
			leased = append(leased, a)
		}
	}
}

// fetchPermits gets starts from the owner of partition 0, a little ahead of their time.
func (w *worker) fetchPermits(ctx context.Context) {
	const ahead = 250 * time.Millisecond
	var coming atomic.Int64
	for w.Spacing > 0 {
		select {
		case <-w.threads.wanted:
		case <-ctx.Done():
			return
		}
		n := min(w.threads.demand(), max(1, int(ahead/w.Spacing))) - int(coming.Load())
		if n <= 0 {
			continue
		}
		a, err := w.askWithin(ctx, 2*time.Second, 0, machine.Command{Starts: n, Spacing: w.Spacing})
		for i := range a.Changed {
			coming.Add(1)
			time.AfterFunc(a.StartsIn+time.Duration(i)*w.Spacing, func() {
				coming.Add(-1)
				w.threads.permit()
			})
		}
		if err != nil {
			_ = retry.Sleep(ctx, recheckInterval)
		} else if a.Changed == 0 { // chance decides which worker asks first, so none starves
			_ = retry.Sleep(ctx, a.StartsIn-rand.N(machine.GrantHorizon))
		}
		w.threads.release(0) // signals again if there is more
	}
}

// countFailures pauses the queue after enough failures in a row.
func (w *worker) countFailures(r machine.Result, marks record.Sensitive) {
	switch {
	case w.PauseAfter == 0:
	case r.Outcome == machine.Succeeded:
		w.failures.Store(0)
	case r.Outcome != machine.Failed && r.Outcome != machine.Fatal:
	case w.failures.Add(1) >= int64(w.PauseAfter) && w.pausing.CompareAndSwap(false, true):
		w.applyControls()
		conn := w.conn
		reason := fmt.Sprintf("%d attempts in a row failed", w.PauseAfter)
		if !marks.Any() { // a mask of the status knows only the queue's marks
			reason += fmt.Sprintf("%s%.200s", beforeError, r.Error)
		}
		conn.Logger.Warn("pausing a queue", zap.String("queue", w.Name), zap.String("reason", reason))
		conn.spawn(func() {
			for err := errs.ErrUnavailable; errors.Is(err, errs.ErrUnavailable) && conn.life.Err() == nil; {
				err = conn.setControls(conn.life, conn.newControl(conn.NodeName, reason), pausedPrefix+w.Name)
			}
			w.failures.Store(0)
			w.pausing.Store(false)
			w.applyControls()
		})
	}
}
