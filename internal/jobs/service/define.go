package service

import (
	"cmp"
	"context"

	"github.com/dustin/go-humanize/english"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

const maxSettingsBytes = 16_000

// Create creates a queue from settings in JSON or YAML. It refuses a name that is in use.
func (s *Service) Create(ctx context.Context, name, settings, by string) error {
	return s.define(ctx, Change{By: by, Action: "create", Queue: name}, func(_ string, existing bool) (string, error) {
		if s.config.Queues[name] != nil {
			return "", errs.Newf(errs.ErrConflict, "queue %s is in the queue file; change it there, "+
				"or with `weir queue change` or PATCH", name)
		}
		if existing {
			return "", errs.Newf(errs.ErrConflict, "there is already a queue %s; choose another name, "+
				"or change its settings with `weir queue change` or PATCH", name)
		}
		return settings, nil
	})
}

// Change changes some settings of a queue. The rest stay as they are. For a queue in a file, they override the file's.
func (s *Service) Change(ctx context.Context, name, changes, by string) error {
	if _, err := s.queue(ctx, name); err != nil {
		return err
	}
	return s.define(ctx, Change{By: by, Action: "change", Queue: name}, func(before string, _ bool) (string, error) {
		settings, err := profiles.ChangeQueue(name, before, changes)
		if err != nil {
			return "", errs.Mark(err, errs.ErrInvalid)
		}
		return settings, nil
	})
}

// define stores the settings that decide returns. A queue exists once it has settings or topics.
func (s *Service) define(
	ctx context.Context, change Change, decide func(before string, existing bool) (string, error),
) error {
	conn, err := s.connected(ctx)
	if err != nil {
		return err
	}
	conn.defining.Lock()
	defer conn.defining.Unlock()
	deployed, err := conn.partitionCounts(ctx)
	if err != nil {
		return err
	}
	name := change.Queue
	key := s.definitionKey(name)
	before, wasDefined := conn.controls()[key]
	settings, err := decide(before.Text, wasDefined || deployed[name] > 0)
	if err == nil {
		err = s.checkSettings(name, settings, deployed[name])
	}
	if err != nil {
		return err
	}
	change.Settings = differences(before.Text, settings)
	if len(change.Settings) == 0 {
		return nil
	}
	if err := conn.changeDefinition(ctx, key, settings, change); err != nil {
		return err
	}
	_, err = conn.queue(ctx, name)
	return err
}

// changeDefinition stores the text of a control, and fails if another node has stored its own in the same moment.
func (conn *connection) changeDefinition(ctx context.Context, key, text string, changes ...Change) error {
	before, change := conn.controls()[key], changes[0]
	var txn txlog.Txn
	control := conn.newControl(change.By, text)
	if key == definedPrefix+change.Queue && !before.At.IsZero() { // these tell it from a queue that was made anew
		control.By, control.At = before.By, before.At
	}
	conn.putControls(&txn, control, key)
	if err := conn.commitChange(ctx, &txn, changes...); err != nil {
		return err
	}
	if after := conn.controls()[key]; after.Text != text && after != before {
		return errs.Newf(errs.ErrConflict, "someone gave %s other settings at the same moment; "+
			"look at those before you change them", cmp.Or(change.Schedule, change.Queue))
	}
	return nil
}

// checkSettings refuses settings that are invalid, or that would change a queue's partition count,
// which is 0 if it has no topics yet.
func (s *Service) checkSettings(name, settings string, partitions int) error {
	if len(settings) > maxSettingsBytes {
		return errs.Newf(errs.ErrTooLarge, "a queue's settings can have %d bytes", maxSettingsBytes)
	}
	if s.config.Queues[name] != nil {
		if _, err := s.config.Override(name, settings); err != nil {
			return errs.Mark(err, errs.ErrInvalid)
		}
		return nil
	}
	wanted, err := s.config.Define(name, settings)
	if err != nil {
		return errs.Mark(err, errs.ErrInvalid)
	}
	if partitions > 0 && wanted.PartitionsNamed && partitions != wanted.Partitions {
		return errs.Newf(errs.ErrConflict, "queue %s has %s; for another count, use `weir queue rescale`",
			name, english.Plural(partitions, "partition", ""))
	}
	return nil
}
