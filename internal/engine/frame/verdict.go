package frame

import (
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
)

// Verdict is what is to become of a record unless it is a duplicate, as the
// collector has worked it out: a fate, some flags, and a bit for each route.
type Verdict int64

const (
	fateMask    = 1<<3 - 1
	routesShift = 8
)

// The flags. They are for a replayed record.
const (
	Claimed   Verdict = 1 << (3 + iota) // its dedup key is known from its own first pass
	AllowLate                           // it was rejected as late, and so makes a further row
	Copied                              // routes that take copies have had it
)

// NewVerdict returns a verdict with no flags.
func NewVerdict(fate tally.Fate, routes uint64) Verdict {
	return Verdict(fate) | Verdict(routes<<routesShift)
}

// VerdictOf reverses Value.
func VerdictOf(v *record.Value) Verdict { return Verdict(v.N) }

// Value returns the verdict for a row's slot. The usual one is a null.
func (v Verdict) Value() record.Value {
	if v == 0 {
		return record.Value{}
	}
	return record.Value{Type: record.Int, N: int64(v)}
}

// Fate returns the fate.
func (v Verdict) Fate() tally.Fate { return tally.Fate(v & fateMask) }

// Routes returns a bit for each output that is to have the record.
func (v Verdict) Routes() uint64 { return uint64(v) >> routesShift }
