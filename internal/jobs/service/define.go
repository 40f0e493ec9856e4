package service

import (
	"context"

	"example.com/weir/internal/base/errs"
	"example.com/weir/profiles"
)

const maxSettingsBytes = 16_000

// Create creates a queue from settings in JSON or YAML. It refuses a name that is in use.
func (s *Service) Create(ctx context.Context, name, settings, by string) error {
	return s.define(ctx, name, by, func(_ *connection, existing bool) (string, error) {
		if existing {
			return "", errs.Newf(errs.ErrConflict, "there is already a queue %s; choose another name, "+
				"or change its settings with `weir queue change` or PATCH", name)
		}
		return settings, nil
	})
}

// Change changes some settings of a queue that is in no file. The rest stay as they are.
func (s *Service) Change(ctx context.Context, name, changes, by string) error {
	return s.define(ctx, name, by, func(conn *connection, _ bool) (string, error) {
		q, err := conn.queue(ctx, name)
		if err != nil {
			return "", err
		}
		settings, err := profiles.MergeSettings(name, q.definition.Text, changes)
		if err != nil {
			return "", errs.Mark(err, errs.ErrInvalid)
		}
		return settings, nil
	})
}

// define stores the settings that decide returns. A queue exists once it has settings or topics.
func (s *Service) define(
	ctx context.Context, name, by string, decide func(conn *connection, existing bool) (string, error),
) error {
	conn, err := s.connected(ctx)
	if err != nil {
		return err
	}
	if s.config.Queues[name] != nil {
		return errs.Newf(errs.ErrConflict, "queue %s is in the queue file; change it there", name)
	}
	conn.defining.Lock()
	defer conn.defining.Unlock()
	deployed, err := conn.partitionCounts(ctx)
	if err == nil {
		err = conn.readControls(ctx)
	}
	if err != nil {
		return err
	}
	before, wasDefined := conn.controls()[definedPrefix+name]
	settings, err := decide(conn, wasDefined || deployed[name] > 0)
	if err == nil {
		err = s.checkSettings(name, settings, deployed[name])
	}
	if err == nil {
		err = conn.setControls(ctx, conn.newControl(by, settings), definedPrefix+name)
	}
	if err != nil {
		return err
	}
	if after := conn.controls()[definedPrefix+name]; after.Text != settings && after != before {
		return errs.Newf(errs.ErrConflict, "%s gave queue %s other settings at the same moment; "+
			"look at those before you change them", after.By, name)
	}
	_, err = conn.queue(ctx, name)
	return err
}

// checkSettings refuses settings that are invalid, or that would change a queue's partition count,
// which is 0 if it has no topics yet.
func (s *Service) checkSettings(name, settings string, partitions int) error {
	if len(settings) > maxSettingsBytes {
		return errs.Newf(errs.ErrTooLarge, "a queue's settings can have %d bytes", maxSettingsBytes)
	}
	wanted, err := s.config.Define(name, settings)
	if err != nil {
		return errs.Mark(err, errs.ErrInvalid)
	}
	if partitions > 0 && wanted.PartitionsNamed && partitions != wanted.Partitions {
		return errs.Newf(errs.ErrConflict, "queue %s keeps the partitions that it began with; give it partitions: %d",
			name, partitions)
	}
	return nil
}
