package service

import (
	"context"
	"encoding/json"
	"strconv"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Rescale gives a queue another partition count, while it takes new jobs. It first finishes a rescale that was
// interrupted, or calls off this log's side of a transfer that has not come too far. It goes on after ctx ends, as
// the queue starts no job until it is through.
func (s *Service) Rescale(ctx context.Context, name string, partitions int, by string) (Moved, error) {
	if partitions < 1 || partitions > profiles.MaxPartitions {
		return Moved{}, errs.Newf(errs.ErrInvalid, "a queue can have from 1 to %d partitions", profiles.MaxPartitions)
	}
	q, err := s.queue(ctx, name)
	if err != nil {
		return Moved{}, err
	}
	conn := q.conn
	var moved Moved
	ended := make(chan error, 1)
	conn.spawn(func() {
		var err error
		moved, err = q.rescaleWithGroup(conn.life, partitions, by)
		if err != nil && ctx.Err() != nil && conn.life.Err() == nil {
			conn.logger.Warn("cannot rescale a queue", zap.String("queue", name), zap.Error(err))
		}
		ended <- err
	})
	waiting, stop := conn.within(ctx)
	defer stop()
	select {
	case err := <-ended:
		return moved, err
	case <-waiting.Done():
		return Moved{}, errs.Newf(errs.ErrUnavailable, "the rescale of queue %s has not ended; "+
			"nothing is lost, so run it again", name)
	}
}

// rescaleWithGroup first ends any move that the queue's lock group is in, as no job runs without that.
func (q *queue) rescaleWithGroup(ctx context.Context, partitions int, by string) (Moved, error) {
	conn := q.conn
	if err := conn.readControls(ctx); err != nil {
		return Moved{}, err
	}
	if phase := conn.layoutOf(lockGroupPrefix + q.LockGroup).Phase; phase != settled && phase != transferred {
		group, err := conn.queue(ctx, lockGroupPrefix+q.LockGroup)
		if err == nil {
			_, err = conn.rescale(ctx, group.Name, group.address.Partitions, by)
		}
		if err != nil {
			return Moved{}, err
		}
	}
	return conn.rescale(ctx, q.Name, partitions, by)
}

func (conn *connection) rescale(ctx context.Context, name string, partitions int, by string) (Moved, error) {
	moved := Moved{Queue: name, Partitions: partitions}
	m, err := conn.newMover(ctx, name, by)
	if err != nil {
		return moved, err
	}
	defer m.close()
	for err == nil {
		var q *queue
		if q, err = conn.queue(ctx, name); err != nil {
			break
		}
		switch phase := m.layout.Phase; {
		case phase == settled && q.address.Partitions == partitions:
			return moved, m.deleteEarlier(ctx, m.layout.Generation, m.layout.Other)
		case phase == reserved || phase == filling:
			err = m.dropIncoming(ctx)
		case q.unlisted:
			err = q.checkMovable(ctx)
		case phase == settled || phase == leaving:
			err = m.beginRescale(ctx, q, partitions)
		case phase == stopping:
			err = m.switchStreams(ctx)
		case phase == copying:
			moved.Jobs, err = m.finishRescale(ctx)
		default:
			err = m.layout.refusal(name)
		}
	}
	return moved, err
}

// beginRescale makes the new topics, and only then stops the queue, so that a refusal leaves it running.
func (m *mover) beginRescale(ctx context.Context, q *queue, partitions int) error {
	if err := q.checkMovable(ctx); err != nil {
		return err
	}
	next, err := m.unusedGeneration(ctx)
	if err == nil {
		err = m.conn.createTopics(ctx, m.name, next, partitions)
	}
	if err != nil {
		return err
	}
	return m.advance(ctx, layout{Generation: m.layout.Generation, Phase: stopping, Other: next}, &txlog.Txn{})
}

// switchStreams sends new jobs to the new stream. The old one is sealed first, so that all of its jobs are earlier.
func (m *mover) switchStreams(ctx context.Context) error {
	if err := m.awaitHeard(ctx); err != nil {
		return err
	}
	old, err := m.at(ctx, m.layout.Generation)
	if err == nil {
		err = old.awaitRunning(ctx)
	}
	if err == nil {
		err = old.seal(ctx)
	}
	if err != nil {
		return err
	}
	return m.advance(ctx, layout{Generation: m.layout.Other, Phase: copying, Other: m.layout.Generation}, &txlog.Txn{})
}

// finishRescale copies the jobs to the new table, and lets the queue run.
func (m *mover) finishRescale(ctx context.Context) (jobs int64, _ error) {
	conn := m.conn
	from, err := m.at(ctx, m.layout.Other)
	if err != nil {
		return 0, err
	}
	to, err := m.at(ctx, m.layout.Generation)
	if err != nil {
		return 0, err
	}
	conn.logger.Info("copying jobs", zap.String("queue", m.name), zap.Int("partitions", len(to.runners)))
	err = m.withOwners(ctx, from, func(sources []txlog.Owner) error {
		return m.withOwners(ctx, to, func(targets []txlog.Owner) (err error) {
			same := func(large machine.Large) (machine.Large, error) { return large, nil }
			jobs, err = copyQueue(ctx, from, sources, to, targets, machine.Export{CarryLarge: same})
			return err
		})
	})
	if err != nil {
		return 0, err
	}
	var txn txlog.Txn
	if definition, created := conn.controls()[definedPrefix+m.name]; created {
		matched, err := matchPartitions(to, definition, len(to.runners))
		if err != nil {
			return 0, err
		}
		conn.putControls(&txn, matched, definedPrefix+m.name)
	}
	count := func(q *queue) json.RawMessage { return json.RawMessage(strconv.Itoa(len(q.runners))) }
	m.noteChange(&txn, Change{Action: "rescale", Settings: []SettingChange{{"partitions", count(from), count(to)}}})
	if err := m.advance(ctx, layout{Generation: m.layout.Generation, Other: m.layout.Other}, &txn); err != nil {
		return 0, err
	}
	return jobs, m.awaitHeard(ctx)
}

// noteChange adds an entry to the queue's history.
func (m *mover) noteChange(txn *txlog.Txn, c Change) {
	c.At, c.By, c.Queue = m.conn.now().UTC(), m.by, m.name
	txn.Insert(m.conn.controlTable(), append(changesPrefix(m.name), machine.NewID()...), changeFormat.Marshal(c))
}
