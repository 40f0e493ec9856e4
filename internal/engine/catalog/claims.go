package catalog

import (
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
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
func (l *Catalog) BatchesWithClaims(p *plan.Plan) (batches []*Batch) {
	if p.Dedup == nil {
		return nil
	}
	oldest := l.Head.ForgetBefore
	if p.Dedup.TimeSlot >= 0 {
		oldest = l.Head.Clock.Add(-p.Dedup.Keep)
	}
	for _, b := range l.Batches {
		if b.Waiting == 0 && b.Rejects != nil && b.Claims == AllClaims && !b.Begin.Clock.Before(oldest) {
			batches = append(batches, b)
		}
	}
	return batches
}
