package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/txlog"
)

// Replay makes a batch of rejects. Each is marked as replayed in the commit that
// begins its batch, and one that fails again is a new reject.
func (c *Collector) Replay(ctx context.Context, r *Request) error {
	r.start(c.catalog, catalog.Replayed)
	if err := c.finishOpenBatch(ctx); err != nil {
		return err
	}
	placeOf := c.catalog.Places(c.Plan)
	check := func(l *catalog.Listed) error {
		place := placeOf(l)
		if _, err := c.Plan.Resume(place, l.IsRow); err != nil && place != "" {
			return fmt.Errorf("%w; replay it with the workflow file as it was, or leave it out", err)
		}
		if err := c.checkReplay(r, l, place); err != nil {
			return fmt.Errorf("%w; correct it or write it off first, or leave it out", err)
		}
		return nil
	}
	return c.resolveEach(ctx, r, catalog.Replayed, check, func(rejects []*catalog.Listed) error {
		if err := c.decodeRejects(ctx, rejects); err != nil {
			return err
		}
		d := c.newBatchPlan()
		d.replay, d.restates = true, !r.FurtherRows
		var err error
		if d.keyRelease, err = c.findKeysToRelease(ctx); err != nil {
			return err
		}
		replays := c.replaysOf(rejects, &d.keyRelease, r.allowsOld)
		if err := cmp.Or(c.readReferences(d), c.addReplays(d, replays)); err != nil {
			return err
		}
		var txn txlog.Txn
		if err := c.begin(ctx, &txn, d); err != nil {
			return err
		}
		batch := c.catalog.Head.Batch
		replay := catalog.Action{At: d.clock, Kind: catalog.Replayed, By: r.By, Note: r.Note, Batch: batch}
		c.resolve(&txn, r, replay, rejects)
		if err := c.commit(ctx, &txn); err != nil {
			return err
		}
		return c.sendOpenBatch(ctx)
	})
}

// checkReplay returns why a reject cannot be replayed as it stands.
func (c *Collector) checkReplay(r *Request, l *catalog.Listed, place string) (err error) {
	corrected := l.Resolution.Corrected != nil
	switch {
	case l.Flags&rejectlog.Flawed != 0 && !corrected:
		err = errors.New("the row lacks a value that could not be worked out")
	case plan.KindOf(l.Place) == plan.Deduped && strings.Contains(l.Reason, reject.TooOldAdvice) && !r.allowsOld(l):
		err = errors.New("it was too old to check, so it counts as new only if it is replayed by its id or its reason")
	case l.IsRow:
		err = c.checkRow(place, l.Text())
	case l.Flags&rejectlog.Truncated != 0 && !corrected:
		err = errors.New("only the start of this oversize record was kept")
	case l.Source.Layout.Kind == "csv":
		_, err = parse.Bind(l.Source.Layout, &c.Plan.Collect.Format, c.Plan.Fields)
	case l.Source.Layout.Kind == "fixed" || l.Source.Layout.Kind == "ber" || l.Source.Layout.Kind == "xml":
		_, err = l.Source.Layout.ForReplay(parseSettings(c.Plan), nil)
	}
	return err
}

// replaysOf returns some rejects as they go into a batch that frees some keys.
func (c *Collector) replaysOf(
	rejects []*catalog.Listed, release *keyRelease, allowOld func(*catalog.Listed) bool,
) (replays []catalog.Replay) {
	placeOf := c.catalog.Places(c.Plan)
	for i, l := range rejects {
		e := l.Entry
		e.Raw, e.Reason, e.Place = l.Text(), "", placeOf(l)
		if !l.IsRow {
			e.Raw, e.Claimed = c.reencode(e.Raw), release.claimOf(l)
		}
		if allowOld(l) {
			e.Flags |= rejectlog.AllowOld
		}
		if i == 0 || l.IsRow || rejects[i-1].IsRow || rejects[i-1].Source != l.Source {
			replays = append(replays, catalog.Replay{Of: l.Batch.Number, Since: l.Batch.Since, Source: sourceOf(l)})
		}
		last := &replays[len(replays)-1]
		last.Entries = append(last.Entries, e)
	}
	return replays
}

// sourceOf returns what a replay needs of the file that a reject is from, or nil if it is from none.
func sourceOf(l *catalog.Listed) *catalog.File {
	f := l.Source
	if f == nil {
		return nil
	}
	root := f.RootAt(catalog.Place{Batch: l.Batch.Number, Index: l.Input().File})
	source := &catalog.File{Name: f.Name, Feeder: f.Feeder, Root: &root}
	if !l.IsRow {
		source.Layout = f.Layout
	}
	return source
}

// addReplays makes a file of the rejected records from each file, and adds the rejected rows.
func (c *Collector) addReplays(d *batchPlan, replays []catalog.Replay) (err error) {
	d.replayed = replays
	fileOfRows := map[catalog.Root]int{}
	for _, r := range replays {
		if r.Entries[0].IsRow {
			if err := c.addRow(d, r, fileOfRows); err != nil {
				return err
			}
			continue
		}
		f := r.Source.AsRead()
		f.Blocks, f.Replay = make([]parse.Block, 1), r.Entries
		var texts [][]byte
		for _, e := range r.Entries {
			if _, err := c.Plan.Resume(e.Place, false); err != nil && e.Place != "" {
				return err
			}
			texts = append(texts, e.Raw)
		}
		if f.Layout, err = r.Source.Layout.ForReplay(parseSettings(c.Plan), texts); err != nil {
			return err
		}
		d.files = append(d.files, f)
		if err := d.columns.add(f); err != nil {
			return err
		}
	}
	return nil
}

// addRow adds a rejected row. If it comes from one record, the batch lists that one's file, with no record of its own.
func (c *Collector) addRow(d *batchPlan, r catalog.Replay, fileOf map[catalog.Root]int) error {
	e := r.Entries[0]
	if err := c.checkRow(e.Place, e.Raw); err != nil {
		return err
	}
	segment, _ := c.Plan.Resume(e.Place, true) // as checkRow has
	row := frame.Row{Segment: segment.Index, Raw: e.Raw}
	if e.Flags&rejectlog.Late != 0 {
		row.Verdict |= frame.AllowLate
	}
	if e.Flags&rejectlog.Copied != 0 {
		row.Verdict |= frame.Copied
	}
	if r.Source != nil {
		if _, listed := fileOf[*r.Source.Root]; !listed {
			fileOf[*r.Source.Root] = len(d.files)
			f := r.Source.AsRead()
			f.OfRows = true
			d.files = append(d.files, f)
		}
		row.Origin = record.Origin{File: fileOf[*r.Source.Root], Line: e.From.Line, Part: uint32(len(d.rows) + 1)}
	}
	d.columns.addNames(segment.RowColumns(row.Raw))
	d.since = min(cmp.Or(d.since, r.Since), r.Since)
	d.rows = append(d.rows, row)
	return nil
}

// reencode reads a record that was not UTF-8 in the encoding that has been set since.
func (c *Collector) reencode(text []byte) []byte {
	if from := c.Plan.Collect.Encoding; from != nil && !utf8.Valid(text) {
		if decoded, err := from.NewDecoder().Bytes(text); err == nil {
			return decoded
		}
	}
	return text
}
