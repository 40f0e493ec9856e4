package inspect

import (
	"slices"
	"time"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
)

// Mask takes out what observers must not see of a workflow. The zero Mask takes out nothing.
type Mask struct{ plan *plan.Plan }

// MaskOf returns the mask for a plan's sensitive fields.
func MaskOf(p *plan.Plan) Mask {
	if !p.HasSensitive() {
		return Mask{}
	}
	return Mask{p}
}

// Hides reports whether the mask takes out anything.
func (m Mask) Hides() bool { return m.plan != nil }

// Record hides all of a record's text, since in a malformed one any value can be in any place.
func (m Mask) Record(text string) string {
	if m.Hides() && text != "" {
		return secret.Hidden
	}
	return text
}

// Reason takes the values out of a reason.
func (m Mask) Reason(text string) string {
	if m.Hides() {
		return groupOf(text, true)
	}
	return text
}

// Reject masks a reject.
func (m Mask) Reject(r *RejectJSON) {
	if m.Hides() {
		r.Reason, r.Raw, r.Corrected, r.RawBytes = m.Reason(r.Reason), m.Record(r.Raw), m.Record(r.Corrected), nil
	}
}

// Manifest leaves out the control totals of sensitive fields, which for a batch of one record are its values.
func (m Mask) Manifest(manifest *catalog.Manifest) {
	manifest.Totals = slices.DeleteFunc(manifest.Totals, func(t catalog.ControlTotal) bool {
		return m.Hides() && slices.ContainsFunc(m.plan.Segments[0].Columns, func(c plan.Column) bool {
			return c.Sensitive && record.Fold(c.Name) == record.Fold(t.Field)
		})
	})
}

// HidesKeys reports whether a search by key could show what is hidden.
func (m Mask) HidesKeys() bool {
	for i := 0; m.Hides() && i+1 < len(m.plan.Segments); i++ {
		for slot := range m.plan.Segments[i].Into.By {
			if m.plan.Segments[i+1].Columns[slot].Sensitive {
				return true
			}
		}
	}
	return false
}

// Session masks a session.
func (m Mask) Session(s *Session) {
	if !m.Hides() {
		return
	}
	before := m.plan.Segments[s.Aggregate-1]
	columns := m.plan.Segments[s.Aggregate].Columns
	timeHidden := before.Into.Time >= 0 && before.Columns[before.Into.Time].Sensitive
	if timeHidden {
		s.First = time.Time{}
		s.Last = time.Time{}
		s.ClosesAt = time.Time{}
	}
	for _, cells := range [][]Cell{s.Key, s.Values} {
		for i := range cells {
			if _, isTime := cells[i].Value.(time.Time); columns[i].Sensitive || (isTime && timeHidden) {
				cells[i].Value, cells[i].Text = secret.Hidden, secret.Hidden
			}
		}
		columns = columns[len(cells):]
	}
}
