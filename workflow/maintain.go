package workflow

import "context"

// Rescale moves the workflow's state to another number of partitions. It finishes
// the batches under way first; on Kafka that takes a running worker. If it is
// interrupted, no new batch begins until it is called again.
func (w *Workflow) Rescale(ctx context.Context, o Options, partitions int) error {
	return w.inner.Rescale(ctx, o.internal(), partitions)
}

// MoveToKafka is Rescale from the embedded log in the data folder to the brokers.
// The embedded state stays, but takes no more batches.
func (w *Workflow) MoveToKafka(ctx context.Context, o Options, partitions int) error {
	return w.inner.MoveToKafka(ctx, o.internal(), partitions)
}

// Redo finishes the batches whose output folder was removed while they were under way.
// It first publishes their missing files again, except those named as received,
// which a reader has taken. It must see the folder as the workers do.
func (w *Workflow) Redo(ctx context.Context, o Options, received ...string) (Summary, error) {
	summary, err := w.inner.Redo(ctx, o.internal(), received...)
	return Summary(summary), err
}

// Adopt takes the files in the destination's manifests as collected, for a state that has been lost,
// restored, or left behind under another name. Call it when a run fails with [ErrBehind], and then run again.
func (w *Workflow) Adopt(ctx context.Context, o Options, note string) (Adoption, error) {
	adoption, err := w.inner.Adopt(ctx, o.internal(), note)
	return Adoption(adoption), err
}

// Adoption is what Adopt has taken from the manifests, and what they cannot bring back.
type Adoption struct {
	Batches int `json:"batches"`
	// Files is the inputs that count as collected from here on.
	Files int `json:"files"`
	// Lost says what the manifests cannot bring back, and what follows from that.
	Lost []string `json:"lost"`
}
