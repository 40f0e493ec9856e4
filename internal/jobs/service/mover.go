package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// This file has the steps that a rescale and a transfer share. docs/design/queue-moves.md argues them.

// Moved is a queue that has been rescaled or transferred.
type Moved struct {
	Queue      string `json:"queue"`
	Partitions int    `json:"partitions"`
	Jobs       int64  `json:"jobs" jsonschema:"that this call has copied, finished ones too"`
}

// mover holds the right to change one queue's layout on one log. A later mover fences it.
type mover struct {
	conn   *connection
	name   string
	by     string
	lock   txlog.Owner
	layout layout
}

// movers has a moverKey for each mover of this process, as a log lets a process own a partition only once.
var movers sync.Map

type moverKey struct {
	conn  *connection
	queue string
}

// newMover takes over from any earlier mover of a queue, and reads how far that has come. The caller must close it.
func (conn *connection) newMover(ctx context.Context, name, by string) (_ *mover, err error) {
	if !conn.canOwn {
		return nil, errs.Newf(errs.ErrInvalid, "a process with no data folder cannot move a queue")
	}
	if _, taken := movers.LoadOrStore(moverKey{conn, name}, true); taken {
		return nil, errs.Newf(errs.ErrConflict, "queue %s is being moved by this process already; wait for that", name)
	}
	m := &mover{conn: conn, name: name, by: by}
	lock := txlog.Topic{Name: conn.topic(name, moveSuffix, 0), Table: true}
	if err = conn.log.Create(ctx, 1, lock); err == nil {
		m.lock, err = conn.log.Own(ctx, lock.Name, 0)
	}
	if err != nil {
		movers.Delete(moverKey{conn, name})
		return nil, err
	}
	if err := conn.readControls(ctx); err != nil {
		m.close()
		return nil, err
	}
	m.layout = conn.layoutOf(name)
	return m, nil
}

func (m *mover) close() {
	m.lock.Close()
	movers.Delete(moverKey{m.conn, m.name})
}

// fenced explains the failure of the lock. It hides ErrLost, as trying again would only fence the successor.
func (m *mover) fenced(err error) error {
	if errors.Is(err, txlog.ErrReplaced) {
		return errs.Newf(errs.ErrConflict, "another command has taken over the move of queue %s", m.name)
	}
	if errors.Is(err, txlog.ErrLost) {
		return errs.Newf(errs.ErrUnavailable, "queue %s: %s", m.name, err.Error())
	}
	return err
}

// checkLock fails if a later mover has taken over.
func (m *mover) checkLock(ctx context.Context) error { return m.fenced(m.lock.Check(ctx)) }

// enter commits the layout with another phase.
func (m *mover) enter(ctx context.Context, next phase) error {
	l := m.layout
	l.Phase = next
	return m.advance(ctx, l, &txlog.Txn{})
}

// advance commits a layout, and with it any other controls in txn. It returns once this node reads it back,
// so that any node which reads afresh does too.
func (m *mover) advance(ctx context.Context, l layout, txn *txlog.Txn) error {
	conn := m.conn
	text, _ := json.Marshal(l) // of plain fields
	conn.putControls(txn, conn.newControl(m.by, string(text)), layoutPrefix+m.name)
	if err := m.lock.Commit(ctx, txn); err != nil {
		return m.fenced(err)
	}
	m.layout = l
	for {
		if err := conn.readControls(ctx); err != nil || conn.layoutOf(m.name) == l {
			return err
		}
		if err := m.checkLock(ctx); err != nil {
			return err
		}
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// awaitHeard returns when all nodes that are in touch with the log have had time to see the layout.
func (m *mover) awaitHeard(ctx context.Context) error {
	return retry.Sleep(ctx, 2*m.conn.coordinator.PollInterval())
}

// at returns the queue as it is in one generation, to be read and written by the mover alone. Once it has
// returned, this process runs none of the queue's jobs or partitions.
func (m *mover) at(ctx context.Context, generation int) (*queue, error) {
	conn := m.conn
	now, err := conn.queue(ctx, m.name)
	if err != nil {
		return nil, err
	}
	if now.previous != nil {
		now.previous.retire()
	}
	counts, err := conn.topicsOf(ctx, m.name)
	if err != nil {
		return nil, err
	}
	q := &queue{Queue: now.Queue, conn: conn, address: now.address, table: conn.topic(m.name, stateSuffix, generation)}
	q.address.Stream = conn.topic(m.name, commandsSuffix, generation)
	q.address.Partitions = counts[queueTopic{m.name, stateSuffix, generation}]
	if q.address.Partitions == 0 || q.address.Partitions != counts[queueTopic{m.name, commandsSuffix, generation}] {
		return nil, fmt.Errorf("the topics %s and %s are missing, or differ in their partitions",
			q.table, q.address.Stream)
	}
	q.startActivity()
	return q, nil
}

// unusedGeneration returns one that no earlier attempt has made topics for.
func (m *mover) unusedGeneration(ctx context.Context) (int, error) {
	counts, err := m.conn.topicsOf(ctx, m.name)
	latest := m.layout.Generation
	for t := range counts {
		latest = max(latest, t.generation)
	}
	return latest + 1, err
}

// deleteEarlier deletes the generations before the present one. It leaves the stream of one, empty and sealed, so
// that a sender who still has that address is told at once.
func (m *mover) deleteEarlier(ctx context.Context, present, sealed int) error {
	return m.conn.deleteTopicsWhere(ctx, m.name, func(t queueTopic) bool {
		return t.generation < present && (t.generation != sealed || t.suffix != commandsSuffix)
	})
}

func (conn *connection) sealer() (txlog.Sealer, error) {
	sealer, ok := conn.log.(txlog.Sealer)
	if !ok {
		return nil, errors.New("this log cannot seal a stream, so its queues cannot be moved")
	}
	return sealer, nil
}

// checkMovable refuses a queue that a move would get stuck on.
func (q *queue) checkMovable(ctx context.Context) error {
	if q.unlisted {
		return errs.Newf(errs.ErrConflict, "queue %s is in no queue file here; use the file that has it", q.Name)
	}
	if q.conn.controls().has(deletingPrefix + q.Name) {
		return errs.Newf(errs.ErrConflict, "queue %s is being deleted; drop it again, or enable it", q.Name)
	}
	sealer, err := q.conn.sealer()
	if err != nil {
		return err
	}
	return sealer.CheckSeal(ctx, q.address.Stream)
}

// seal closes the queue's stream for good.
func (q *queue) seal(ctx context.Context) error {
	sealer, err := q.conn.sealer()
	if err != nil {
		return err
	}
	return sealer.Seal(ctx, q.address.Stream)
}

// awaitRunning takes in the results of the jobs that other processes run, until none is left or their workers
// must have given them up. What then still counts as running keeps its lease.
func (q *queue) awaitRunning(ctx context.Context) error {
	if q.Virtual || !q.conn.coordinator.Shared() {
		return nil
	}
	deadline := time.Now().Add(q.StopGrace + 3*abandonAfter)
	note := sync.OnceFunc(func() {
		q.conn.logger.Info("waiting for running jobs",
			zap.String("queue", q.Name), zap.Duration("stop_grace", q.StopGrace))
	})
	return q.eachPartition(func(partition int) error {
		return txlog.Persist(ctx, q.conn.logger, func() error {
			owner, err := q.conn.log.Own(ctx, q.table, partition)
			if err != nil {
				return err
			}
			defer owner.Close()
			return q.drain(ctx, owner, partition, func(running int64) bool {
				if running == 0 || time.Now().After(deadline) {
					return true
				}
				note()
				return retry.Sleep(ctx, 50*time.Millisecond) != nil
			})
		})
	})
}

// drain applies the commands in a partition's stream, and starts no job. Whenever there is none, it asks
// whether that is enough.
func (q *queue) drain(ctx context.Context, owner txlog.Owner, partition int, enough func(running int64) bool) error {
	p, err := q.openRunner(ctx, owner, partition)
	if err != nil {
		return txlog.Confirm(ctx, owner, err)
	}
	defer q.closeLogs(p.logs) // which deliver nothing, as their calls are not served
	for ctx.Err() == nil {
		p.table.Begin(q.round(partition, false))
		calls, more, err := p.takeCommands(ctx, false)
		if err != nil {
			return txlog.Confirm(ctx, owner, err)
		}
		more = p.table.KeepTurns() || more
		effects, err := p.commit(ctx)
		if err != nil {
			return txlog.Confirm(ctx, owner, err)
		}
		q.conn.discard(effects.Unneeded)
		p.answer(calls)
		if !more && enough(p.table.Count().Running) {
			break
		}
	}
	return ctx.Err()
}

// withOwners calls use with all of the queue's partitions, and again if a node that has yet to hear of the move
// takes one. A mover that has been replaced never gets that far, as the queue may be running again.
func (m *mover) withOwners(ctx context.Context, q *queue, use func([]txlog.Owner) error) error {
	return txlog.Persist(ctx, m.conn.logger, func() error {
		owners := make([]txlog.Owner, len(q.runners))
		var taking errgroup.Group
		for partition := range owners {
			taking.Go(func() error {
				owner, err := m.conn.log.Own(ctx, q.table, partition)
				if err == nil {
					owners[partition] = owner
				}
				return err
			})
		}
		err := taking.Wait()
		defer func() {
			for _, owner := range slices.DeleteFunc(owners, func(o txlog.Owner) bool { return o == nil }) {
				owner.Close()
			}
		}()
		if err == nil {
			err = m.checkLock(ctx)
		}
		if err != nil {
			return err
		}
		return use(owners)
	})
}

// matchPartitions returns the definition of a created queue with any count in it put right, or else
// every later change to its settings would be refused.
func matchPartitions(q *queue, definition Control, partitions int) (*Control, error) {
	var err error
	if q.PartitionsNamed {
		definition.Text, err = profiles.ChangeQueue(q.Name, definition.Text,
			fmt.Sprintf(`{"partitions": %d}`, partitions))
	}
	return &definition, err
}
