package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/storage/txlog"
)

// Replay makes a batch of rejects. Each is marked as replayed in the commit that
// begins its batch, and one that fails again is a new reject.
func (c *Collector) Replay(ctx context.Context, r *Request) error {
	r.start(c.catalog, catalog.Replayed)
	if err := c.finishOpenBatch(ctx); err != nil {
		return err
	}
	check := func(l *catalog.Listed) (err error) {
		switch {
		case l.Flags&rejectlog.Flawed != 0 && l.Resolution.Corrected == nil:
			err = errors.New("the row lacks a value that could not be worked out")
		case l.Segment > 0:
			err = c.checkRow(l.Segment, l.Text())
		case l.Flags&rejectlog.Truncated != 0 && l.Resolution.Corrected == nil:
			err = errors.New("only the start of this oversize record was kept")
		case l.Source.Layout.Kind == "csv":
			_, err = parse.Bind(l.Source.Layout, &c.Plan.Collect.Format, c.Plan.Fields)
		case l.Source.Layout.Kind == "fixed" || l.Source.Layout.Kind == "ber":
			_, err = l.Source.Layout.ForReplay(parseSettings(c.Plan), nil)
		}
		if err != nil {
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

// addRejects makes a file of the rejects from each file.
func (c *Collector) addRejects(d *batchPlan, r *Request, rejects []*catalog.Listed) (err error) {
	for len(rejects) > 0 && err == nil {
		source := rejects[0].Source
		if source == nil {
			d.since = min(cmp.Or(d.since, rejects[0].Batch.Since), rejects[0].Batch.Since)
			d.rows = append(d.rows, frame.Row{Segment: rejects[0].Segment, Raw: rejects[0].Text()})
			rejects = rejects[1:]
			continue
		}
		f := &catalog.File{Name: source.Name, Feeder: source.Feeder, Blocks: make([]parse.Block, 1)}
		var texts [][]byte
		for ; len(rejects) > 0 && rejects[0].Source == source; rejects = rejects[1:] {
			e := rejects[0].Entry
			e.Raw = c.reencode(rejects[0].Text())
			e.Reason = ""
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

// reencode reads a record that was not UTF-8 in the encoding that has been set since.
func (c *Collector) reencode(text []byte) []byte {
	if from := c.Plan.Collect.Encoding; from != nil && !utf8.Valid(text) {
		if decoded, err := from.NewDecoder().Bytes(text); err == nil {
			return decoded
		}
	}
	return text
}
