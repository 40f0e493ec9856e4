package workflow

import (
	"context"

	"example.com/weir/internal/admin/inspect"
)

// Trace tells what an input file became, or what an output file came from. It takes a path or a name.
func (w *Workflow) Trace(ctx context.Context, o Options, file string) (*Trace, error) {
	trace, err := w.inner.Trace(ctx, o.internal(), file)
	return traceOf(trace), err
}

// Trace is what an input file became, or what an output file came from. It goes by
// batch: any input of a batch may have had a part in any row that the batch fed.
type Trace struct {
	File    string         `json:"file"`
	IsInput bool           `json:"is_input"`
	Inputs  []TracedInput  `json:"inputs"`
	Outputs []TracedOutput `json:"outputs"`
	// Rejected is why the file could not be read when it was last tried.
	Rejected string `json:"rejected,omitempty"`
	// OpenSessions may hold more of an input's records.
	OpenSessions int64 `json:"open_sessions"`
	// Partial means that some of the batches have left the audit, or are not finished.
	Partial bool `json:"partial,omitempty"`
}

// TracedInput is an input file in one batch.
type TracedInput struct {
	Batch  uint64 `json:"batch"`
	Replay bool   `json:"replay,omitempty"` // the batch replayed rejects of the file
	// Withdrawn is replaced or backed_out, if it no longer counts.
	Withdrawn string `json:"withdrawn,omitempty"`
	Input
}

// TracedOutput is an output file, and the batch that published it.
type TracedOutput struct {
	Batch uint64 `json:"batch"`
	Output
}

func traceOf(t *inspect.Trace) *Trace {
	if t == nil {
		return nil
	}
	return &Trace{
		File:    t.File,
		IsInput: t.IsInput,
		Inputs: convertAll(t.Inputs, func(in inspect.TracedInput) TracedInput {
			return TracedInput{Batch: in.Batch, Replay: in.Replay, Withdrawn: in.Withdrawn, Input: inputOf(in.Input)}
		}),
		Outputs: convertAll(t.Outputs, func(out inspect.TracedOutput) TracedOutput {
			return TracedOutput{Batch: out.Batch, Output: Output(out.Output)}
		}),
		Rejected:     t.Rejected,
		OpenSessions: t.OpenSessions,
		Partial:      t.Partial,
	}
}
