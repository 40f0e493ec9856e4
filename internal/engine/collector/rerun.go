package collector

import (
	"context"
	"fmt"
	"maps"
	"time"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// A correction runs batches again with a collector of its own, on a scratch log. That one lists no
// source and publishes no manifest. It is told what each batch is, and reads its files from a Finder.

// Recipe is a batch to run again.
type Recipe struct {
	Clock            time.Time
	Closing          frame.Closing
	Replay, Restates bool
	References       []frame.Reference

	// Files need only what says where their records are. Late ones come after all others, and any of replays.
	Files, Late []*catalog.File

	// Replayed is the rejects that it replays. Freed and FreedThrough are as in catalog.Journal,
	// and Freed needs only the keys of batches that are not run again.
	Replayed     []catalog.Replay
	Freed        map[uint64][]byte
	FreedThrough uint64

	// Kept is the streams of its history that are there already.
	Kept history.Extent

	// Then is the workflow that its files were collected with.
	Then *profiles.Workflow

	// Planned is given the batch's files before any of them is read, and returns what to do with their records.
	Planned func(files []*catalog.File) (*Sieve, error)

	// Forgets means that no history is kept of it, as it is run only to be looked at.
	Forgets bool

	// Unreadable is told of each file that is found and cannot be read. The batch then fails.
	Unreadable func(f *catalog.File)

	// Missing, unless it is nil, is told of each file that cannot be found. The batch then does without it.
	Missing func(f *catalog.File, why error)
}

// OpenScratch takes the catalog of a scratch log, and checks nothing.
func OpenScratch(ctx context.Context, config Config, finder *Finder) (*Collector, error) {
	c, err := newCollector(ctx, config)
	if err != nil {
		return nil, err
	}
	c.finder, c.lineageChecked, c.listedAt = finder, true, time.Now()
	c.reader.sources, c.reader.open = connect.Sources{From: earlierInput{}}, finder.open
	if c.catalog, err = catalog.Load(c.owner); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Reload reads the catalog again, after it has been changed other than by its own methods.
func (c *Collector) Reload() (err error) {
	c.catalog, err = catalog.Load(c.owner)
	return err
}

// Change commits what change does to a scratch catalog.
func (c *Collector) Change(ctx context.Context, change func(*catalog.Catalog, *txlog.Txn) error) error {
	var txn txlog.Txn
	if err := change(c.catalog, &txn); err != nil {
		return err
	}
	return c.commit(ctx, &txn)
}

// TakeReferences returns the reference files as they are now, and keeps them and the workflow for history.
func (c *Collector) TakeReferences() ([]frame.Reference, error) {
	var next batchPlan
	err := c.readReferences(&next)
	return next.references, err
}

// Rerun runs a batch again, and waits for its reports.
func (c *Collector) Rerun(ctx context.Context, r *Recipe) (err error) {
	defer c.finder.forget()
	defer c.dropCopies()
	c.catalog.Trim()
	next := c.newBatchPlan()
	next.clock, next.closing, next.references = r.Clock, r.Closing, r.References
	next.replay, next.restates, next.forgets, next.kept = r.Replay, r.Restates, r.Forgets, r.Kept

	if next.files, err = c.finder.prescan(ctx, c.reader, c.catalog.Head.Batch+1, r); err != nil {
		return err
	}
	for _, f := range next.files {
		if err := next.columns.add(f); err != nil {
			return refused(fmt.Errorf("%s: %w", f.Name, err))
		}
	}
	if err := c.addReplays(next, r.Replayed); err != nil {
		return refused(fmt.Errorf("the rejects that batch %d replayed cannot be replayed now: %w",
			c.catalog.Head.Batch+1, err))
	}
	next.files = append(next.files, r.Late...)
	if next.keyRelease, err = c.findKeysThrough(ctx, r.FreedThrough); err != nil {
		return err
	}
	maps.Copy(next.keyRelease.keys, r.Freed)
	if c.sieve, err = r.Planned(next.files); err != nil {
		return err
	}

	var txn txlog.Txn
	if err := c.begin(ctx, &txn, next); err != nil {
		return err
	}
	if err := c.commit(ctx, &txn); err != nil {
		return err
	}
	if err := c.sendOpenBatch(ctx); err != nil {
		return err
	}
	return c.Wait(ctx)
}

// EachRecord visits the records of a file that is planned.
func (c *Collector) EachRecord(f *catalog.File, visit func(line int64, text []byte)) error {
	if len(f.Blocks) == 0 {
		return nil
	}
	s := parse.NewScanner(f.Layout, c.Plan.Collect.MaxRecordBytes)
	return c.reader.eachBlock(f, f.Blocks, func(block parse.Block, data []byte) bool {
		for s.Reset(block, data); s.Scan(); {
			visit(s.Line, s.Raw)
		}
		return true
	})
}

// PrepareReplay returns some rejects of a scratch catalog as a batch would replay them. Those of one file must
// be together. allowOld says which count as new, though they were too old to check.
func (c *Collector) PrepareReplay(
	ctx context.Context, rejects []*catalog.Listed, freedThrough uint64, allowOld func(*catalog.Listed) bool,
) ([]catalog.Replay, error) {
	release, err := c.findKeysThrough(ctx, freedThrough)
	return c.replaysOf(rejects, &release, allowOld), err
}
