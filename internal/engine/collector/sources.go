package collector

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/connect/source/rows"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// newSources returns the workflow's sources, which have yet to connect.
func newSources(config Config) connect.Sources {
	p := config.Plan
	own := files.Own{Files: []string{p.File}, Folders: p.Folders(), Destinations: p.Destinations()}
	for _, r := range p.References {
		if r.Fetch == nil {
			own.Files = append(own.Files, r.Path)
		}
	}
	return connect.NewSources(connect.SourceConfig{
		Config: source.Config{
			Workflow: p.Workflow,
			Log:      config.Log,
			Logger:   config.Logger,
			Scratch:  config.Scratch,
			Watching: config.Watching,
			GiveUp:   config.GiveUp,
		},
		Own:         own,
		PostTables:  upload.Tables{Posts: config.Topics.Posted(), Receipts: config.Topics.Receipts()},
		ChainTopic:  config.Topics.Between,
		CheckFeeder: func(feeder string, shape chain.Shape) error { return checkFeeder(p, feeder, shape) },
		Rows: rows.Config{
			Table: config.Topics.Rows(), Shelf: p.HistoryIn(config.Topics),
			Fields: p.Fields, ReadsAll: p.ReadsAllColumns(), KeyBytes: config.KeyBytes,
		},
	})
}

// cursor shows the catalog to the sources.
type cursor struct{ catalog *catalog.Catalog }

func (c *Collector) cursor() source.Cursor { return cursor{c.catalog} }

func (c cursor) IsNew() bool { return c.catalog.Head.Batch == 0 }

func (c cursor) HasHistory(batch uint64) bool { return c.catalog.Head.HasHistory(batch) }

func (c cursor) InPlace() iter.Seq2[string, source.Stat] { return c.catalog.Known.Stats() }

func (c cursor) Position(name string) (source.Span, bool, error) { return c.catalog.Collected(name) }

func (c cursor) Collected(name string) (source.Collected, bool) {
	known := c.catalog.Known.Named(name)
	if known == nil {
		return source.Collected{}, false
	}
	return source.Collected{
		Content:  known.Content,
		Stat:     known.Stat,
		Partial:  known.ResumeAt > 0,
		Keep:     known.Keep,
		Rejected: c.catalog.Rejected[name] != nil,
		Batch:    known.Batch,
		Latest:   known.Batch == c.catalog.Head.Batch,
	}, true
}

// sourceError puts an error that may be a source's as the collector's callers expect it.
func sourceError(err error) error {
	switch {
	case errors.Is(err, source.ErrNotReleased):
		return fmt.Errorf("%w: %w", ErrAfter, err)
	case errors.Is(err, source.ErrUnavailable):
		return fmt.Errorf("collect.from: %w", err)
	case errors.Is(err, source.ErrRefused):
		return refused(err)
	}
	return err
}

// list returns the units of all sources. It may commit, so call it before the catalog is changed.
func (c *Collector) list(ctx context.Context) (units []source.Unit, _ error) {
	for _, s := range c.reader.sources.All() {
		listing, err := s.List(ctx, c.cursor())
		if err != nil {
			return nil, err
		}
		c.noteSensitive(listing.Sensitive)
		if err := c.commitPositions(ctx, listing.Positions); err != nil {
			return nil, err
		}
		units = append(units, listing.Units...)
	}
	return units, nil
}

// noteSensitive adds columns to those that observers must not see. The next commit stores them.
func (c *Collector) noteSensitive(columns []string) {
	all := slices.Concat(c.catalog.Head.Sensitive, columns)
	slices.Sort(all)
	c.catalog.Head.Sensitive = slices.Compact(all)
}

func (c *Collector) commitPositions(ctx context.Context, positions []source.Position) error {
	if len(positions) == 0 {
		return nil
	}
	var txn txlog.Txn
	for _, p := range positions {
		c.catalog.SaveCollected(&txn, p.Name, p.Span)
	}
	return c.commit(ctx, &txn)
}

// resumeSources readies each source for its files in a committed plan.
func (c *Collector) resumeSources(ctx context.Context, planned []*catalog.File) error {
	for _, s := range c.reader.sources.All() {
		var units []source.Unit
		for _, f := range planned {
			if f.Replay == nil && !f.OfRows && c.reader.sources.Of(f.Name) == s {
				units = append(units, unitOf(f))
			}
		}
		if len(units) == 0 {
			continue
		}
		if err := s.Resume(ctx, c.cursor(), units); err != nil {
			return sourceError(err)
		}
	}
	return nil
}

// unitOf returns what a source needs to open a planned file.
func unitOf(f *catalog.File) source.Unit { return source.Unit{Name: f.Name, Span: f.Span} }

// release has the sources let go of what is collected. It goes from last to first,
// so that a file which cannot be removed does not keep the posts from being deleted.
func (c *Collector) release(ctx context.Context) error {
	for _, s := range slices.Backward(c.reader.sources.All()) {
		var txn txlog.Txn
		changed, releaseErr := s.Release(ctx, c.cursor(), &txn)
		for _, name := range changed {
			// With no Stat to vouch for it, the next batch reads it.
			c.catalog.Known.Confirm(&txn, c.catalog.Known.Named(name), source.Stat{})
		}
		if len(changed) > 0 || len(txn.Writes) > 0 {
			if err := c.commit(ctx, &txn); err != nil {
				return c.confirm(ctx, err)
			}
		}
		if releaseErr != nil {
			return sourceError(releaseErr)
		}
	}
	return nil
}

// CheckAllTaken refuses to leave the log while records wait in it, as they do not move with the workflow.
func (c *Collector) CheckAllTaken(ctx context.Context) error {
	if c.catalog.Settings.Move != nil {
		return nil
	}
	for _, s := range c.reader.sources.All() {
		if waiting, inLog := s.(source.InLog); inLog {
			if err := waiting.CheckAllCollected(ctx, c.cursor()); err != nil {
				return c.confirm(ctx, sourceError(err))
			}
		}
	}
	return nil
}

// traitsOf returns those of the source that a name is from.
func (c *Collector) traitsOf(name string) source.Traits { return c.reader.sources.Of(name).Traits() }

// hasWriter reports whether some process is known to have a unit open for writing.
func (c *Collector) hasWriter(name string) bool {
	m := c.reader.mutable(name)
	return m != nil && m.HasWriter(name)
}

// dropCopies frees what the collector and its readers keep of the input. No unit may be open.
func (c *Collector) dropCopies() {
	c.reader.dropCopies()
	c.readers.dismiss()
}
