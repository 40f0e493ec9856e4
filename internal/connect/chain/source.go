package chain

import (
	"context"
	"errors"
	"io/fs"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
)

// Check returns why a workflow cannot read rows of some shape from a feeder, or nil.
type Check func(feeder string, shape Shape) error

// Source is the reading end of an inter-workflow topic. Each whole batch of a feeder is one unit.
type Source struct {
	config  source.Config
	topic   string // its name in the log
	check   Check
	spool   *spool            // nil until it is first used
	batches map[string]*batch // of the last List, by name
}

var _ source.InLog = (*Source)(nil)

// NewSource returns the source for a topic of the log.
func NewSource(config source.Config, topic string, check Check) *Source {
	return &Source{config: config, topic: topic, check: check}
}

// Traits says that two batches with the same rows both count.
func (s *Source) Traits() source.Traits { return source.Traits{Unique: true, Replaces: versions} }

// List moves what has come to the spool, and returns the batches that are whole there.
// It holds back those that follow an unfinished one of the same feeder.
func (s *Source) List(ctx context.Context, cursor source.Cursor) (listing source.Listing, _ error) {
	batches, err := s.receive(ctx)
	if err != nil {
		return listing, err
	}
	if isFirst := s.batches == nil; isFirst && len(batches) == 0 && cursor.IsNew() {
		s.config.Logger.Info("no feeder has sent rows yet; " +
			"feeders must have this workflow's --data, or its --brokers and --topic-prefix")
	}
	s.batches = map[string]*batch{}
	for _, b := range batches {
		s.batches[b.name] = b
	}
	var unfinished *batch
	for _, b := range batches {
		listing.Sensitive = append(listing.Sensitive, b.sensitive()...)
		unit := source.Unit{Name: b.name, Feeder: b.feeder, Stat: source.Stat{Size: b.bytes}}
		collected, found := cursor.Collected(b.name)
		switch {
		case found: // what is left of it is listed until it has gone from the spool
			unit.Stat = collected.Stat
			listing.Units = append(listing.Units, unit)
		case b.isVoid():
		case b.ends[0].Restates > 0 && (!b.whole || !s.hasAllOf(b, cursor)):
		case unfinished != nil && b.hasFeederOf(unfinished):
		case !b.whole:
			unfinished = b
		default:
			if err := s.check(b.feeder, b.ends[0].Shape); err != nil {
				return source.Listing{}, errs.Recast(err, source.ErrRefused)
			}
			listing.Units = append(listing.Units, unit)
		}
	}
	return listing, nil
}

// hasAllOf reports whether the last has come of the batches that a correction sends, so that they make one here too.
func (s *Source) hasAllOf(b *batch, cursor source.Cursor) bool {
	name := b.ends[0].nameOf(b.ends[0].Through)
	_, collected := cursor.Collected(name)
	return collected || (s.batches[name] != nil && s.batches[name].whole)
}

// receive moves what has come to the spool, and returns all the batches in it.
func (s *Source) receive(ctx context.Context) (_ []*batch, err error) {
	if s.spool == nil {
		w := s.config.Workflow
		s.spool, err = openSpool(ctx, s.config.Log, s.topic, w.Collect.Topic.Partitions, w.Name)
		if errors.Is(err, errTaken) {
			return nil, errs.Recast(err, source.ErrRefused)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := s.spool.receive(ctx); err != nil {
		return nil, err
	}
	return s.spool.list()
}

// Resume takes the spool, if List has not.
func (s *Source) Resume(ctx context.Context, cursor source.Cursor, _ []source.Unit) (err error) {
	if s.spool == nil {
		_, err = s.List(ctx, cursor)
	}
	return err
}

// Open returns a batch's rows as JSON Lines.
func (s *Source) Open(_ context.Context, unit source.Unit) (*source.Text, error) {
	b := s.batches[unit.Name]
	if b == nil || !b.whole {
		return nil, fs.ErrNotExist
	}
	return source.JSONLines(s.spool.rows(b)), nil
}

// Release deletes from the spool the batches that are collected or have no rows.
func (s *Source) Release(ctx context.Context, cursor source.Cursor, _ *txlog.Txn) ([]string, error) {
	var done []*batch
	for name, b := range s.batches {
		if _, found := cursor.Collected(name); found || (b.whole && b.isVoid()) {
			done = append(done, b)
		}
	}
	return nil, s.spool.remove(ctx, done)
}

// CheckAllCollected refuses while rows wait, even those of a batch that is not whole.
func (s *Source) CheckAllCollected(ctx context.Context, cursor source.Cursor) error {
	_, err := s.List(ctx, cursor)
	for name, b := range s.batches {
		if _, found := cursor.Collected(name); !found && !b.isVoid() {
			return errs.Newf(source.ErrRefused, "rows from %s are waiting in the topic %s, and would be left behind; "+
				"move the feeders first, then run this workflow embedded once more, and then move it",
				b.feeder, s.config.Workflow.Collect.Topic.Topic)
		}
	}
	return err
}

// Close lets go of the spool.
func (s *Source) Close() {
	if s.spool != nil {
		s.spool.close()
	}
}
