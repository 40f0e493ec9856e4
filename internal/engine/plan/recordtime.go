package plan

import "slices"

// These functions give one of their arguments as it is.
var passOnUnchanged = []string{"min", "max", "first", "last"}

// TimeSlot returns the slot of an input row that record time goes by, or -1. It is the first
// time_field of an aggregate, followed back through earlier aggregates that pass it on unchanged.
func (p *Plan) TimeSlot() int {
	timed := slices.IndexFunc(p.Segments, func(s *Segment) bool { return s.Into != nil && s.Into.Time >= 0 })
	if timed < 0 {
		return -1
	}
	slot := p.Segments[timed].Into.Time
	for _, earlier := range slices.Backward(p.Segments[:timed]) {
		spec := earlier.Into // which has no window, as it has no time_field
		value := slot - len(spec.By)
		switch {
		case value < 0:
			slot = spec.By[slot]
		case value < len(spec.Values) && slices.Contains(passOnUnchanged, spec.Values[value].Function):
			slot = spec.Values[value].Field
		default:
			return -1
		}
	}
	return slot
}
