package service

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// partitionCounts returns the partition count of each queue that has topics, and has not been transferred.
// It reads the controls too.
func (conn *connection) partitionCounts(ctx context.Context) (map[string]int, error) {
	topics, err := conn.log.Topics(ctx, conn.topicBase)
	if err == nil {
		err = conn.readControls(ctx)
	}
	counts := map[string]int{}
	for name, partitions := range topics {
		t, ok := conn.parseTopic(name)
		if !ok || t.suffix != commandsSuffix {
			continue
		}
		// Its present stream may be newer than the listing. The queue must not seem to be gone for that.
		l := conn.layoutOf(t.queue)
		if l.Phase != transferred && (counts[t.queue] == 0 || t.generation == l.Generation) {
			counts[t.queue] = partitions
		}
	}
	return counts, err
}

// addressNow returns a queue's stream as the log has it now, which has no partitions if it is not there.
func (conn *connection) addressNow(ctx context.Context, name string) (_ machine.Address, m controls, err error) {
	if err := conn.readControls(ctx); err != nil {
		return machine.Address{}, nil, err
	}
	m = conn.controls()
	stream := conn.topic(name, commandsSuffix, m.layoutOf(name).Generation)
	topics, err := conn.log.Topics(ctx, conn.topicBase)
	return machine.Address{Stream: stream, Partitions: topics[stream]}, m, err
}

// queue returns a queue, with its present settings. It opens it on first use, and after a move.
func (conn *connection) queue(ctx context.Context, name string) (*queue, error) {
	if q := conn.cachedQueue(name); q != nil {
		return q, nil
	}
	select {
	case conn.finding <- struct{}{}:
		defer func() { <-conn.finding }()
	case <-ctx.Done():
		return nil, errs.Newf(errs.ErrUnavailable, "no answer from the log: %w", ctx.Err())
	}
	if q := conn.cachedQueue(name); q != nil {
		return q, nil
	}
	found, _ := conn.queues.Load(name)
	old, _ := found.(*queue)
	if old != nil && conn.layoutOf(name).Phase == settled {
		if q := old.retuned(); q != nil {
			conn.queues.Store(name, q)
			return q, nil
		}
		conn.queues.Delete(name)
		old.retire()
		old = nil
	}
	q, err := conn.openQueue(ctx, name)
	if err != nil {
		return nil, err
	}
	if old != nil && q.layout.Phase == settled {
		old.retire()
	} else if old != nil { // q runs no partition, so those who add jobs need not wait for the running ones
		q.previous = old
		conn.spawn(old.retire)
	}
	conn.queues.Store(name, q)
	return q, nil
}

// openQueue finds a queue's settings, and creates the topics that it lacks.
func (conn *connection) openQueue(ctx context.Context, name string) (*queue, error) {
	existing, m, err := conn.addressNow(ctx, name)
	if err != nil {
		return nil, err
	}
	q := &queue{conn: conn, definition: conn.definitionOf(name, m), laidOut: m[layoutPrefix+name]}
	q.layout = m.layoutOf(name)
	q.table = conn.topic(name, stateSuffix, q.layout.Generation)
	q.Queue, err = conn.settings(name, m)
	if errors.Is(err, errs.ErrNotFound) && (existing.Partitions > 0 || q.layout.Phase != settled) {
		q.Queue = profiles.NewQueue(name)
		q.unlisted = !q.layout.departed() // as it is more to the point where it has gone
		q.History = forever
		q.doomed = m.has(deletingPrefix + name)
	} else if err != nil {
		return nil, err
	}
	q.address = machine.Address{
		Stream:     existing.Stream,
		Partitions: cmp.Or(existing.Partitions, q.Partitions),
		Lock:       machine.Lock(q.Lock),
	}
	if q.layout.Phase == settled {
		if q.address.Partitions != q.Partitions && q.PartitionsNamed {
			conn.logger.Warn("`partitions` counts only when a queue is created; "+
				"correct it in the file, or change the queue's count with `weir queue rescale`",
				zap.String("queue", name), zap.Int("partitions", existing.Partitions), zap.Int("in_file", q.Partitions))
		}
		// Whoever may own a partition also checks the topics' settings.
		if (existing.Partitions == 0 || conn.canOwn) && !q.doomed {
			if err := conn.createTopics(ctx, name, q.layout.Generation, q.address.Partitions); err != nil {
				return nil, err
			}
		}
	}
	q.startActivity()
	q.startDispatcher()
	return q, nil
}

// cachedQueue returns a queue that is open, or nil if it is not, or has since been deleted, defined anew or moved.
func (conn *connection) cachedQueue(name string) *queue {
	found, _ := conn.queues.Load(name)
	q, _ := found.(*queue)
	m := conn.controls()
	if q == nil || q.definition != conn.definitionOf(name, m) || q.superseded() {
		return nil
	}
	if q.doomed && !m.has(deletingPrefix+name) {
		return nil
	}
	return q
}

func (conn *connection) eachQueue(visit func(*queue)) {
	for _, q := range conn.queues.Range {
		visit(q.(*queue))
	}
}
