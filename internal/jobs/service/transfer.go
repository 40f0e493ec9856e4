package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/backend"
	"example.com/weir/internal/storage/txlog"
)

// transfer moves queues from one log to another. transfersource.go and transfertarget.go have each side's steps.
type transfer struct {
	from, to side
	all      bool   // of the source's queues
	legs     []*leg // lock groups first
}

// side is one of a transfer's logs.
type side struct {
	*connection
	owner string // its name in the repository, which tells it from any other log
	place string
}

// leg is the transfer of one queue.
type leg struct {
	*transfer
	source, target *mover
	targetWas      layout // when this run began
	jobs           int64
}

// Transfer moves some queues, or with no names all, to the log of another Service that has the same files.
// It goes on with a transfer that was interrupted.
func (s *Service) Transfer(ctx context.Context, to *Service, names []string, by string) (moved []Moved, err error) {
	t := &transfer{all: len(names) == 0}
	if t.from, err = s.side(ctx); err != nil {
		return nil, err
	}
	if t.to, err = to.side(ctx); err != nil {
		return nil, err
	}
	if t.from.owner == t.to.owner {
		return nil, errs.Newf(errs.ErrInvalid, "the queues are on %s already, or that is a copy of where they are",
			t.to.place)
	}
	if names, err = t.choose(ctx, names); err != nil {
		return nil, err
	}
	for _, name := range names {
		l := &leg{transfer: t}
		if l.source, err = t.from.newMover(ctx, name, by); err != nil {
			return nil, err
		}
		defer l.source.close()
		if l.target, err = t.to.newMover(ctx, name, by); err != nil {
			return nil, err
		}
		defer l.target.close()
		l.targetWas = l.target.layout
		t.legs = append(t.legs, l)
	}
	if err := t.run(ctx); err != nil {
		return nil, err
	}
	counts, err := t.to.partitionCounts(ctx)
	for _, l := range t.legs {
		if name := l.source.name; !isLockGroup(name) {
			moved = append(moved, Moved{Queue: name, Partitions: counts[name], Jobs: l.jobs})
		}
	}
	return moved, err
}

func (s *Service) side(ctx context.Context) (side, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return side{}, err
	}
	owner, err := conn.repositoryOwner(ctx)
	return side{conn, owner, backend.Place(s.options)}, err
}

// choose returns the queues to transfer, after their lock groups.
func (t *transfer) choose(ctx context.Context, names []string) ([]string, error) {
	conn := t.from.connection
	deployed, err := conn.partitionCounts(ctx)
	if err != nil {
		return nil, err
	}
	present := slices.AppendSeq(conn.queueNames(conn.controls()), maps.Keys(deployed))
	present = slices.DeleteFunc(present, func(name string) bool {
		l := conn.layoutOf(name)
		return isLockGroup(name) || (l.Phase == transferred && l.Peer != t.to.owner)
	})
	if t.all {
		names = present
	}
	var groups []string
	allGroups := slices.DeleteFunc(slices.Collect(maps.Keys(deployed)), func(n string) bool { return !isLockGroup(n) })
	if t.all {
		groups = allGroups
	}
	for _, name := range names {
		q, err := conn.usersQueue(ctx, name)
		if err != nil {
			return nil, err
		}
		if q.unlisted && !t.all && len(allGroups) > 0 {
			return nil, errs.Newf(errs.ErrInvalid, "queue %s is in no queue file here, so its lock group is not "+
				"known; put it back in the file", name)
		}
		if q.LockGroup == "" {
			continue
		}
		groups = append(groups, lockGroupPrefix+q.LockGroup)
		for _, other := range present {
			settings, err := conn.settings(other, conn.controls())
			stays := !slices.Contains(names, other) && conn.layoutOf(other).Phase != transferred
			if err == nil && stays && settings.LockGroup == q.LockGroup {
				return nil, errs.Newf(errs.ErrInvalid,
					"queues %s and %s share the lock group %s; transfer them together", name, other, q.LockGroup)
			}
		}
	}
	distinct := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	return append(distinct(groups), distinct(names)...), nil
}

type legStep func(*leg, context.Context) error

// each takes a step for the queues whose source is in one of some phases.
func (t *transfer) each(ctx context.Context, step legStep, phases ...phase) error {
	for _, l := range t.legs {
		if !slices.Contains(phases, l.source.layout.Phase) {
			continue
		}
		if err := step(l, ctx); err != nil {
			return err
		}
	}
	return nil
}

// run takes each step for all queues before the next, as those of a lock group send to each other.
func (t *transfer) run(ctx context.Context) error {
	for _, l := range t.legs {
		if err := l.check(ctx); err != nil {
			return err
		}
	}
	if err := t.each(ctx, (*leg).reserve, settled, leaving); err != nil {
		return errors.Join(err, t.each(ctx, (*leg).release, settled))
	}
	if err := t.each(ctx, (*leg).leave, settled); err != nil {
		return err
	}
	if len(t.legs) > 0 {
		if err := t.legs[0].source.awaitHeard(ctx); err != nil {
			return err
		}
	}
	for _, step := range []legStep{(*leg).stop, (*leg).copy, (*leg).promise, (*leg).handOver} {
		if err := t.each(ctx, step, leaving); err != nil {
			return fmt.Errorf("%w; nothing is lost: run the transfer again, "+
				"or call it off with `weir queue rescale` for each queue, on both back ends", err)
		}
	}
	for _, step := range []legStep{(*leg).arrive, (*leg).cleanUp} {
		if err := t.each(ctx, step, handedOver); err != nil {
			return fmt.Errorf("%w; nothing is lost: run the transfer again", err)
		}
	}
	return nil
}

// check refuses a transfer that cannot succeed, before anything is stopped.
func (l *leg) check(ctx context.Context) error {
	// The source's layout was read before the target's lock was taken, and another command may have run since.
	if err := l.source.checkLock(ctx); err != nil {
		return err
	}
	name, source := l.source.name, l.source.layout
	if source.Phase != settled && (!source.departed() || source.Peer != l.to.owner) {
		return errs.Mark(source.refusal(name), errs.ErrConflict)
	}
	if source.Phase == handedOver || source.Phase == transferred {
		return nil
	}
	q, err := l.from.queue(ctx, name)
	if err == nil {
		err = q.checkMovable(ctx)
	}
	if err == nil {
		err = l.checkSchedules()
	}
	if err != nil {
		return err
	}
	return l.checkTarget(ctx)
}

// copy replaces all that the target's table has: what is left of its own past, or of an earlier copy.
func (l *leg) copy(ctx context.Context) error {
	if err := l.target.enter(ctx, filling); err != nil {
		return err
	}
	from, err := l.source.at(ctx, l.source.layout.Generation)
	if err != nil {
		return err
	}
	to, err := l.target.at(ctx, l.target.layout.Generation)
	if err != nil {
		return err
	}
	l.from.logger.Info("copying jobs", zap.String("queue", from.Name), zap.String("to", l.to.place))
	export := machine.Export{
		CarryLarge: func(large machine.Large) (machine.Large, error) {
			return l.from.repository.CopyTo(ctx, l.to.repository, l.to.owner, large)
		},
		Stays: func(queue string) bool {
			return !slices.ContainsFunc(l.legs, func(other *leg) bool { return other.source.name == queue })
		},
	}
	return l.source.withOwners(ctx, from, func(sources []txlog.Owner) error {
		return l.target.withOwners(ctx, to, func(targets []txlog.Owner) (err error) {
			if err := wipe(ctx, to, targets); err != nil {
				return err
			}
			l.jobs, err = copyQueue(ctx, from, sources, to, targets, export)
			return err
		})
	})
}
