package database

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"example.com/weir/internal/record"
)

// A transaction ends once it has this many refusals, as they are kept in one row of weir_progress.
const mostRefusals, reasonBytes = 1000, 500

// Loader writes the rows of a Part, each once. It is for one goroutine.
type Loader struct {
	db    *DB
	shape Shape
	part  Part

	rows  *rows // nil until it is first used
	first int64 // the number of the first of those
}

// NewLoader returns one that has yet to connect.
func (db *DB) NewLoader(s Shape, p Part) *Loader { return &Loader{db: db, shape: s, part: p} }

// Stretch is some of a Part's rows. They must be the same for every owner who has them.
type Stretch struct {
	First, Count int64
	Known        int64 // how many rows the Part has so far
	Each         func(visit func(row []record.Value)) error
}

// Load writes the rows of a stretch from the number done on, or some of them. If another has written
// any already, it writes none. Either way it returns a progress that is further on, perhaps past the stretch.
// Unless rows may be refused, one that is fails it.
func (l *Loader) Load(ctx context.Context, s Stretch, done int64, mayRefuse bool) (at Progress, err error) {
	if l.rows == nil {
		if err := l.open(ctx); err != nil {
			return at, err
		}
	}
	t := l.rows.target
	err = l.db.transact(ctx, writes, func(c *conn) (err error) {
		switch at, err = c.takeProgress(ctx, t.table, l.part); {
		case err != nil:
			return err
		case at.Done > s.Known:
			return l.part.errAhead(l.part.Number)
		case at.Done > done:
			return nil
		case at.Done < done:
			return l.errBehind(done - at.Done)
		}
		if err := l.fill(c, s); err != nil {
			return err
		}
		end, refusals, err := c.insert(ctx, c.nameOf(t.table), l.rows, int(done-s.First), mostRefusals)
		if err != nil {
			return err
		}
		if refusals != nil && !mayRefuse {
			return fmt.Errorf("the table refuses a row: %s", refusals[0].Reason)
		}
		for i := range refusals {
			refusals[i].Row += s.First
		}
		at.Done, at.Refusals = s.First+int64(end), refusals
		return c.saveProgress(ctx, t.table, l.part, at)
	})
	return at, err
}

func (l *Loader) open(ctx context.Context) error {
	t, err := l.db.prepare(ctx, l.shape)
	if err != nil {
		return err
	}
	id, err := l.db.enter(ctx, t.table, l.part.Batch)
	if err == nil {
		l.rows = newRows(t, id)
	}
	return err
}

func (l *Loader) fill(c *conn, s Stretch) error {
	if l.first == s.First && int64(l.rows.count) == s.Count {
		return nil
	}
	l.first = s.First
	l.rows.reset()
	return s.Each(func(row []record.Value) { l.rows.add(c.driver, row, 1) })
}

// Idle frees the memory of the last stretch.
func (l *Loader) Idle() {
	if l.rows != nil {
		*l.rows = rows{target: l.rows.target, batchID: l.rows.batchID, text: []byte{}}
	}
}

func (l *Loader) errBehind(lost int64) error {
	return fmt.Errorf("the database has lost %d rows of batch %d that it had committed, as after a restore or a "+
		"failover, or is another one. Go back to the database that has them. Or to go on without them, "+
		"add that many to rows_done in %s where workflow_id is %s, output is %q and part is %d, with the batch "+
		"%[2]d and the clock %[7]d; `weir export` then has all rows",
		lost, l.part.Number, progressTable, l.part.WorkflowID, l.part.Output, l.part.Partition, l.part.Clock.UnixNano())
}

// insert inserts rows from an index on, until it has met some number of refusals. It returns where it has got to.
//
// The server says only that it refuses some row of a statement. So a stretch that fails is halved, and one that
// succeeds is doubled, which finds a rare bad row in a few statements, and costs one for each if all are bad.
func (c *conn) insert(ctx context.Context, into sql, r *rows, from, most int) (end int, refusals []Refusal, _ error) {
	unfit, step := r.unfit, r.count
	for end = from; end < r.count && len(refusals) < most; {
		for len(unfit) > 0 && unfit[0].Row < int64(end) {
			unfit = unfit[1:]
		}
		to := min(end+step, r.count)
		if len(unfit) > 0 {
			to = min(to, int(unfit[0].Row))
		}
		if to == end {
			refusals, end = append(refusals, refusal(end, unfit[0].Reason)), end+1
			continue
		}
		why, err := c.tryInsert(ctx, into, r, end, to)
		switch {
		case err != nil:
			return 0, nil, err
		case why == "":
			end, step = to, min(2*step, r.count)
		case to-end > 1:
			step = (to - end) / 2
		default:
			refusals, end, step = append(refusals, refusal(end, why)), to, 1
		}
	}
	return end, refusals, nil
}

func refusal(row int, why string) Refusal {
	return Refusal{int64(row), strings.ToValidUTF8(why[:min(len(why), reasonBytes)], "")}
}

// tryInsert inserts all of some rows, or else none, and says why.
func (c *conn) tryInsert(ctx context.Context, into sql, r *rows, from, to int) (why string, _ error) {
	if err := c.exec(ctx, verbatim("SAVEPOINT weir")); err != nil {
		return "", err
	}
	err := c.explain(c.driver.insert(ctx, into, c.columnList(r.target.written), r, from, to))
	if f, ok := errors.AsType[*failure](err); ok && f.class == refused {
		why, err = strings.TrimSuffix(f.text+": "+f.detail, ": "), c.exec(ctx, verbatim("ROLLBACK TO SAVEPOINT weir"))
	}
	if err != nil {
		return "", err
	}
	return why, c.exec(ctx, verbatim("RELEASE SAVEPOINT weir"))
}
