package aggregate

import (
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Step is an aggregate at work on one batch of one partition.
type Step interface {
	// Add takes in rows, and keeps nothing that points into them. Some dozens
	// at a time are much faster than one.
	Add(rows [][]record.Value, origins []record.Origin) error
	// Full reports whether the step holds more than its budget.
	Full(budgetBytes int) bool
	// Flush writes back what the step holds.
	Flush(w table.Writer)
	// Close ends the batch, in rounds that each fit the budget. Until it reports
	// done, commit its changes and call it again.
	Close(w table.Writer, budgetBytes int, end Ending) (done bool, err error)
}

// Batch is what a step knows of its batch, and where its results go.
type Batch struct {
	Number uint64
	Clock  time.Time
	// Emit receives a finished row: the By fields, the window if there is one,
	// and the values. With a flaw, one of the values cannot be written.
	Emit func(row []record.Value, flaw error) error

	// The rest is for an aggregate with Rules.

	// Reject receives a record that does not count, with its Rules.Kept fields.
	Reject func(origin record.Origin, row []record.Value, reason error, late bool) error
	// AllowsLate reports a record that was rejected as late. It makes a further row, whatever the rules say.
	AllowsLate func(row []record.Value) bool
	// Replay means that the records were rejects, and ExcusesAll that Excused holds for every one.
	Replay, AllowsAllLate bool
	// ChecksCounters means that Reject can also take a record that a counter cannot follow.
	// Otherwise such a record counts, and its row has a flaw.
	ChecksCounters bool
	// Outcome is kept up to date. Commit it with the step's changes.
	Outcome *Outcome
}

// Ending is how a batch ends.
type Ending struct {
	RecordTime time.Time
	// Records after Outliers are too far beyond all others to have moved record time. It is zero if that is not known.
	Outliers time.Time
	Flush    bool   // closes everything
	Since    uint64 // the earliest batch behind the rows that were added
}

// Open returns a step that goes on from what was written back to store.
func Open(spec Spec, space KeySpace, state table.Ranger, batch Batch) (Step, error) {
	if spec.Rules != nil {
		return openSessions(spec, space, state, batch)
	}
	t, err := openGroupTable(state, spec.Values, func() columns { return newColumns(spec.Values) })
	return &totals{groupTable: t, spec: spec, batch: batch}, err
}

// totals is an aggregate whose groups all close at the end of the batch.
type totals struct {
	*groupTable
	spec  Spec
	batch Batch
}

func (t *totals) Add(rows [][]record.Value, origins []record.Origin) error {
	for i, row := range rows {
		t.keys = record.AppendKey(t.keys, row, t.spec.By)
		t.endKey()
		if t.ordered {
			t.stamps = append(t.stamps, t.batch.stamp(row, t.spec.Time, origins[i]))
		}
	}
	t.add(rows)
	return nil
}

func (t *totals) Full(budgetBytes int) bool { return t.sizeBytes() >= budgetBytes }

func (t *totals) Close(w table.Writer, budgetBytes int, _ Ending) (bool, error) {
	by := len(t.spec.By)
	row := make([]record.Value, by+len(t.spec.Values))
	return t.drain(w, budgetBytes, false, func(groups []int) (err error) {
		for i := 0; err == nil && i < len(groups); i++ {
			if err = unpackKey(t.index.key(groups[i]), row[:by]); err == nil {
				err = t.batch.Emit(row, t.columns.results(t.spec.Values, groups[i], row[by:]))
			}
		}
		return err
	})
}

func unpackKey(key []byte, fields []record.Value) (err error) {
	for i := 0; err == nil && i < len(fields); i++ {
		key, err = fields[i].Unpack(key)
	}
	return err
}
