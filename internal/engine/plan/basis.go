package plan

import (
	"slices"
	"strings"

	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Basis is the fields in which a duplicate is compared with the record that was kept.
// It outlives the plan that made it, for as long as its keys are remembered.
type Basis = signature.Basis

// Compared is a slot of a Basis, under a name that is the same in every plan. The name seeds stored sums.
type Compared struct {
	Name string
	Slot int
}

// Basis returns the fields that reach an output, or false if no duplicate is to be compared.
func (p *Plan) Basis() (b Basis, compares bool) {
	if p.Dedup == nil || p.Dedup.AcceptConflicts || len(p.Dedup.Slots) == 0 {
		return b, false
	}
	b.Others = p.PassesThrough()
	reaches := p.reachingOutput()
	for slot, f := range p.Fields {
		if b.Others && (!reaches[slot] || !isPlainText(f)) {
			b.Except = append(b.Except, record.Fold(f.From))
		}
	}
	for slot, f := range p.Fields {
		if reaches[slot] && !amongOthers(b, f.From) {
			b.Readings = append(b.Readings, reading(f))
		}
	}
	slices.Sort(b.Readings)
	slices.Sort(b.Except)
	return b, b.Others || len(b.Readings) > 0
}

// amongOthers reports whether a basis compares a column as text, with no reading of its own.
func amongOthers(b Basis, column string) bool {
	return b.Others && !slices.Contains(b.Except, record.Fold(column))
}

// BasisSlots returns where an input row has the fields of a basis, in a batch with some extra
// columns that no field reads. It reports false if this plan does not read them as that basis did.
func (p *Plan) BasisSlots(b Basis, extras []string) (all []Compared, readable bool) {
	readable = !b.Others || p.PassesThrough()
	for _, wanted := range b.Readings {
		slot := slices.IndexFunc(p.Fields, func(f profiles.Field) bool { return reading(f) == wanted })
		if slot < 0 {
			readable = false
			continue
		}
		all = append(all, Compared{wanted, slot})
	}
	taken := map[string]bool{} // two fields can read one column
	for slot, f := range p.Fields {
		if amongOthers(b, f.From) && !taken[f.From] {
			readable = readable && isPlainText(f)
			all = append(all, Compared{record.Fold(f.From), slot})
			taken[f.From] = true
		}
	}
	for i, column := range extras {
		if amongOthers(b, column) {
			all = append(all, Compared{record.Fold(column), p.FirstExtra() + i})
		}
	}
	return all, readable
}

// isPlainText reports a field whose value is what its column would pass through as.
func isPlainText(f profiles.Field) bool {
	return f.Type == record.String && !strings.Contains(f.From, ".")
}

// reachingOutput marks the slots of an input row that have a part in some output: in a value,
// or in whether and where a row goes. The dedup key is left out, as duplicates agree in it.
func (p *Plan) reachingOutput() []bool {
	if p.Dedup == nil {
		return p.reaching(p.Segments[0], nil)
	}
	return p.reaching(p.Segments[0], p.Dedup.Slots)
}

// reaching is like reachingOutput, for the rows that enter a segment, and with some slots left out.
func (p *Plan) reaching(s *Segment, except []int) []bool {
	reaches := make([]bool, len(s.Columns))
	for _, user := range p.below(s.Index) {
		if user.Shape != s.Shape {
			continue
		}
		for _, slot := range p.endUses(user) {
			reaches[slot] = true
		}
	}
	// A slot is computed from earlier ones only.
	for slot, c := range slices.Backward(s.Columns) {
		reaches[slot] = reaches[slot] && !slices.Contains(except, slot)
		for _, from := range c.from {
			if reaches[slot] && from >= 0 {
				reaches[from] = true
			}
		}
	}
	return reaches
}

// findCompared finds what the dedup that begins a segment compares duplicates in, and has it read that and its key.
func (p *planner) findCompared(s *Segment) {
	d, before := s.dedup, p.Segments[s.Parent]
	reaches := p.reaching(s, d.Slots)
	for _, field := range d.AsRead {
		if len(d.Slots) > 0 && !d.AcceptConflicts && reaches[field.Slot] {
			d.Compared = append(d.Compared, field)
		}
		if len(d.Slots) == 0 || reaches[field.Slot] {
			before.reads = union(before.reads, field.Slot)
		}
	}
	d.ComparesExtras = len(d.Slots) > 0 && !d.AcceptConflicts && s.needsExtras
	before.reads = union(before.reads, d.Dating.Slot)
}

// endUses returns the slots that a segment's conditions, outputs, dedup and aggregate use.
// Of the aggregate's values, only those count that reach an output.
func (p *Plan) endUses(s *Segment) []int {
	used := slices.Clone(s.deciding)
	for _, flow := range s.Totals {
		used = union(used, flow.In, flow.Out)
	}
	for _, o := range p.Outputs {
		if o.Segment == s.Index {
			used = union(used, o.reads()...)
		}
	}
	if s.dedup != nil {
		used = union(used, s.dedup.Slots...)
	}
	if s.Into == nil {
		return used
	}
	used = union(union(used, s.Into.By...), s.Into.Time)
	if s.Into.Rules != nil {
		used = union(used, anchorSlot(s.Into.Rules.Window))
	}
	made := p.Segments[s.Index+1]
	later, firstValue := p.reaching(made, nil), made.Given-len(s.Into.Values)
	for i, call := range s.Into.Values {
		if later[firstValue+i] {
			used = union(used, call.Field)
		}
	}
	return used
}
