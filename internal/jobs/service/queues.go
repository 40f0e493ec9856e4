package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// settings returns a queue's settings, from its file or from the control that created it.
func (s *Service) settings(name string, m controls) (*profiles.Queue, error) {
	if q := s.config.Queues[name]; q != nil {
		return q, nil
	}
	if definition, ok := m[definedPrefix+name]; ok {
		return s.config.Define(name, definition.Text)
	}
	nearest := suggest.Nearest(name, s.names(m))
	return nil, errs.Newf(errs.ErrNotFound, "there is no queue %q; the nearest is %q", name, nearest)
}

// names lists the queues that have settings, in order.
func (s *Service) names(m controls) []string {
	names := slices.Collect(maps.Keys(s.config.Queues))
	for key := range m {
		if name, ok := strings.CutPrefix(key, definedPrefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// partitionCounts returns the partition count of each queue that has topics.
func (conn *connection) partitionCounts(ctx context.Context) (map[string]int, error) {
	topics, err := conn.log.Topics(ctx, conn.topicBase)
	counts := map[string]int{}
	for topic, partitions := range topics {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(topic, conn.topicBase), commandsSuffix); ok {
			counts[name] = partitions
		}
	}
	return counts, err
}

// queue returns a queue, which it opens on first use and whenever the queue has been defined anew.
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
	if old, ok := conn.queues.LoadAndDelete(name); ok {
		old.(*queue).retire()
	}
	q, err := conn.openQueue(ctx, name)
	if err == nil {
		conn.queues.Store(name, q)
	}
	return q, err
}

// openQueue finds a queue's settings, and creates the topics that it lacks.
func (conn *connection) openQueue(ctx context.Context, name string) (*queue, error) {
	counts, err := conn.partitionCounts(ctx)
	if err == nil {
		err = conn.readControls(ctx)
	}
	if err != nil {
		return nil, err
	}
	existing := counts[name]
	m := conn.controls()
	q := &queue{conn: conn, table: conn.topicBase + name + stateSuffix, definition: m[definedPrefix+name]}
	q.Queue, err = conn.settings(name, m)
	if errors.Is(err, errs.ErrNotFound) && existing > 0 {
		q.Queue = profiles.NewQueue(name)
		q.unlisted = true
		q.History = forever
	} else if err != nil {
		return nil, err
	}
	q.address = machine.Address{
		Stream:     conn.topicBase + name + commandsSuffix,
		Partitions: cmp.Or(existing, q.Partitions),
		Lock:       machine.Lock(q.Lock),
	}
	if q.address.Partitions != q.Partitions && q.PartitionsNamed {
		conn.logger.Warn("a queue keeps the partitions that it was created with; "+
			"for another count, move its jobs to a new queue",
			zap.String("queue", name), zap.Int("partitions", existing))
	}
	if existing == 0 || conn.canOwn { // whoever may own a partition also checks the topics' settings
		topics := []txlog.Topic{{Name: q.table, Table: true}, {Name: q.address.Stream}}
		if err := conn.log.Create(ctx, q.address.Partitions, topics...); err != nil {
			return nil, err
		}
	}
	q.runners = make([]atomic.Pointer[runner], q.address.Partitions)
	q.startDispatcher()
	return q, nil
}

// cachedQueue returns a queue that is open, or nil if it is not, or has since been deleted or defined anew.
func (conn *connection) cachedQueue(name string) *queue {
	found, _ := conn.queues.Load(name)
	if q, _ := found.(*queue); q != nil && q.definition == conn.controls()[definedPrefix+name] {
		return q
	}
	return nil
}

func (conn *connection) eachQueue(visit func(*queue)) {
	for _, q := range conn.queues.Range {
		visit(q.(*queue))
	}
}
