package service

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// connection is a Service on one opening of the log.
type connection struct {
	*Service
	*backend.Backend
	topicBase string // starts every topic's name

	life    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	ending  sync.RWMutex // keeps a goroutine from starting while the link closes

	controlView
	notices txlog.Notices
	asker   string
	asked   atomic.Uint64
	waiting sync.Map // of answers, by Command.Asker

	working  sync.Mutex    // held by Work, whose jobs need the link to report
	defining sync.Mutex    // held to create a queue or change its settings
	finding  chan struct{} // held to add to queues
	queues   sync.Map      // by name
}

var errClosed = errors.New("the queues were closed")

func (s *Service) connect(ctx context.Context, h *backend.Backend) (_ *connection, err error) {
	conn := &connection{Service: s, Backend: h, topicBase: TopicBase(h.TopicPrefix()), asker: rand.Text(), finding: make(chan struct{}, 1)}
	conn.life, conn.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if err = conn.openControls(ctx); err == nil {
		conn.notices, err = conn.Coordinator.OpenNotices(ctx, conn.topicBase+"notices", conn.receiveNotice)
	}
	if err != nil {
		return nil, errors.Join(err, conn.close())
	}
	conn.restrictFiles(ctx)
	return conn, nil
}

// restrictFiles keeps the job logs and large messages that are there already from other users.
func (conn *connection) restrictFiles(ctx context.Context) {
	var err error
	if mark, found := conn.controls()[ownerKey]; found {
		err = conn.repository.Restrict(ctx, mark.Text)
	}
	for _, q := range conn.config.Queues {
		for _, path := range q.Logs {
			err = errors.Join(err, fsutil.Restrict(path))
		}
	}
	if err != nil {
		conn.Logger.Warn("other users may be able to read job logs or large messages", zap.Error(err))
	}
}

// spawn runs a goroutine that the link waits for, unless the link has ended.
func (conn *connection) spawn(run func()) bool {
	conn.ending.RLock()
	defer conn.ending.RUnlock()
	if conn.life.Err() == nil {
		conn.running.Go(run)
		return true
	}
	return false
}

func (conn *connection) close() error {
	conn.working.Lock()
	defer conn.working.Unlock()
	conn.ending.Lock()
	conn.fail(errClosed)
	conn.ending.Unlock()
	conn.running.Wait()
	conn.closeControls()
	if conn.notices != nil {
		conn.notices.Close()
	}
	if cause := context.Cause(conn.life); !errors.Is(cause, errClosed) {
		return cause
	}
	return nil
}

// settings returns a queue's, from its file or from when it was created.
func (s *Service) settings(name string, m controls) (*profiles.Queue, error) {
	if q := s.config.Queues[name]; q != nil {
		return q, nil
	}
	if definition, ok := m[definedPrefix+name]; ok {
		return s.config.Define(name, definition.Text)
	}
	return nil, errs.Newf(errs.ErrNotFound, "there is no queue %q; the nearest is %q", name, suggest.Nearest(name, s.names(m)))
}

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
	topics, err := conn.Log.Topics(ctx, conn.topicBase)
	counts := map[string]int{}
	for topic, partitions := range topics {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(topic, conn.topicBase), ".commands"); ok {
			counts[name] = partitions
		}
	}
	return counts, err
}

// queue creates the topics on first use.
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
	existing, err := conn.partitionCounts(ctx)
	if err == nil {
		err = conn.readControls(ctx)
	}
	if err != nil {
		return nil, err
	}
	m := conn.controls()
	q := &queue{conn: conn, table: conn.topicBase + name + ".state", definition: m[definedPrefix+name]}
	if q.Queue, err = conn.settings(name, m); errors.Is(err, errs.ErrNotFound) && existing[name] > 0 {
		q.Queue, q.unlisted, err = profiles.NewQueue(name), true, nil
		q.History = forever
	}
	if err != nil {
		return nil, err
	}
	q.address = machine.Address{Stream: conn.topicBase + name + commandsSuffix, Partitions: q.Partitions, Lock: machine.Lock(q.Lock)}
	if n := existing[name]; n > 0 && n != q.Partitions {
		q.address.Partitions = n
		if !q.unlisted {
			conn.Logger.Warn("a queue keeps the partitions that it was created with; "+
				"for another count, move its jobs to a new queue",
				zap.String("queue", name), zap.Int("partitions", n))
		}
	}
	if existing[name] == 0 || conn.Dir != "" { // whoever may own a partition also checks the topics' settings
		if err := conn.Log.Create(ctx, q.address.Partitions, txlog.Topic{Name: q.table, Table: true}, txlog.Topic{Name: q.address.Stream}); err != nil {
			return nil, err
		}
	}
	q.runners = make([]atomic.Pointer[runner], q.address.Partitions)
	q.startDispatcher()
	conn.queues.Store(name, q)
	return q, nil
}

// cachedQueue returns a queue that has been found, unless it has since been deleted or created anew.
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
