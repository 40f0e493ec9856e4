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
		d := c.newBatchPlan()
		d.replay = true
		var err error
		if d.keyRelease, err = c.findKeysToRelease(ctx); err != nil {
			return err
		}
		if err := cmp.Or(c.readReferences(d), c.addRejects(d, r, rejects)); err != nil {
			return err
		}
		var txn txlog.Txn
		c.begin(&txn, d)
		batch := c.catalog.Head.Batch
		replay := catalog.Action{At: d.clock, Kind: catalog.Replayed, By: r.By, Note: r.Note, Batch: batch}
		c.catalog.Resolve(&txn, replay, rejects)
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
	case l.Source.Layout.Kind == "fixed" || l.Source.Layout.Kind == "ber":
		_, err = l.Source.Layout.ForReplay(parseSettings(c.Plan), nil)
	}
	return err
}

// addRejects makes a file of the rejected records from each file, and adds the rejected rows.
func (c *Collector) addRejects(d *batchPlan, r *Request, rejects []*catalog.Listed) (err error) {
	fileOfRows, placeOf := map[*catalog.File]int{}, c.catalog.Places(c.Plan)
	for len(rejects) > 0 && err == nil {
		if rejects[0].IsRow {
			c.addRow(d, rejects[0], placeOf(rejects[0]), fileOfRows)
			rejects = rejects[1:]
			continue
		}
		source := rejects[0].Source
		f := &catalog.File{Name: source.Name, Feeder: source.Feeder, Blocks: make([]parse.Block, 1)}
		var texts [][]byte
		for ; len(rejects) > 0 && rejects[0].Source == source && !rejects[0].IsRow; rejects = rejects[1:] {
			e := rejects[0].Entry
			e.Raw = c.reencode(rejects[0].Text())
			e.Reason, e.Place = "", placeOf(rejects[0])
			e.Claimed = d.keyRelease.claimOf(rejects[0])
			if r.allowsOld(rejects[0]) {
				e.Flags |= rejectlog.AllowOld
			}
			f.Replay = append(f.Replay, e)
			texts = append(texts, e.Raw)
		}
		if f.Layout, err = source.Layout.ForReplay(parseSettings(c.Plan), texts); err == nil {
			d.files = append(d.files, f)
			err = d.columns.add(f)
		}
	}
	return err
}

// addRow adds a rejected row. If it comes from one record, the batch lists that one's file, with no record of its own.
func (c *Collector) addRow(d *batchPlan, l *catalog.Listed, place string, fileOf map[*catalog.File]int) {
	segment, _ := c.Plan.Resume(place, true) // as Replay has checked
	row := frame.Row{Segment: segment.Index, Raw: l.Text()}
	if l.Flags&rejectlog.Late != 0 {
		row.Verdict |= frame.AllowLate
	}
	if l.Flags&rejectlog.Copied != 0 {
		row.Verdict |= frame.Copied
	}
	if l.Source != nil {
		if _, listed := fileOf[l.Source]; !listed {
			fileOf[l.Source] = len(d.files)
			d.files = append(d.files, &catalog.File{Name: l.Source.Name, Feeder: l.Source.Feeder, OfRows: true})
		}
		row.Origin = record.Origin{File: fileOf[l.Source], Line: l.From.Line, Part: uint32(len(d.rows) + 1)}
	}
	d.columns.addNames(segment.RowColumns(row.Raw))
	d.since = min(cmp.Or(d.since, l.Batch.Since), l.Batch.Since)
	d.rows = append(d.rows, row)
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
