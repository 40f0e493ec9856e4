package catalog

import (
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record/tally"
)

// Written is what some batches have written of each control total. The zero value has none.
type Written map[plan.Total]tally.Amount

func (w *Written) add(total plan.Total, more tally.Amount) {
	if *w == nil {
		*w = Written{}
	}
	(*w)[total] = tally.Amount{Decimal: (*w)[total].Add(more.Decimal)}
}

// AddBatch adds what one more has written.
func (w *Written) AddBatch(b *Batch) {
	for _, t := range b.ControlTotals() {
		w.add(plan.Total{Field: t.Field, Branch: t.Branch}, t.Written)
	}
}

// Merge adds another sum.
func (w *Written) Merge(other Written) {
	for total, more := range other {
		w.add(total, more)
	}
}
