package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Basis is the fields in which a duplicate is compared with the record that was kept.
// They are fields as they are read, so no new price or formula makes a repeat differ.
// A Basis outlives the plan that made it, for as long as its keys are remembered.
type Basis struct {
	Readings []string `json:"readings,omitempty"` // how each field is read
	// Others adds the text of every column but those in Except, as when all pass through.
	Others bool     `json:"others,omitempty"`
	Except []string `json:"except,omitempty"`
}

// ID names the basis in stored keys. It is never 0.
func (b Basis) ID() uint32 {
	return uint32(xxh3.HashString(fmt.Sprintf("%q %v %q", b.Readings, b.Others, b.Except))) | 1
}

// Compared is a slot of a Basis, under a name that is the same in every plan.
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
	reaches := p.reaching()
	for slot, f := range p.Fields {
		if b.Others && (!reaches[slot] || !isPlainText(f)) {
			b.Except = append(b.Except, record.Fold(f.From))
		}
	}
	for slot, f := range p.Fields {
		if reaches[slot] && !b.amongOthers(f.From) {
			b.Readings = append(b.Readings, reading(f))
		}
	}
	slices.Sort(b.Readings)
	slices.Sort(b.Except)
	return b, b.Others || len(b.Readings) > 0
}

func (b Basis) amongOthers(column string) bool {
	return b.Others && !slices.Contains(b.Except, record.Fold(column))
}

// BasisSlots returns where a row has the fields of a basis, in a batch with some columns
// that no field reads. It reports false if this plan does not read them as that basis did.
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
		if b.amongOthers(f.From) && !taken[f.From] {
			readable = readable && isPlainText(f)
			all = append(all, Compared{record.Fold(f.From), slot})
			taken[f.From] = true
		}
	}
	for i, column := range extras {
		if b.amongOthers(column) {
			all = append(all, Compared{record.Fold(column), p.FirstExtra() + i})
		}
	}
	return all, readable
}

// isPlainText reports a field whose value is what its column would pass through as.
func isPlainText(f profiles.Field) bool {
	return f.Type == record.String && !strings.Contains(f.From, ".")
}

// reading spells out all that decides which value a field has for some text.
func reading(f profiles.Field) string {
	kind := f.Type
	if kind == record.Int {
		kind = record.Decimal // they compare alike
	}
	return fmt.Sprintf("%q %s %d %q %v %d", f.From, kind, f.ImpliedPlaces, f.Layout, f.Zone, f.RepeatedHour)
}

// reaching marks the slots of an input row that have a part in some output: in a
// value, or in whether and where a row goes. The dedup key is not among them.
func (p *Plan) reaching() []bool {
	var later []bool // of the next segment
	for i, s := range slices.Backward(p.Segments) {
		reaches := make([]bool, len(s.Columns))
		for _, slot := range p.endUses(i, later) {
			reaches[slot] = true
		}
		// A slot is computed from earlier ones only.
		for slot := len(reaches) - 1; slot >= 0; slot-- {
			if i == 0 && p.Dedup != nil && slices.Contains(p.Dedup.Slots, slot) {
				reaches[slot] = false
			}
			for _, from := range s.sources[slot] {
				if reaches[slot] && from >= 0 {
					reaches[from] = true
				}
			}
		}
		later = reaches
	}
	return later
}

// endUses returns the slots that a segment's conditions, outputs and aggregate use.
// Of the aggregate's values, only those count that reach an output in the next segment.
func (p *Plan) endUses(segment int, later []bool) []int {
	s := p.Segments[segment]
	used := slices.Clone(s.deciding)
	for _, flow := range s.Totals {
		used = union(used, flow.In, flow.Out)
	}
	for _, o := range p.Outputs {
		if o.Segment != segment {
			continue
		}
		used = union(used, o.Slots...)
		for _, c := range o.columns {
			used = union(used, c.Slot)
		}
	}
	if s.Into == nil {
		return used
	}
	used = union(union(used, s.Into.By...), s.Into.Time)
	firstValue := p.Segments[segment+1].Given - len(s.Into.Values)
	for i, call := range s.Into.Values {
		if later[firstValue+i] {
			used = union(used, call.Field)
		}
	}
	return used
}

// decide notes slots that decide whether or where a row goes. Before dedup they
// do not count, as a record and its duplicate have both got past them.
func (p *planner) decide(slots []int) {
	if p.Dedup != nil {
		p.now.deciding = union(p.now.deciding, slots...)
	}
}
