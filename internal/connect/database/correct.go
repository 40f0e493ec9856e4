package database

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/record"
)

// Rows are sent to the server once they take this much.
const stretchBytes = 4 << 20

// Change is the signed rows that a correction has for one output.
type Change struct {
	Shape
	Output string
	// Overwrites lets a row be taken back though others have added to it.
	Overwrites bool
	// Each visits the rows. It is called several times. A tag means something only to the caller.
	Each func(visit func(row []record.Value, sign int64, tag uint64) error) error
	// Refused is told of each row that the table does not take. If it is nil, such a row is an ErrMisfit.
	Refused func(tag uint64, reason string)
}

// Correct makes some changes in one transaction, which also shows readers that the batch is whole.
// It makes them once, however often it is called.
func (db *DB) Correct(ctx context.Context, b Batch, changes []Change) error {
	var corrections []*correction
	for _, change := range changes {
		k := &correction{Change: change, part: Part{Batch: b, Output: change.Output}}
		err := k.survey()
		if err == nil {
			err = db.transact(ctx, writes, func(c *conn) error { return k.findTable(ctx, c, c.make) })
		}
		if err != nil {
			return err
		}
		corrections = append(corrections, k)
	}
	return db.transact(ctx, writes, func(c *conn) (err error) {
		var due []*correction
		for _, k := range corrections {
			if k.progress, err = c.takeProgress(ctx, k.table, k.part); err != nil {
				return err
			}
			if k.progress.Done == 0 {
				due = append(due, k)
			}
		}
		return c.correct(ctx, due, func(k *correction) error { return c.addForGood(ctx, k) })
	})
}

// Rehearse makes some changes and undoes them, to find what Correct would meet. It tells of no row twice.
func (db *DB) Rehearse(ctx context.Context, b Batch, changes []Change) error {
	var corrections []*correction
	err := db.transact(ctx, rehearses, func(c *conn) error {
		corrections = nil
		for _, change := range changes {
			k := &correction{Change: change, part: Part{Batch: b}}
			imagine := func(_ context.Context, t *table, definitions []definition) error {
				k.imagined = k.imagined || t == k.table
				t.imagine(definitions)
				return nil
			}
			if err := errors.Join(k.survey(), k.findTable(ctx, c, imagine)); err != nil {
				return err
			}
			corrections = append(corrections, k)
		}
		return c.correct(ctx, corrections, func(k *correction) error { return c.addRows(ctx, k, 0) })
	})
	for _, k := range corrections {
		for i := 0; err == nil && i < len(k.refusals); i++ {
			k.Refused(k.refusals[i].tag, k.refusals[i].reason)
		}
	}
	return err
}

// correction is a Change under way.
type correction struct {
	Change
	part     Part
	progress Progress
	table    *table
	imagined bool // the table is yet to be made

	// Those that are taken back come first in each.
	counts   [2]int64
	hasValue [2][]bool // by field
	refusals []taggedRefusal
}

type taggedRefusal struct {
	tag    uint64
	reason string
}

const takenBack, added = 0, 1

// sideOf tells the rows that are deleted from those that are inserted.
func (k *correction) sideOf(sign int64) int {
	if sign < 0 && k.Sign == "" {
		return takenBack
	}
	return added
}

func (k *correction) survey() error {
	k.hasValue = [2][]bool{make([]bool, len(k.Fields)), make([]bool, len(k.Fields))}
	return k.Each(func(row []record.Value, sign int64, _ uint64) error {
		side := k.sideOf(sign)
		k.counts[side]++
		for i := range k.Fields {
			k.hasValue[side][i] = k.hasValue[side][i] || row[i].Type != record.Null
		}
		return nil
	})
}

func (k *correction) findTable(ctx context.Context, c *conn, makeTable maker) (err error) {
	if k.table, err = c.find(ctx, k.Table); err != nil {
		return err
	}
	if k.table.columns == nil && k.counts[takenBack] > 0 {
		return k.errMissing(0)
	}
	if k.table.columns == nil {
		definitions, err := c.define(k.table, k.Shape)
		if err == nil {
			err = makeTable(ctx, k.table, definitions)
		}
		if err != nil {
			return err
		}
	}
	return c.readyBooks(ctx, k.table.schema, makeTable)
}

// target returns the table as it takes one side's rows. After an edit those have the old fields and the new.
// A row had no such field if it is null throughout, and the table has since lost its column, or has filled it in.
func (k *correction) target(side int) (*target, error) {
	shape := k.Shape
	shape.Partial = side == takenBack
	t, err := fit(k.table, shape, func(field int, c *Column) bool {
		if c == nil {
			return side == takenBack || !k.hasValue[side][field]
		}
		return !k.hasValue[side][field] && c.notNull && (side == takenBack || c.hasDefault)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.Table, err)
	}
	if side == takenBack && t.batched { // which any of the workflow's batches may have written
		t.written, t.batched = t.written[:len(t.written)-1], false
	}
	return t, nil
}

// correct takes back all rows before it adds any, as a new row often has the key of an old one.
func (c *conn) correct(ctx context.Context, all []*correction, add func(*correction) error) error {
	for _, k := range all {
		if err := c.takeBackRows(ctx, k); err != nil {
			return err
		}
	}
	for _, k := range all {
		if err := add(k); err != nil {
			return err
		}
	}
	return nil
}

// addForGood adds a correction's rows, and enters it in Weir's own tables.
func (c *conn) addForGood(ctx context.Context, k *correction) error {
	id, err := c.enter(ctx, k.table, k.part.Batch)
	if err != nil {
		return err
	}
	if err := c.addRows(ctx, k, id); err != nil {
		return err
	}
	k.progress = Progress{Done: k.counts[takenBack] + k.counts[added], stored: k.progress.stored}
	if err := c.saveProgress(ctx, k.table, k.part, k.progress); err != nil {
		return err
	}
	return c.markWhole(ctx, k.table, id)
}

func (c *conn) addRows(ctx context.Context, k *correction, batchID int64) error {
	k.refusals = nil
	if k.counts[added] == 0 {
		return nil
	}
	t, err := k.target(added)
	if err != nil {
		return err
	}
	err = c.insertSide(ctx, k, added, newRows(t, batchID), c.nameOf(k.table), func(tag uint64, reason string) {
		k.refusals = append(k.refusals, taggedRefusal{tag, reason})
	})
	if err == nil && k.refusals != nil && k.Refused == nil {
		err = errs.Newf(ErrMisfit, "%s refuses a row of the correction: %s", k.Table, k.refusals[0].reason)
	}
	return err
}

// insertSide inserts one side's rows, a stretch at a time.
func (c *conn) insertSide(
	ctx context.Context, k *correction, side int, r *rows, into sql, refused func(tag uint64, reason string),
) error {
	var tags []uint64
	flush := func() (err error) {
		refusals := slices.Clone(r.unfit)
		if !k.imagined {
			_, refusals, err = c.insert(ctx, into, r, 0, math.MaxInt)
		}
		for _, refusal := range refusals {
			refused(tags[refusal.Row], refusal.Reason)
		}
		r.reset()
		tags = tags[:0]
		return err
	}
	err := k.Each(func(row []record.Value, sign int64, tag uint64) error {
		if k.sideOf(sign) != side {
			return nil
		}
		r.add(c.driver, row, sign)
		tags = append(tags, tag)
		if len(r.text)+4*len(r.ends) < stretchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
