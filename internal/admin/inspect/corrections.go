package inspect

import (
	"cmp"
	"math"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/table"
)

// MadeCorrection is one in the audit.
type MadeCorrection struct {
	Batch uint64    `json:"batch"`
	At    time.Time `json:"at"`
	catalog.Correction
}

// CorrectionPage is a page of those, the latest first.
type CorrectionPage struct {
	Corrections []MadeCorrection `json:"corrections"`
	Next        uint64           `json:"next,omitempty"`
}

// Corrections returns up to limit that are published, from a batch back. 0 is the latest.
func (r *Reader) Corrections(from uint64, limit int) (CorrectionPage, error) {
	page := CorrectionPage{Corrections: []MadeCorrection{}}
	err := r.Catalog.EachCorrection(cmp.Or(from, math.MaxUint64), func(b *catalog.Batch) error {
		if len(page.Corrections) == limit {
			page.Next = b.Number
			return table.ErrStop
		}
		made := MadeCorrection{b.Number, b.AsPublished().Begin.Clock, *b.Correction}
		page.Corrections = append(page.Corrections, made)
		return nil
	})
	return page, err
}
