package service

import (
	"cmp"
	"context"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// This file has a transfer's steps on the log that a queue goes to.

// checkTarget refuses a target where the queue has jobs, or is in another move.
func (l *leg) checkTarget(ctx context.Context) error {
	name, target := l.target.name, l.target.layout
	if target.Phase == transferred || (target.incoming() && target.Peer == l.from.owner) {
		return nil
	}
	if target.Phase != settled {
		return errs.Newf(errs.ErrConflict, "on %s, %s", l.to.place, target.refusal(name).Error())
	}
	deployed, err := l.to.partitionCounts(ctx)
	if err != nil || deployed[name] == 0 {
		return err
	}
	q, err := l.to.queue(ctx, name)
	if err != nil {
		return err
	}
	answers, err := q.askAll(ctx, machine.Command{})
	for _, a := range answers {
		if a.Counts != (machine.Counts{Succeeded: a.Counts.Succeeded, Failed: a.Counts.Failed}) {
			return l.occupied()
		}
	}
	return err
}

func (l *leg) occupied() error {
	return errs.Newf(errs.ErrConflict, "queue %s has jobs on %s already, if only finished ones, so nothing was "+
		"transferred; there, move them to another queue, or use `weir queue purge` and `clear-log`",
		l.source.name, l.to.place)
}

// reserve stops the target's partitions, and makes sure that they are empty. Its stream stays open,
// and the jobs in that come after those that are transferred.
func (l *leg) reserve(ctx context.Context) error {
	m := l.target
	if m.layout.Phase == filling || m.layout.Phase == arriving {
		return nil // it has only an earlier copy
	}
	source, err := l.from.queue(ctx, m.name)
	if err != nil {
		return err
	}
	mark := layout{Generation: m.layout.Generation, Phase: reserved, Peer: l.from.owner, Place: l.from.place}
	if err := m.advance(ctx, mark, &txlog.Txn{}); err != nil {
		return err
	}
	counts, err := l.to.topicsOf(ctx, m.name)
	if err != nil {
		return err
	}
	partitions := cmp.Or(counts[queueTopic{m.name, stateSuffix, mark.Generation}], source.address.Partitions)
	if err := l.to.createTopics(ctx, m.name, mark.Generation, partitions); err != nil {
		return err
	}
	q, err := m.at(ctx, mark.Generation)
	if err != nil {
		return err
	}
	return m.withOwners(ctx, q, func(owners []txlog.Owner) error {
		for _, owner := range owners {
			if err := l.checkEmpty(owner); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkEmpty fails if one of the target's partitions has anything that must not be overwritten.
func (l *leg) checkEmpty(partition txlog.Owner) error {
	if empty, err := machine.IsEmpty(partition); err != nil || !empty {
		return cmp.Or(err, l.occupied())
	}
	waiting, err := joblog.HasLines(partition)
	if waiting {
		return errs.Newf(errs.ErrConflict, "queue %s has log lines on %s that are not delivered, so nothing was "+
			"transferred; there, `weir queue status` says why", l.source.name, l.to.place)
	}
	return err
}

// release undoes reserve, for a queue that has not begun to leave its source.
func (l *leg) release(ctx context.Context) error {
	switch {
	case !l.target.layout.incoming():
		return nil
	case l.targetWas.Phase == transferred:
		return l.target.advance(ctx, l.targetWas, &txlog.Txn{})
	}
	return l.target.dropIncoming(ctx)
}

// dropIncoming calls off a transfer on its target, and lets the queue run there without the source's jobs.
// The source must not have handed it over.
func (m *mover) dropIncoming(ctx context.Context) error {
	if m.layout.Phase != reserved {
		q, err := m.at(ctx, m.layout.Generation)
		if err != nil {
			return err
		}
		if err := m.withOwners(ctx, q, func(owners []txlog.Owner) error { return wipe(ctx, q, owners) }); err != nil {
			return err
		}
	}
	return m.advance(ctx, m.layout.atRest(), &txlog.Txn{})
}

// promise has the target give up its right to call the transfer off, so that the source can hand the queue over.
func (l *leg) promise(ctx context.Context) error { return l.target.enter(ctx, arriving) }

// arrive gives the target the queue's controls, and lets it run.
func (l *leg) arrive(ctx context.Context) error {
	m := l.target
	if m.layout.Phase != arriving || m.layout.Peer != l.from.owner {
		return nil // an earlier run has done so
	}
	var txn txlog.Txn
	if err := l.copyControls(ctx, &txn); err != nil {
		return err
	}
	m.noteChange(&txn, Change{Action: "transfer", Reason: "from " + l.from.place})
	return m.advance(ctx, m.layout.atRest(), &txn)
}
