package aggregate

import (
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Step is an aggregate at work on one batch of one partition.
type Step interface {
	// Add takes in some rows of a chunk, and keeps nothing that points into them.
	Add(c *record.Chunk, rows record.Rows) error
	// Full reports whether the step holds more than its budget, so that it is time to commit.
	Full(budgetBytes int) bool
	// Flush writes back what the step holds. Call it for every commit.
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
	// Replay means that the records were rejects.
	Replay bool
	// AllowsLate reports a record that makes a further row if it is late, whatever the
	// rules say, as it is replayed after being rejected as late.
	AllowsLate func(c *record.Chunk, row int) bool
	// AllowsAllLate means that any late record does so.
	AllowsAllLate bool

	// RejectsLate overrules both, as a further row would give another figure than the record in its own row.
	RejectsLate bool

	// Closing, which may be nil, is told the times of a session's first and last records just before its row is
	// emitted. They are zero if the Spec Folds.
	Closing func(first, last time.Time)
	// ChecksCounters means that Reject can also take a record that a counter cannot follow.
	// Otherwise such a record counts, and its row has a flaw.
	ChecksCounters bool
	// Outcome is kept up to date. Commit it with the step's changes.
	Outcome *Outcome
}

// Ending is how a batch ends. It is the same in every partition.
type Ending struct {
	RecordTime time.Time
	// Records after Outliers are too far beyond all others to have moved record time.
	// It is zero if that is not known.
	Outliers time.Time
	// Flush closes everything but the windows of Manual rules, or if Picks is set, that of the keys it picks.
	Flush bool
	Picks func(by []record.Value) bool
	// OpenedBy, unless it is 0, keeps a flush to the keys that have a session with records of that batch or earlier.
	OpenedBy uint64
	// Through closes the windows that end by then, for good.
	Through time.Time
	Since   uint64 // the earliest batch behind the rows that were added
}

// Open returns a step that goes on from what was written back to a partition's state.
// Only an aggregate with Rules uses its key space.
func Open(spec Spec, space KeySpace, state table.Ranger, batch Batch) (Step, error) {
	if spec.Rules != nil {
		return openSessions(spec, space, state, batch)
	}
	return openTotals(spec, state, batch)
}
