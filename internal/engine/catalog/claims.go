package catalog

import (
	"math"
	"slices"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/storage/table"
)

// Claims says which of a batch's rejects still hold the dedup key that they took.
type Claims string

// The claims.
const (
	AllClaims Claims = ""
	NoClaims  Claims = "none"
	// ClaimsOfCopied are those of records that a route has had a copy of, as a resend would be copied again.
	ClaimsOfCopied Claims = "copied"
)

// Cover reports whether a reject is among them.
func (c Claims) Cover(e *rejectlog.Entry) bool {
	return c == AllClaims || (c == ClaimsOfCopied && e.Flags&rejectlog.Copied != 0)
}

// BatchesWithClaims returns the finished batches whose rejects may have keys to free. It
// leaves out those so old that a key may have expired, and been taken by another record.
func (l *Catalog) BatchesWithClaims(p *plan.Plan) (batches []*Batch, _ error) {
	if p.Dedup == nil {
		return nil, nil
	}
	oldest := l.Head.ForgetBefore
	if p.Dedup.TimeSlot >= 0 {
		oldest = l.Head.Clock.Add(-p.Dedup.Keep)
	}
	err := l.eachListed(withClaims, 0, math.MaxUint64, true, func(b *Batch) error {
		if b.Begin.Clock.Before(oldest) {
			return table.ErrStop
		}
		batches = append(batches, b)
		return nil
	})
	slices.Reverse(batches)
	return batches, err
}
