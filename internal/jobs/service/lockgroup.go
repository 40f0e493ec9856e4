package service

import (
	"context"
	"errors"
	"strings"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// A lock group runs as a virtual queue with no jobs, under a name that no user's queue can have.
const lockGroupPrefix = "lock."

func isLockGroup(name string) bool { return strings.HasPrefix(name, lockGroupPrefix) }

func lockGroupSettings(name string) *profiles.Queue {
	q := profiles.NewQueue(name)
	q.Virtual = true
	return q
}

// usersQueue returns a queue by a name that a user gave.
func (conn *connection) usersQueue(ctx context.Context, name string) (*queue, error) {
	if isLockGroup(name) {
		return nil, errs.Newf(errs.ErrNotFound, "there is no queue %q", name)
	}
	return conn.queue(ctx, name)
}

func (conn *connection) eachUsersQueue(visit func(*queue)) {
	conn.eachQueue(func(q *queue) {
		if !isLockGroup(q.Name) {
			visit(q)
		}
	})
}

// prepareToAdd opens the queue's lock group for jobs that are about to be added. It fails if either has been
// transferred.
func (q *queue) prepareToAdd(ctx context.Context) error {
	if q.layout.departed() {
		return q.layout.refusal(q.Name)
	}
	if q.LockGroup == "" {
		return nil
	}
	group, err := q.conn.queue(ctx, lockGroupPrefix+q.LockGroup)
	if err != nil {
		return err
	}
	q.lockGroup.Store(group)
	return group.prepareToAdd(ctx)
}

// reservation returns what asks the queue's lock group for a new job's key, if the job needs that.
func (q *queue) reservation(j *machine.Job) (turn machine.Turn, needed bool) {
	return machine.Reservation(q.LockGroup, q.Name, j, j.EnqueuedAt)
}

// reserveKey sends the reservation of a job that was committed without it.
func (q *queue) reserveKey(ctx context.Context, j *machine.Job) error {
	turn, needed := q.reservation(j)
	if !needed {
		return nil
	}
	if err := q.prepareToAdd(ctx); err != nil {
		return err
	}
	group := q.lockGroup.Load()
	message := group.message(group.address.Of(j), &machine.Command{Turns: []machine.Turn{turn}})
	return q.conn.send(ctx, &txlog.Txn{Messages: []txlog.Message{message}})
}

// sendTurns adds a round's turns to its commit.
func (q *queue) sendTurns(ctx context.Context, txn *txlog.Txn, effects machine.Effects) error {
	if len(effects.Turns) == 0 {
		return nil
	}
	ctx, stop := q.conn.within(context.WithoutCancel(ctx)) // the last round has turns too
	defer stop()
	type recipient struct {
		stream    string
		partition int
	}
	addresses := map[string]machine.Address{}
	turns := map[recipient][]machine.Turn{}
	for _, turn := range effects.Turns {
		name := lockGroupPrefix + turn.Group
		if turn.IsForQueue() {
			name = turn.Queue
		}
		to, known := addresses[name]
		if !known {
			var err error
			if to, err = q.conn.addressOf(ctx, name); err != nil {
				return err
			}
			addresses[name] = to
		}
		if to.Partitions == 0 && !turn.IsForQueue() { // the group has been transferred
			continue
		}
		if to.Partitions == 0 { // the queue is gone, so the group answers for it
			to, turn = q.address, turn.Declined()
		}
		r := recipient{to.Stream, to.Of(&machine.Job{Key: turn.Key})}
		turns[r] = append(turns[r], turn)
	}
	for r, some := range turns {
		txn.Send(r.stream, r.partition, (&machine.Command{Turns: some}).Marshal())
	}
	return nil
}

// addressOf returns where a queue or a lock group takes commands, which is zero for a queue that is gone.
// It is for a partition, which must not wait for a queue to be opened anew, as that may wait for the partition.
func (conn *connection) addressOf(ctx context.Context, name string) (machine.Address, error) {
	if q := conn.cachedQueue(name); q != nil && q.layout.Phase == settled && !conn.controls().has(deletingPrefix+name) {
		return q.address, nil
	}
	address, m, err := conn.addressNow(ctx, name)
	if l := m.layoutOf(name); err == nil && address.Partitions == 0 && isLockGroup(name) && l.Phase == settled {
		address.Partitions = lockGroupSettings(name).Partitions
		err = conn.createTopics(ctx, name, l.Generation, address.Partitions)
	}
	if err != nil {
		return address, errors.Join(txlog.ErrLost, err) // the partition starts again from its last commit
	}
	return address, nil
}

// forgetTurns has every lock group forget what the queue holds, wants and claims. It is for a queue
// whose partitions have stopped for good, with no job running.
func (q *queue) forgetTurns(ctx context.Context) error {
	deployed, err := q.conn.partitionCounts(ctx)
	if err != nil {
		return err
	}
	var txn txlog.Txn
	for name := range deployed {
		if !isLockGroup(name) {
			continue
		}
		group, err := q.conn.queue(ctx, name)
		if err != nil {
			return err
		}
		if group.layout.departed() {
			continue
		}
		forget := machine.Turn{Kind: machine.Forget, Group: strings.TrimPrefix(name, lockGroupPrefix), Queue: q.Name}
		command := &machine.Command{Turns: []machine.Turn{forget}}
		for partition := range group.address.Partitions {
			txn.Messages = append(txn.Messages, group.message(partition, command))
		}
	}
	if len(txn.Messages) == 0 {
		return nil
	}
	return q.conn.send(ctx, &txn)
}
