package inspect

import (
	"slices"

	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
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
		return reject.Group(text, true)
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
		return m.hidesName(t.Field)
	})
}

func (m Mask) hidesName(name string) bool {
	isIt := func(c plan.Column) bool { return c.Sensitive && record.Fold(c.Name) == record.Fold(name) }
	return m.Hides() && slices.ContainsFunc(m.plan.Segments, func(s *plan.Segment) bool {
		return slices.ContainsFunc(s.Columns, isIt)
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

// inSessions reports which columns of an aggregate's rows are hidden, and whether its records' times are.
func (m Mask) inSessions(made *plan.Segment) (hidden []bool, timeHidden bool) {
	hidden = make([]bool, len(made.Columns))
	if !m.Hides() {
		return hidden, false
	}
	made = m.plan.Segments[made.Index]
	before := m.plan.Segments[made.Parent]
	timeHidden = before.Into.Time >= 0 && before.Columns[before.Into.Time].Sensitive
	for i, c := range made.Columns {
		hidden[i] = c.Sensitive || (c.Type == record.Timestamp && timeHidden)
	}
	return hidden, timeHidden
}
