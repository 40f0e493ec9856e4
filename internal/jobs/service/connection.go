package service

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
)

// connection is a Service on one opening of the log.
type connection struct {
	*Service
	log         txlog.Log
	coordinator txlog.Coordinator
	nodeName    string
	openedAt    time.Time
	canOwn      bool   // it has a folder to keep partitions in
	topicBase   string // starts every topic's name

	life    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	ending  sync.RWMutex // keeps a goroutine from starting while the connection closes

	controlView controlView
	notices     txlog.Notices
	asker       string        // starts the Command.Asker of each of its requests
	asked       atomic.Uint64 // ends it
	waiting     sync.Map      // of answers, by Command.Asker

	working  sync.Mutex    // held by Work, whose jobs need the connection to report
	defining sync.Mutex    // held to create a queue or change its settings
	finding  chan struct{} // held to add to queues
	queues   sync.Map      // by name
}

var errClosed = errors.New("the queues were closed")

// connect reads the controls of a log, and listens to its notices.
func (s *Service) connect(ctx context.Context, b *backend.Backend) (_ *connection, err error) {
	conn := &connection{
		Service:     s,
		log:         b.Log,
		coordinator: b.Coordinator,
		nodeName:    b.NodeName,
		openedAt:    s.now(),
		canOwn:      b.Dir != "",
		topicBase:   TopicBase(b.TopicPrefix()),
		asker:       rand.Text(),
		finding:     make(chan struct{}, 1),
	}
	conn.life, conn.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if err = conn.openControls(ctx); err == nil {
		conn.notices, err = conn.coordinator.OpenNotices(ctx, conn.topicBase+noticesName, conn.receiveNotice)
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
	if owner, found := conn.controls()[ownerKey]; found {
		err = conn.repository.Restrict(ctx, owner.Text)
	}
	for _, q := range conn.config.Queues {
		for _, log := range q.Logs {
			err = errors.Join(err, fsutil.Restrict(log.File))
		}
	}
	if err != nil {
		conn.logger.Warn("other users may be able to read job logs or large messages", zap.Error(err))
	}
}

// spawn runs a goroutine that the connection waits for, unless the connection has ended.
func (conn *connection) spawn(run func()) {
	conn.ending.RLock()
	defer conn.ending.RUnlock()
	if conn.life.Err() == nil {
		conn.running.Go(run)
	}
}

// close waits for Work and for all that the connection runs. It returns the error that ended the
// connection, if one did.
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

// within returns a context that also ends with the connection.
func (conn *connection) within(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(conn.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
