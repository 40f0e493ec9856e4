package service

import (
	"context"
	"slices"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/txlog"
)

// scheduleNames lists the schedules that make the queue's jobs on the source.
func (l *leg) scheduleNames() (names []string) {
	m := l.from.controls()
	for _, s := range l.from.config.Schedules {
		if s.Queue == l.source.name {
			names = append(names, s.Name)
		}
	}
	for _, name := range m.namesUnder(schedulePrefix) {
		if stored, found := l.from.storedSchedule(name, m); found && stored.Queue == l.source.name {
			names = append(names, name)
		}
	}
	return names
}

// checkSchedules refuses a schedule whose name another queue's has on the target.
func (l *leg) checkSchedules() error {
	for _, name := range l.scheduleNames() {
		if stored, found := l.to.storedSchedule(name, l.to.controls()); found && stored.Queue != l.source.name {
			return errs.Newf(errs.ErrConflict, "on %s, queue %s has a schedule %s too, so nothing was transferred; "+
				"give one of them another name", l.to.place, stored.Queue, name)
		}
	}
	return nil
}

// controlKeys lists the controls that belong to the queue, and that the source has.
func (l *leg) controlKeys() (keys []string) {
	for _, prefix := range []string{definedPrefix, overriddenPrefix, pausedPrefix, disabledPrefix, heldPrefix} {
		keys = append(keys, prefix+l.source.name)
	}
	for _, name := range l.scheduleNames() {
		keys = append(keys, schedulePrefix+name, schedulePausedPrefix+name, scheduleResumedPrefix+name)
	}
	m := l.from.controls()
	return slices.DeleteFunc(keys, func(key string) bool { return !m.has(key) })
}

// copyControls adds to a commit on the target the queue's controls, and its history. A pause or a hold that the
// target has of its own stays.
func (l *leg) copyControls(ctx context.Context, txn *txlog.Txn) error {
	name := l.source.name
	if err := l.from.readControls(ctx); err != nil {
		return err
	}
	m := l.from.controls()
	// The hold of all queues must not stop those that the target has had before.
	if m.has(heldKey) && l.all {
		l.to.putControls(txn, m.find(heldKey), heldKey)
	} else if m.has(heldKey) && !m.has(heldPrefix+name) && !isLockGroup(name) {
		l.to.putControls(txn, m.find(heldKey), heldPrefix+name)
	}
	for _, key := range l.controlKeys() {
		control := m.find(key)
		if key == definedPrefix+name {
			var err error
			if control, err = l.definitionOnTarget(ctx, *control); err != nil {
				return err
			}
		}
		l.to.putControls(txn, control, key)
	}
	histories := []string{name}
	if l.all && l == l.legs[len(l.legs)-1] {
		histories = append(histories, "") // of all queues together
	}
	return l.from.withControlView(ctx, func(view txlog.View) error {
		for _, queue := range histories {
			err := view.Scan(changesPrefix(queue), func(key, value []byte) error {
				txn.Insert(l.to.controlTable(), slices.Clone(key), slices.Clone(value))
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *leg) definitionOnTarget(ctx context.Context, definition Control) (*Control, error) {
	source, err := l.from.queue(ctx, l.source.name)
	if err != nil {
		return nil, err
	}
	target, err := l.to.queue(ctx, l.source.name)
	if err != nil {
		return nil, err
	}
	return matchPartitions(source, definition, target.address.Partitions)
}
