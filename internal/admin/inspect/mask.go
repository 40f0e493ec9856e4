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
		isIt := func(c plan.Column) bool { return c.Sensitive && record.Fold(c.Name) == record.Fold(t.Field) }
		return m.Hides() && slices.ContainsFunc(m.plan.Segments, func(s *plan.Segment) bool {
			return slices.ContainsFunc(s.Columns, isIt)
		})
	})
}

// HidesKeys reports whether a search by key could show what is hidden.
func (m Mask) HidesKeys() bool {
	return m.Hides() && slices.ContainsFunc(m.plan.Segments, func(s *plan.Segment) bool {
		return s.Into != nil && slices.ContainsFunc(s.Into.By, func(slot int) bool { return s.Columns[slot].Sensitive })
	})
}

// HidesConditions reports whether those of a preview could show what is hidden.
func (m Mask) HidesConditions(v *plan.Preview) bool {
	for output, matches := range v.Wanted {
		for _, match := range matches {
			if m.hidesSlot(v.Plan.Outputs[output].Segment, match.Slot) {
				return true
			}
		}
	}
	return false
}

func (m Mask) hidesSlot(segment, slot int) bool {
	return m.Hides() && m.plan.Segments[segment].Columns[slot].Sensitive
}

// Session masks a session.
func (m Mask) Session(s *Session) {
	if !m.Hides() {
		return
	}
	made := m.plan.Numbered()[s.Aggregate-1]
	before, columns := m.plan.Segments[made.Parent], made.Columns
	timeHidden := before.Into.Time >= 0 && before.Columns[before.Into.Time].Sensitive
	if timeHidden {
		s.First = time.Time{}
		s.Last = time.Time{}
	}
	if timeHidden || (before.Into.Rules.Window != nil && columns[len(before.Into.By)].Sensitive) {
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
