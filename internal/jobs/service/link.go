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

// link is a Service on one opening of the log.
type link struct {
	*Service
	*backend.Backend
	base string // starts every topic's name

	life    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	ending  sync.RWMutex // keeps a goroutine from starting while the link closes

	controls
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

func (s *Service) openLink(ctx context.Context, h *backend.Backend) (_ *link, err error) {
	l := &link{Service: s, Backend: h, base: TopicBase(h.TopicPrefix()), asker: rand.Text(), finding: make(chan struct{}, 1)}
	l.life, l.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if err = l.openControls(ctx); err == nil {
		l.notices, err = l.Coordinator.OpenNotices(ctx, l.base+"notices", l.hear)
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	l.restrictFiles(ctx)
	return l, nil
}

// restrictFiles keeps the job logs and large messages that are there already from other users.
func (l *link) restrictFiles(ctx context.Context) {
	var err error
	if mark, found := l.marks()[owner]; found {
		err = l.repository.Restrict(ctx, mark.Text)
	}
	for _, q := range l.config.Queues {
		for _, path := range q.Logs {
			err = errors.Join(err, fsutil.Restrict(path))
		}
	}
	if err != nil {
		l.Logger.Warn("other users may be able to read job logs or large messages", zap.Error(err))
	}
}

// spawn runs a goroutine that the link waits for, unless the link has ended.
func (l *link) spawn(run func()) bool {
	l.ending.RLock()
	defer l.ending.RUnlock()
	if l.life.Err() == nil {
		l.running.Go(run)
		return true
	}
	return false
}

func (l *link) close() error {
	l.working.Lock()
	defer l.working.Unlock()
	l.ending.Lock()
	l.fail(errClosed)
	l.ending.Unlock()
	l.running.Wait()
	l.closeControls()
	if l.notices != nil {
		l.notices.Close()
	}
	if cause := context.Cause(l.life); !errors.Is(cause, errClosed) {
		return cause
	}
	return nil
}

// settings returns a queue's, from its file or from when it was created.
func (s *Service) settings(name string, m marks) (*profiles.Queue, error) {
	if q := s.config.Queues[name]; q != nil {
		return q, nil
	}
	if definition, ok := m[defined+name]; ok {
		return s.config.Define(name, definition.Text)
	}
	return nil, errs.Newf(errs.ErrNotFound, "there is no queue %q; the nearest is %q", name, suggest.Nearest(name, s.names(m)))
}

func (s *Service) names(m marks) []string {
	names := slices.Collect(maps.Keys(s.config.Queues))
	for key := range m {
		if name, ok := strings.CutPrefix(key, defined); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// deployed returns the partition count of each queue that has topics.
func (l *link) deployed(ctx context.Context) (map[string]int, error) {
	topics, err := l.Log.Topics(ctx, l.base)
	counts := map[string]int{}
	for topic, partitions := range topics {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(topic, l.base), ".commands"); ok {
			counts[name] = partitions
		}
	}
	return counts, err
}

// queue creates the topics on first use.
func (l *link) queue(ctx context.Context, name string) (*queue, error) {
	if q := l.known(name); q != nil {
		return q, nil
	}
	select {
	case l.finding <- struct{}{}:
		defer func() { <-l.finding }()
	case <-ctx.Done():
		return nil, errs.Newf(errs.ErrUnavailable, "no answer from the log: %w", ctx.Err())
	}
	if q := l.known(name); q != nil {
		return q, nil
	}
	if old, ok := l.queues.LoadAndDelete(name); ok {
		old.(*queue).retire()
	}
	existing, err := l.deployed(ctx)
	if err == nil {
		err = l.refresh(ctx)
	}
	if err != nil {
		return nil, err
	}
	m := l.marks()
	q := &queue{link: l, table: l.base + name + ".state", definition: m[defined+name]}
	if q.Queue, err = l.settings(name, m); errors.Is(err, errs.ErrNotFound) && existing[name] > 0 {
		q.Queue, q.unlisted, err = profiles.NewQueue(name), true, nil
		q.History = forever
	}
	if err != nil {
		return nil, err
	}
	q.address = machine.Address{Stream: l.base + name + commandsEnding, Partitions: q.Partitions, Lock: machine.Lock(q.Lock)}
	if n := existing[name]; n > 0 && n != q.Partitions {
		q.address.Partitions = n
		if !q.unlisted {
			l.Logger.Warn("a queue keeps the partitions that it was created with; "+
				"for another count, move its jobs to a new queue",
				zap.String("queue", name), zap.Int("partitions", n))
		}
	}
	if existing[name] == 0 || l.Dir != "" { // whoever may own a partition also checks the topics' settings
		if err := l.Log.Create(ctx, q.address.Partitions, txlog.Topic{Name: q.table, Table: true}, txlog.Topic{Name: q.address.Stream}); err != nil {
			return nil, err
		}
	}
	q.parts = make([]atomic.Pointer[part], q.address.Partitions)
	q.startDispatcher()
	l.queues.Store(name, q)
	return q, nil
}

// known returns a queue that has been found, unless it has since been deleted or created anew.
func (l *link) known(name string) *queue {
	found, _ := l.queues.Load(name)
	if q, _ := found.(*queue); q != nil && q.definition == l.marks()[defined+name] {
		return q
	}
	return nil
}

func (l *link) eachQueue(visit func(*queue)) {
	for _, q := range l.queues.Range {
		visit(q.(*queue))
	}
}
