package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
)

// Work runs the jobs of every queue that is for this node, and takes in those that wait outside for any
// queue, until ctx ends or the log fails. It then gives running jobs time to finish, and hands back the
// rest. Taking the Service off its log waits for Work, so end ctx first.
func (s *Service) Work(ctx context.Context) error {
	conn, err := s.connected(ctx)
	if ctx.Err() != nil {
		return nil // it was stopped before it began
	}
	if err != nil {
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
	conn.startRelays(ctx, &working)
	for started := map[*activity]bool{}; ; {
		if err := conn.startQueues(ctx, started, &working); err != nil && ctx.Err() == nil {
			return err
		}
		if retry.Sleep(ctx, recheckInterval) != nil {
			return nil // a worker runs until it is stopped
		}
	}
}

// runsHere reports whether a queue with a node_type, or with none, is for this node.
func (s *Service) runsHere(nodeType string) bool {
	return nodeType == "" || nodeType == s.options.Node.Type
}

func (s *Service) hasHandler(name string) bool {
	return name == "" || s.find(name, false).Handler != nil
}

// isForThisNode reports whether a worker here can take part in the queue.
func (q *queue) isForThisNode() bool {
	return q.conn.runsHere(q.NodeType) && q.conn.hasHandler(q.Handler)
}

// startsJobsHere is isForThisNode, unless outside consumers take the jobs.
func (q *queue) startsJobsHere() bool { return !q.Virtual && q.isForThisNode() }

// checkHandlers refuses a queue in the files that is for this node, and whose handler it lacks.
func (s *Service) checkHandlers() error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Queues)) {
		if q := s.config.Queues[name]; s.runsHere(q.NodeType) && !s.hasHandler(q.Handler) {
			return errs.Newf(errs.ErrMistake, "queue %s has the handler %q, "+
				"which is neither under handlers nor a Go handler of this program; "+
				"if other workers have it, give the queue their node_type", name, q.Handler)
		}
	}
	return nil
}

// startQueues starts a worker for each queue that is new since the last call, and stops those of queues that are gone.
func (conn *connection) startQueues(ctx context.Context, started map[*activity]bool, working *sync.WaitGroup) error {
	maps.DeleteFunc(started, func(a *activity, _ bool) bool {
		q := a.latest.Load()
		gone := q.isGone(ctx)
		if gone {
			working.Go(q.retire) // so that no other queue waits for its running jobs
		}
		return gone
	})
	for _, name := range conn.names(conn.controls()) {
		q, err := conn.queue(ctx, name)
		if err != nil && conn.config.Queues[name] != nil {
			return err
		}
		// A created queue that this node cannot read or has no handler for is left to others.
		if err != nil || started[q.activity] || q.unlisted || !conn.runsHere(q.NodeType) {
			continue
		}
		if !conn.hasHandler(q.Handler) {
			q.unhandled.Do(func() {
				conn.logger.Warn("a queue's handler is not known here, so its jobs wait for a worker that has it",
					zap.String("queue", name), zap.String("handler", q.Handler))
			})
			continue
		}
		started[q.activity] = true
		working.Go(func() {
			err := q.work(ctx)
			if err != nil && !conn.controls().has(deletingPrefix+name) && !q.isGone(ctx) && ctx.Err() == nil {
				conn.fail(fmt.Errorf("queue %s: %w", name, err))
			}
		})
	}
	return nil
}

// isGone reports whether the queue has been deleted, or opened anew.
func (q *queue) isGone(ctx context.Context) bool {
	now, err := q.conn.queue(ctx, q.Name)
	return ctx.Err() == nil && (err != nil || now.activity != q.activity)
}
