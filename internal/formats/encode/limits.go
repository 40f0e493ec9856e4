package encode

import (
	"math"

	"example.com/weir/internal/record"
)

// Fit returns a check that a row can be written with no value changed, or nil if every row can.
func (e *Encoder) Fit() func(row []record.Value) error {
	if e.parquet == nil {
		return nil
	}
	return e.parquet.Fit()
}

// MaxDraftBytes is the size at which the format needs a file to end.
func (e *Encoder) MaxDraftBytes() int64 {
	if e.parquet == nil {
		return math.MaxInt64
	}
	return e.parquet.MaxDraftBytes()
}

// MemoryToFinish is about how much Finish takes for a draft of some size. It is 0 if that is little.
func (e *Encoder) MemoryToFinish(draftBytes int64) int64 {
	if e.parquet == nil {
		return 0
	}
	return e.parquet.MemoryToFinish(draftBytes)
}
