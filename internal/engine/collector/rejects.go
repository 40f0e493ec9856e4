package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

const (
	// One action holds this much in memory and in a commit. More takes several.
	actionBytes = 64 << 20
	// Every partition is sent all of a batch's replayed rows.
	replayedRowBytes = 2 << 20
)

// Request is an operator's wish for some rejects. The same Request can be tried
// again on another Collector, and does nothing twice.
type Request struct {
	catalog.Filter
	By, Note string

	kind           string // of its actions, once it has been tried
	batch, actions uint64 // the ledger's latest when it was first tried
	unfinished     uint64 // the first batch that was not finished then
	Done           int    // rejects acted on
}

// hasActedOn reports whether an earlier try has acted on a reject. A replay that was cut
// short counts as one, so that the same command can finish it.
func (r *Request) hasActedOn(l *catalog.Listed) bool {
	return l.Resolution.State == r.kind && (l.Resolution.Action > r.actions || l.Resolution.Batch >= r.unfinished)
}

func (r *Request) start(l *catalog.Catalog, kind string) {
	if head := &l.Head; r.kind == "" {
		r.kind, r.batch, r.actions, r.unfinished = kind, head.Batch, head.Actions, head.Batch+1-uint64(len(l.Unfinished()))
	}
}

// resolveEach gives act the request's unresolved rejects, as many at a time as an action can hold.
func (c *Collector) resolveEach(
	ctx context.Context, r *Request, kind string, check func(*catalog.Listed) error, act func([]*catalog.Listed) error,
) error {
	r.start(c.catalog, kind)
	if move := c.catalog.Settings.Move; move != nil {
		return Moving(move)
	}
	table, err := c.Log.View(ctx, c.Topics.Rejects(), 0)
	if err != nil {
		return err
	}
	defer table.Close()
	pick := func(visit func(*catalog.Listed) error) error {
		return c.catalog.Rejects(table).Each(r.Filter, func(l *catalog.Listed) error {
			if l.Batch.Number > r.batch { // made by this very replay
				return nil
			}
			return errors.Join(visit(l), ctx.Err())
		})
	}
	if err := c.checkRequest(r, pick, check); err != nil {
		return err
	}
	var held []*catalog.Listed
	heldBytes, rowBytes := 0, 0
	release := func() (err error) {
		if len(held) > 0 {
			err = act(held)
		}
		held, heldBytes, rowBytes = nil, 0, 0
		return err
	}
	r.Done = 0
	err = pick(func(l *catalog.Listed) error {
		if l.Resolution.Final() && !r.hasActedOn(l) {
			return nil
		}
		r.Done++
		if r.hasActedOn(l) {
			return nil
		}
		held, heldBytes = append(held, l), heldBytes+2*len(l.Text())+300
		if l.Segment > 0 {
			rowBytes += len(l.Text())
		}
		if heldBytes < actionBytes && rowBytes < replayedRowBytes {
			return nil
		}
		return release()
	})
	if err == nil {
		err = release()
	}
	if err != nil && !errors.Is(err, source.ErrUnavailable) {
		return c.confirm(ctx, err)
	}
	return err
}

// checkRequest refuses a request whole, before anything is done.
func (c *Collector) checkRequest(
	r *Request, pick func(func(*catalog.Listed) error) error, check func(*catalog.Listed) error,
) error {
	missing := map[string]bool{}
	for _, id := range r.IDs {
		missing[id] = true
	}
	err := pick(func(l *catalog.Listed) error {
		delete(missing, l.ID())
		switch {
		case r.hasActedOn(l) || (l.Resolution.Final() && r.IDs == nil):
			return nil
		case l.Resolution.Final():
			return refused(fmt.Errorf("reject %s is already %s", l.ID(), strings.ReplaceAll(l.Resolution.State, "_", " ")))
		}
		if err := check(l); err != nil {
			return refused(fmt.Errorf("reject %s: %w", l.ID(), err))
		}
		return nil
	})
	if err == nil && len(missing) > 0 {
		err = refused(fmt.Errorf("there is no reject %q; `weir rejects list` shows the ids",
			slices.Min(slices.Collect(maps.Keys(missing)))))
	}
	return err
}

func (c *Collector) commitAction(ctx context.Context, r *Request, rejects []*catalog.Listed) error {
	var txn txlog.Txn
	c.catalog.Resolve(&txn, catalog.Action{At: c.Now().UTC(), Kind: r.kind, By: r.By, Note: r.Note}, rejects)
	return c.commit(ctx, &txn)
}

// WriteOff closes rejects for good, uncounted. It drops a post that cannot be read, if the request names that.
func (c *Collector) WriteOff(ctx context.Context, r *Request) error {
	if dropped, err := c.dropPosts(ctx, r); dropped || err != nil {
		return err
	}
	return c.resolveEach(ctx, r, catalog.WrittenOff, func(*catalog.Listed) error { return nil },
		func(rejects []*catalog.Listed) error { return c.commitAction(ctx, r, rejects) })
}

// Correct gives rejects the text that a replay will read. The request must list the same ids.
func (c *Collector) Correct(ctx context.Context, r *Request, texts map[string][]byte) error {
	check := func(l *catalog.Listed) error { return c.checkText(l, texts[l.ID()]) }
	return c.resolveEach(ctx, r, catalog.Corrected, check, func(rejects []*catalog.Listed) error {
		for _, l := range rejects {
			l.Resolution.Corrected = texts[l.ID()]
		}
		return c.commitAction(ctx, r, rejects)
	})
}

// checkText returns why some text cannot be read in a reject's place.
func (c *Collector) checkText(l *catalog.Listed, text []byte) error {
	if l.Segment > 0 {
		return c.checkRow(l.Segment, text)
	}
	layout, err := l.Source.Layout.ForReplay(parseSettings(c.Plan), [][]byte{text})
	if err != nil {
		return err
	}
	binding, err := parse.Bind(layout, &c.Plan.Collect.Format, c.Plan.Fields)
	if err != nil {
		return err
	}
	s := parse.NewScanner(layout, c.Plan.Collect.MaxRecordBytes)
	s.Reset(parse.Block{}, text)
	if !s.Scan() {
		return errors.New("the text holds no record; to drop the reject, write it off")
	}
	if err = s.Err; err == nil {
		err = binding.Parse(s.Cells, make([]record.Value, len(c.Plan.Fields)))
	}
	if err == nil && s.Scan() {
		err = errors.New("the text holds more than one record")
	}
	return err
}

func (c *Collector) checkRow(segment int, text []byte) error {
	if segment >= len(c.Plan.Segments) {
		return errors.New("the aggregate that made this row is no longer in the workflow")
	}
	s := c.Plan.Segments[segment]
	return s.ParseRow(text, make([]record.Value, s.Given))
}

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
		c.catalog.Resolve(&txn, catalog.Action{At: d.clock, Kind: catalog.Replayed, By: r.By, Note: r.Note, Batch: c.catalog.Head.Batch}, rejects)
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
			e.Raw = c.decodeLegacy(rejects[0].Text())
			e.Reason = ""
			e.Claimed = d.keyRelease.claimOf(rejects[0])
			if r.allowsOld(rejects[0]) {
				e.Flags |= rejectlog.AllowOld
			}
			f.Replay, texts = append(f.Replay, e), append(texts, e.Raw)
		}
		if f.Layout, err = source.Layout.ForReplay(parseSettings(c.Plan), texts); err == nil {
			d.files, err = append(d.files, f), d.columns.add(f)
		}
	}
	return err
}

// decodeLegacy reads a record that was not UTF-8 in the encoding that has been set since.
func (c *Collector) decodeLegacy(text []byte) []byte {
	if from := c.Plan.Collect.Encoding; from != nil && !utf8.Valid(text) {
		if decoded, err := from.NewDecoder().Bytes(text); err == nil {
			return decoded
		}
	}
	return text
}
