package plan

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

func digest(parts ...any) string { return fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprint(parts...))) }

// Digest stands for all that a batch in flight depends on: what frames carry,
// what the steps do with it, and how the output is written. Collector and
// workers must agree on it from the start of a batch to its end.
func (p *Plan) Digest() string {
	parts := []any{
		p.DedupIdentity(), p.KeepsRaw, p.ListsDuplicates(), p.Rejects.Forward != nil, p.Duplicates.Forward != nil,
	}
	for _, s := range p.Segments {
		parts = append(parts, s.layout(), s.lines, s.dedupAt, s.Totals)
		if s.Into != nil {
			parts = append(parts, s.describeAggregate())
		}
	}
	for _, s := range p.Stages {
		parts = append(parts, s.Route, s.Key, s.Carry)
	}
	for _, o := range p.Outputs {
		parts = append(parts, o.columns, o.Slots)
		if o.Topic != nil {
			parts = append(parts, o.Topic.Topic)
		}
	}
	for _, to := range p.Destinations() {
		parts = append(parts, to.Extension(), to.Delimiter, to.Spreadsheet, to.IsKafka(), to.Jobs != nil)
	}
	return digest(parts...)
}

// layout is what the digest takes from the columns. A field that Column gains must not
// change it, or the batches that an earlier release left unfinished could not be finished.
func (s *Segment) layout() []string {
	var columns []string
	for _, c := range s.Columns {
		columns = append(columns, fmt.Sprintf("{%s %v %t %s}", c.Name, c.Type, c.Sensitive, c.formula))
	}
	return columns
}

// typed spells out what some slots mean.
func (s *Segment) typed(slots []int) string {
	var parts []string
	for _, slot := range slots {
		c := s.Columns[slot]
		parts = append(parts, strings.TrimSpace(strings.TrimSuffix(fmt.Sprintf("%s (%s) = %s", record.Fold(c.Name), c.Type, c.formula), " = ")))
	}
	return strings.Join(parts, ", ")
}

// DedupIdentity spells out what the stored dedup keys mean and where they are.
// If it changed, old duplicates would pass unnoticed. It is empty with no dedup.
func (p *Plan) DedupIdentity() string {
	if p.Dedup == nil {
		return ""
	}
	input := p.Segments[0]
	identity := "on " + input.typed(p.Dedup.Slots)
	if len(p.Dedup.Slots) == 0 {
		var altered []int
		for i, f := range p.Fields {
			if f.Type != record.String || record.Fold(f.From) != record.Fold(f.Name) {
				altered = append(altered, i)
			}
		}
		input.sortByName(altered)
		identity = strings.TrimSuffix("on all fields, with "+input.typed(altered), ", with ")
	}
	if first := p.Stages[0]; first.Route == ByKey {
		identity += ", partitioned by " + input.typed(first.Key)
	}
	if p.Dedup.TimeSlot >= 0 {
		return identity + ", aged by record time"
	}
	return identity + ", aged by arrival"
}

// DedupPlace names the fields that decide where a dedup key is stored; none if that is the whole record.
func (p *Plan) DedupPlace() (fields []string) {
	slots := p.Dedup.Slots
	if p.Stages[0].Route == ByKey {
		slots = p.Stages[0].Key
	}
	for _, slot := range slots {
		fields = append(fields, p.Segments[0].Columns[slot].Name)
	}
	return fields
}

// DedupIdentityBy returns the DedupIdentity that the workflow would have with other partition.id_fields.
func (p *Plan) DedupIdentityBy(idFields []string) string {
	w := *p.Workflow
	w.Partition.IDFields = nil
	for _, name := range idFields {
		w.Partition.IDFields = append(w.Partition.IDFields, profiles.Ref{Name: name})
	}
	other, err := planOf(&w)
	if err != nil {
		return ""
	}
	return other.DedupIdentity()
}

// Identity spells out what an aggregate's stored state means. It is the zero value
// for one that stores nothing between batches.
type Identity struct {
	Key      string `json:"key,omitempty"`      // all that is stored depends on this
	Values   string `json:"values,omitempty"`   // open sessions depend on this
	Counters string `json:"counters,omitempty"` // what delta has billed depends on this
}

// Identities returns each aggregate's identity.
func (p *Plan) Identities() (all []Identity) {
	for _, stage := range p.Stages {
		if stage.Aggregate != nil {
			all = append(all, p.identity(stage))
		}
	}
	return all
}

func (p *Plan) identity(stage Stage) (id Identity) {
	spec, segment := stage.Aggregate, p.Segments[stage.Segment]
	if spec.Rules == nil {
		return id
	}
	id.Key = "by " + segment.typed(spec.By)
	if len(stage.Key) < len(spec.By) {
		id.Key += ", partitioned by " + segment.typed(stage.Key)
	}
	if spec.Folds() {
		id.Key += ", with no when, idle or delta"
	}
	var values, counters []string
	for _, call := range spec.Values {
		argument := ""
		if call.Field >= 0 { // not its formula: a new price applies from now on, but another field is another unit
			argument = strings.TrimSpace(record.Fold(segment.Columns[call.Field].Name) + " " + call.Type.String())
		}
		if call.Function != "close_reason" { // which stores nothing
			values = append(values, fmt.Sprintf("%s = %s(%s)", record.Fold(call.Name), call.Function, argument))
		}
		if call.Function == "delta" {
			counters = append(counters, segment.typed([]int{call.Field}))
		}
	}
	id.Values = strings.Join(values, ", ")
	if counters != nil {
		id.Counters = strings.Join(counters, ", ") + ", " + id.Key
	}
	if spec.Time >= 0 {
		id.Values += ", timed by " + record.Fold(segment.Columns[spec.Time].Name)
	}
	if spec.Rules.Window != nil {
		id.Values += ", in windows of " + spec.Rules.Window.String()
	}
	for _, value := range spec.Rules.Totals {
		id.Values += ", with the control total " + record.Fold(spec.Values[value].Name)
	}
	return id
}
