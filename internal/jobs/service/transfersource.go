package service

import (
	"context"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// This file has a transfer's steps on the log that a queue leaves.

// leave has the source refuse new jobs, and its workers stop.
func (l *leg) leave(ctx context.Context) error {
	m := l.source
	mark := layout{Generation: m.layout.Generation, Phase: leaving, Peer: l.to.owner, Place: l.to.place}
	return m.advance(ctx, mark, &txlog.Txn{})
}

func (l *leg) stop(ctx context.Context) error {
	q, err := l.source.at(ctx, l.source.layout.Generation)
	if err == nil {
		err = q.awaitRunning(ctx)
	}
	if err != nil {
		return err
	}
	return q.seal(ctx)
}

// handOver is the point of no return: from here on the target has the queue.
func (l *leg) handOver(ctx context.Context) error { return l.source.enter(ctx, handedOver) }

// cleanUp deletes the source's copy, and leaves word of where the queue is.
func (l *leg) cleanUp(ctx context.Context) error {
	m := l.source
	mark := m.layout
	if err := l.removeLarge(ctx); err != nil {
		return err
	}
	if err := l.leaveOthers(ctx); err != nil {
		return err
	}
	// Should the queue come back, it needs a stream that is not sealed.
	next, err := m.unusedGeneration(ctx)
	if err == nil {
		err = m.checkLock(ctx) // or it may have come back already
	}
	if err == nil {
		err = m.deleteEarlier(ctx, next, mark.Generation)
	}
	if err != nil {
		return err
	}
	var txn txlog.Txn
	l.from.putControls(&txn, nil, l.controlKeys()...)
	m.noteChange(&txn, Change{Action: "transfer", Reason: "to " + l.to.place})
	mark.Phase, mark.Generation = transferred, next
	return m.advance(ctx, mark, &txn)
}

// leaveOthers ends what the queue has on the source besides its topics. It may still hold keys in a lock group that
// it has left, and that stays.
func (l *leg) leaveOthers(ctx context.Context) error {
	if isLockGroup(l.source.name) {
		return nil
	}
	q, err := l.from.queue(ctx, l.source.name)
	if err != nil {
		return err
	}
	if err := q.forgetTurns(ctx); err != nil {
		return err
	}
	return q.deleteLogTables(ctx)
}

// removeLarge removes the source's large messages, as no sweep may ever run there again.
func (l *leg) removeLarge(ctx context.Context) error {
	m := l.source
	counts, err := l.from.topicsOf(ctx, m.name)
	if err != nil || counts[queueTopic{m.name, stateSuffix, m.layout.Generation}] == 0 {
		return err
	}
	q, err := m.at(ctx, m.layout.Generation)
	if err != nil {
		return err
	}
	return m.withOwners(ctx, q, func(owners []txlog.Owner) error {
		return q.eachPartition(func(partition int) error {
			return machine.EachLargeName(owners[partition], func(name string) error {
				return l.from.repository.Remove(ctx, name)
			})
		})
	})
}
