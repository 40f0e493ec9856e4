package plan

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/internal/suggest"
	"example.com/weir/profiles"
)

// New plans a workflow. Its error is a *profiles.Error.
func New(w *profiles.Workflow) (*Plan, error) {
	p := &Plan{Workflow: w, Fields: slices.Clone(w.Collect.Fields)}
	var aggregates []*aggregate.Spec
	var shapes [][]Column // of each aggregate's rows
	for i, step := range w.Steps {
		if step.Dedup != nil {
			if i > 0 {
				return nil, step.At.Errorf("dedup must be the first stateful step, and there can be one: " +
					"after that, records no longer arrive in the order that decides which duplicate wins")
			}
			if err := p.planDedup(step.Dedup); err != nil {
				return nil, err
			}
			continue
		}
		spec, output, err := p.planAggregate(step.Aggregate)
		if err != nil {
			return nil, err
		}
		aggregates, shapes, p.Output = append(aggregates, spec), append(shapes, output), output
	}

	first := p.firstStage(aggregates)
	if p.Dedup != nil && first.Aggregate == nil || len(aggregates) == 0 {
		p.Stages = append(p.Stages, first)
	}
	for i, spec := range aggregates {
		stage := Stage{Input: first.Input, Key: spec.By, Carry: usedBy(spec), Aggregate: spec}
		switch {
		case i > 0:
			stage.Input = shapes[i-1]
		case first.Aggregate != nil:
			stage = first
		}
		p.Stages = append(p.Stages, stage)
	}
	return p, nil
}

// field resolves a name in the current row. Any name is a column of the input,
// but after an aggregate only its own columns exist.
func (p *Plan) field(ref profiles.Ref) (int, record.Type, error) {
	columns := p.Output
	if columns == nil {
		columns = p.inputColumns()[:len(p.Fields)]
	}
	if i := indexOf(columns, ref.Name); i >= 0 {
		return i, columns[i].Type, nil
	}
	if p.Output != nil {
		return 0, 0, ref.At.Errorf("the aggregate before this step has no field %q; the nearest is %q",
			ref.Name, suggest.Nearest(ref.Name, names(columns)))
	}
	if given := p.Collect.Columns; len(given) > 0 &&
		!slices.ContainsFunc(given, func(c string) bool { return record.Fold(c) == record.Fold(ref.Name) }) {
		return 0, 0, ref.At.Errorf("%q is not in collect.columns; the nearest is %q", ref.Name, suggest.Nearest(ref.Name, given))
	}
	p.Fields = append(p.Fields, profiles.Field{Name: ref.Name, From: ref.Name, Type: record.String})
	return len(p.Fields) - 1, record.String, nil
}

func indexOf(columns []Column, name string) int {
	if i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c Column) bool { return record.Fold(c.Name) == record.Fold(name) })
}

func (p *Plan) inputColumns() []Column {
	var columns []Column
	for _, f := range p.Fields {
		columns = append(columns, Column{f.Name, f.Type})
	}
	return append(columns, Column{"dedup key", record.String})
}

func (p *Plan) planDedup(d *profiles.Dedup) error {
	p.Dedup = &Dedup{Keep: d.Keep, TimeField: -1}
	for _, ref := range d.Fields {
		i, _, err := p.field(ref)
		if err != nil {
			return err
		}
		p.Dedup.Fields = append(p.Dedup.Fields, i)
	}
	p.sortByName(p.Dedup.Fields)
	if ref := d.TimeField; ref.Name != "" {
		i, t, err := p.field(ref)
		if err != nil {
			return err
		}
		if t != record.Timestamp {
			return ref.At.Errorf("time_field: %s is a %s; declare `%s: timestamp` under collect.fields", ref.Name, t, ref.Name)
		}
		p.Dedup.TimeField = i
	}
	return nil
}

// sortByName keeps a key the same when its fields are listed in another order.
func (p *Plan) sortByName(fields []int) {
	slices.SortFunc(fields, func(a, b int) int {
		return strings.Compare(record.Fold(p.Fields[a].Name), record.Fold(p.Fields[b].Name))
	})
}

func (p *Plan) planAggregate(a *profiles.Aggregate) (*aggregate.Spec, []Column, error) {
	spec, output := &aggregate.Spec{}, []Column{}
	for _, ref := range a.By {
		i, t, err := p.field(ref)
		if err != nil {
			return nil, nil, err
		}
		spec.By, output = append(spec.By, i), append(output, Column{ref.Name, t})
	}
	for _, v := range a.Values {
		call := aggregate.Call{Name: v.Name, Function: v.Function, Field: -1}
		var err error
		if v.Field.Name != "" {
			if call.Field, call.Type, err = p.field(v.Field); err != nil {
				return nil, nil, err
			}
		}
		t, err := call.Result()
		if err != nil {
			return nil, nil, v.Field.At.Errorf("%s: %v, and %s is a %s; give its type under collect.fields, such as `%s: decimal`",
				v.Name, err, v.Field.Name, call.Type, v.Field.Name)
		}
		if slices.Contains(names(output), v.Name) {
			return nil, nil, v.Field.At.Errorf("%s is already a `by` field; give the value another name", v.Name)
		}
		spec.Values, output = append(spec.Values, call), append(output, Column{v.Name, t})
	}
	return spec, output, nil
}

// firstStage plans the stage that the collector sends to. It takes in the first
// aggregate if one key serves that too.
func (p *Plan) firstStage(aggregates []*aggregate.Spec) Stage {
	var next *aggregate.Spec
	if len(aggregates) > 0 {
		next = aggregates[0]
	}
	suitsDedup := func(field int) bool {
		return p.Dedup == nil || len(p.Dedup.Fields) == 0 || slices.Contains(p.Dedup.Fields, field)
	}
	suitsNext := func(field int) bool { return next != nil && slices.Contains(next.By, field) }

	stage := Stage{Key: p.preferredKey(func(field int) bool {
		return suitsDedup(field) && (p.Dedup != nil || next == nil || suitsNext(field))
	})}
	if stage.Key == nil && next != nil {
		stage.Key = slices.DeleteFunc(slices.Clone(next.By), func(field int) bool { return !suitsDedup(field) })
	}
	p.sortByName(stage.Key)
	switch {
	case next != nil && (p.Dedup == nil || len(stage.Key) > 0 && every(stage.Key, suitsNext)):
		stage.Aggregate = next
	case len(stage.Key) == 0 && p.Dedup == nil:
		stage.Route = ByOrigin
	case len(stage.Key) == 0:
		stage.Route = ByFingerprint
	}

	stage.Input = p.inputColumns()
	if next != nil {
		stage.Carry = usedBy(next)
	} else {
		for i := range p.Fields {
			stage.Carry = append(stage.Carry, i)
		}
	}
	if p.Dedup != nil {
		if t := p.Dedup.TimeField; t >= 0 && !slices.Contains(stage.Carry, t) {
			stage.Carry = append(stage.Carry, t)
		}
		stage.Carry = append(stage.Carry, p.KeySlot())
	}
	return stage
}

// preferredKey returns partition.id_fields, or nil if they could split what belongs together.
func (p *Plan) preferredKey(suits func(field int) bool) []int {
	output, declared := p.Output, len(p.Fields)
	p.Output = nil // id_fields name fields of the input
	defer func() { p.Output = output }()
	var key []int
	for _, ref := range p.Partition.IDFields {
		i, _, err := p.field(ref)
		if err != nil || !suits(i) {
			p.Fields = p.Fields[:declared]
			p.Notes = append(p.Notes, fmt.Sprintf("partition.id_fields is not used: records that the first step "+
				"must see together can differ in %s", ref.Name))
			return nil
		}
		key = append(key, i)
	}
	return key
}

func every(fields []int, holds func(int) bool) bool {
	return !slices.ContainsFunc(fields, func(field int) bool { return !holds(field) })
}

func usedBy(spec *aggregate.Spec) []int {
	used := slices.Clone(spec.By)
	for _, call := range spec.Values {
		if call.Field >= 0 && !slices.Contains(used, call.Field) {
			used = append(used, call.Field)
		}
	}
	return used
}

func names(columns []Column) []string {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}
