package plan

import (
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Digest stands for all that a batch under way depends on. The collector and the
// workers must agree on it from the start of a batch to its end.
func (p *Plan) Digest() string { return p.facts().Digest() }

// DedupIdentity stands for what the stored dedup keys mean and where they are.
// If it changed, old duplicates would pass unnoticed. It is empty with no dedup.
func (p *Plan) DedupIdentity() string { return p.facts().DedupIdentity() }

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

// DedupPlace names the fields that decide which partition stores a dedup key.
// There are none if the whole record does.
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

// facts returns all of the plan that stored data depends on.
func (p *Plan) facts() *signature.Plan {
	facts := &signature.Plan{
		KeepsRaw:           p.KeepsRaw,
		ListsDuplicates:    p.ListsDuplicates(),
		ForwardsRejects:    p.Rejects.Forward != nil,
		ForwardsDuplicates: p.Duplicates.Forward != nil,
	}
	for _, s := range p.Segments {
		facts.Segments = append(facts.Segments, s.facts())
	}
	if p.Dedup != nil {
		facts.Dedup = p.dedupFacts(p.Dedup)
		if first := p.Stages[0]; first.Route == ByKey {
			facts.Dedup.PartitionedBy = first.Key
		}
	}
	for _, s := range p.Stages {
		facts.Stages = append(facts.Stages, signature.Stage{Route: uint8(s.Route), Key: s.Key, Carry: s.Carry})
		if s.Aggregate != nil {
			facts.Segments[s.Segment].Aggregate = s.aggregateFacts()
		}
		if b := s.Balance; b != nil {
			facts.Segments[s.Segment].Balance = &signature.Balance{
				By: b.By, Amount: b.Amount, Time: b.Time, Window: windowFacts(b.Window),
			}
		}
		if s.Dedup != nil {
			facts.Segments[s.Segment].Dedup = p.dedupFacts(s.Dedup)
		}
	}
	for _, o := range p.Outputs {
		output := signature.Output{Slots: o.Slots, Topic: o.topicName()}
		for _, c := range o.columns {
			output.Columns = append(output.Columns, signature.OutputColumn{Name: c.Name, Slot: c.Slot})
		}
		facts.Outputs = append(facts.Outputs, output)
	}
	for _, to := range p.Destinations() {
		facts.Destinations = append(facts.Destinations, signature.Destination{
			Extension:   to.Extension(),
			Delimiter:   to.Delimiter,
			Spreadsheet: to.Spreadsheet,
			Kafka:       to.IsKafka(),
			Queue:       to.Jobs != nil,
			PerBatch:    to.PerBatch,
		})
	}
	return facts
}

func (p *Plan) dedupFacts(of *Dedup) *signature.Dedup {
	d := &signature.Dedup{Key: of.Slots, ByRecordTime: of.TimeSlot >= 0}
	if len(d.Key) > 0 {
		return d
	}
	for slot, f := range p.Fields {
		if f.Type != record.String || record.Fold(f.From) != record.Fold(f.Name) {
			d.Altered = append(d.Altered, slot)
		}
	}
	p.Segments[0].sortByName(d.Altered)
	return d
}

func (s *Segment) facts() signature.Segment {
	facts := signature.Segment{Steps: s.stepFacts, DedupAt: s.dedupAt}
	if s.Name != AggregateName(s.Index) {
		facts.Name = s.Name
	}
	for _, c := range s.Columns {
		column := signature.Column{Name: c.Name, Type: c.Type, Sensitive: c.Sensitive, Formula: c.formula}
		facts.Columns = append(facts.Columns, column)
	}
	for _, flow := range s.Totals {
		facts.Totals = append(facts.Totals, signature.Total{In: flow.In, Out: flow.Out})
	}
	return facts
}

func (s *Stage) aggregateFacts() *signature.Aggregate {
	spec := s.Aggregate
	a := &signature.Aggregate{By: spec.By, PartitionedBy: s.Key, Time: spec.Time}
	for _, c := range spec.Values {
		value := signature.Value{Name: c.Name, Function: c.Function, Slot: c.Field, Type: c.Type, Gauge: c.Gauge}
		if c.Parameter.Type != record.Null {
			value.Parameter = c.Parameter.String()
		}
		a.Values = append(a.Values, value)
	}
	r := spec.Rules
	if r == nil {
		return a
	}
	a.Rules = &signature.Rules{
		Window:       windowFacts(r.Window),
		Manual:       r.Manual,
		When:         r.Ends,
		Idle:         r.Idle,
		Timeout:      r.Timeout,
		Grace:        r.Grace,
		EmitLate:     r.EmitLate,
		KeyPerWindow: spec.Folds(),
		Totals:       r.Totals,
	}
	return a
}

// reading stands for all that decides which value a field has for some text.
func reading(f profiles.Field) string {
	return signature.Field{
		From:          f.From,
		Type:          f.Type,
		ImpliedPlaces: f.ImpliedPlaces,
		Layout:        f.Layout,
		Zone:          f.Zone.String(), // UTC for nil
		RepeatedHour:  uint8(f.RepeatedHour),
	}.Encode()
}
