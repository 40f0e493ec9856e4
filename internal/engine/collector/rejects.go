package collector

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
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

	// FurtherRows has a replay make a further row of each late record, even where that adds up to another figure.
	FurtherRows bool

	// Through, unless it is 0, is the latest batch whose rejects the operator has counted. It spares later ones.
	Through uint64

	kind           string // of its actions, once it has been tried
	batch, actions uint64 // the catalog's latest when it was first tried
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
		r.kind, r.batch, r.actions = kind, head.Batch, head.Actions
		r.unfinished = head.Batch + 1 - uint64(len(l.Unfinished()))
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
	if corrected := c.catalog.Head.Corrected; r.Through > 0 && corrected > r.Through && corrected <= r.batch {
		return refused(fmt.Errorf("batch %d is a correction, which may have changed those rejects; "+
			"count them again", corrected))
	}
	table, err := c.Log.View(ctx, c.Topics.Rejects(), 0)
	if err != nil {
		return err
	}
	defer table.Close()
	pick := func(visit func(*catalog.Listed) error) error {
		return c.catalog.Rejects(table).Each(r.Filter, func(l *catalog.Listed) error {
			if l.Batch.Number > min(r.batch, cmp.Or(r.Through, r.batch)) { // as when this very replay has made it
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
		if l.IsRow {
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
			state := strings.ReplaceAll(l.Resolution.State, "_", " ")
			return refused(fmt.Errorf("reject %s is already %s", l.ID(), state))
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
	c.resolve(&txn, r, catalog.Action{At: c.Now().UTC(), Kind: r.kind, By: r.By, Note: r.Note}, rejects)
	return c.commit(ctx, &txn)
}

// WriteOff closes rejects for good, uncounted. It drops a rejected file that the request names, if it can.
func (c *Collector) WriteOff(ctx context.Context, r *Request) error {
	if dropped, err := c.dropRejected(ctx, r); dropped || err != nil {
		return err
	}
	return c.resolveEach(ctx, r, catalog.WrittenOff, func(*catalog.Listed) error { return nil },
		func(rejects []*catalog.Listed) error { return c.commitAction(ctx, r, rejects) })
}

// Correct gives rejects the text that a replay will read. The request must list the same ids.
func (c *Collector) Correct(ctx context.Context, r *Request, texts map[string][]byte) error {
	placeOf := c.catalog.Places(c.Plan)
	check := func(l *catalog.Listed) error {
		if l.IsRow {
			return c.checkRow(placeOf(l), texts[l.ID()])
		}
		return c.checkText(l, texts[l.ID()])
	}
	return c.resolveEach(ctx, r, catalog.Corrected, check, func(rejects []*catalog.Listed) error {
		rejects = slices.DeleteFunc(rejects, func(l *catalog.Listed) bool { return c.hasText(l, r, texts[l.ID()]) })
		if len(rejects) == 0 {
			return nil
		}
		for _, l := range rejects {
			l.Resolution.Corrected = texts[l.ID()]
		}
		return c.commitAction(ctx, r, rejects)
	})
}

// hasText reports whether a request only repeats a reject's latest correction, as after a lost answer.
func (c *Collector) hasText(l *catalog.Listed, r *Request, text []byte) bool {
	if l.Resolution.State != catalog.Corrected || !bytes.Equal(l.Resolution.Corrected, text) {
		return false
	}
	was, err := c.catalog.ActionsBefore(l.Resolution.Action+1, 1)
	return err == nil && len(was) == 1 && was[0].By == r.By && was[0].Note == r.Note
}

// checkText returns why some text cannot be read in a rejected record's place.
func (c *Collector) checkText(l *catalog.Listed, text []byte) error {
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

func (c *Collector) checkRow(place string, text []byte) error {
	s, err := c.Plan.Resume(place, true)
	if err != nil {
		return err
	}
	return s.ParseRow(text, nil, make([]record.Value, len(s.Columns)))
}
