package catalog

import (
	"example.com/weir/internal/storage/table"
)

// The kinds of action that settle a difference between the state and the destination.
const (
	Adopted       = "adopted"
	StartedAfresh = "started_afresh"
)

// Lineage is how a state relates to others that have published to its destination.
// A state is named as its files are, by its workflow and its id.
type Lineage struct {
	// Afresh means that nothing counts which was published before this state's first batch.
	Afresh bool `json:"afresh,omitempty"`
	// Accounted is the last batch of each other state that an operator has decided on.
	Accounted map[string]uint64 `json:"accounted,omitempty"`
	// Adopted is the states whose work this one carries on.
	Adopted []string `json:"adopted,omitempty"`
}

// Skipped is batches that were published without this state. The next batch tells the partitions.
type Skipped struct {
	Batches uint64 `json:"batches,omitempty"`
	// Sequences is the last {seq} that they gave each name.
	Sequences map[string]int64 `json:"sequences,omitempty"`
}

// SkipTo has the next batch follow one that was published without this state. No batch may be unfinished.
func (h *Head) SkipTo(batch uint64) {
	if batch > h.Batch {
		h.Skipped.Batches += batch - h.Batch
		h.Batch, h.Published = batch, batch
	}
}

// Processed is the latest batch that the partitions know of.
func (h *Head) Processed() uint64 { return h.Batch - h.Skipped.Batches }

// Note records an action that is on no reject.
func (l *Catalog) Note(w table.Writer, a Action) {
	a.Of = append([]uint64{}, a.Of...)
	l.addAction(w, a)
}
