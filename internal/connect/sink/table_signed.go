package sink

import (
	"context"
	"errors"

	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/record"
)

// A correction's rows for all tables go to one partition, which changes those of a database in one transaction.

// EachSigned visits the signed rows of an output, each with a tag. A row has the output's columns, of which the
// last is the sign.
type EachSigned func(visit func(row []record.Value, tag uint64) error) error

func (o *Output) change(each EachSigned) database.Change {
	visitAll := func(visit func([]record.Value, int64, uint64) error) error {
		return each(func(row []record.Value, tag uint64) error { return visit(row, row[len(row)-1].N, tag) })
	}
	return database.Change{Shape: o.shape(), Output: o.Label, Overwrites: o.Corrections == "overwrite", Each: visitAll}
}

// correct applies the signed rows of this sink, and of the others that share its database.
func (w *tableSink) correct(ctx context.Context) error {
	if err := w.awaitDurable(ctx); err != nil {
		return err
	}
	var sinks []*tableSink
	var changes []database.Change
	for _, other := range w.signedTables {
		if *other.Remote.Database == *w.Remote.Database && other.state.Done < other.state.Rows {
			sinks, changes = append(sinks, other), append(changes, other.change(other.eachSigned))
		}
	}
	if err := w.Servers.database(w.Remote.Database).Correct(ctx, w.inDatabase(), changes); err != nil {
		return w.explainTable(err)
	}
	for _, done := range sinks {
		done.chunks().Delete(w.Txn, 0, done.state.Chunks)
		done.state.Done = done.state.Rows
	}
	return nil
}

func (w *tableSink) eachSigned(visit func([]record.Value, uint64) error) error {
	for n := range w.state.Chunks {
		chunk, _, err := w.chunk(n)
		if err == nil {
			err = w.eachRow([][]byte{chunk}, func(record.Origin) error { return visit(w.asFields(), 0) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Rehearsal is the signed rows of an output to a table.
type Rehearsal struct {
	Output
	Each EachSigned
	// Refused is told of each row that the table would not take. If it is nil, such a row is an ErrMisfit.
	Refused func(tag uint64, reason string)
}

// ErrMisfit marks a table that cannot take some rows as it stands.
var ErrMisfit = database.ErrMisfit

// Rehearse finds what would become of a correction's rows, and changes no table.
func Rehearse(ctx context.Context, workflowID string, all []Rehearsal) error {
	var servers Servers
	defer servers.Close()
	changes, first := map[*database.DB][]database.Change{}, map[*database.DB]*Output{}
	for _, r := range all {
		change := r.change(r.Each)
		if r.Refused != nil {
			change.Refused = func(tag uint64, reason string) { r.Refused(tag, RefusedBy(&r.Forward, reason)) }
		}
		db := servers.database(r.Remote.Database)
		changes[db], first[db] = append(changes[db], change), &r.Output
	}
	for db, some := range changes {
		err := db.Rehearse(ctx, database.Batch{WorkflowID: workflowID}, some)
		if errors.Is(err, ErrMisfit) {
			return err // which names its table
		}
		if err != nil {
			return first[db].explainTable(err)
		}
	}
	return nil
}
