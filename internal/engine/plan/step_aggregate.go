package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// An aggregate's number is a byte in its state, and each is a topic.
const maxAggregates = 16

// aggregate plans an aggregate step. It ends a segment, and begins the one over the aggregate's rows.
func (p *planner) aggregate(a *profiles.Aggregate) (err error) {
	if err := p.checkRules(a); err != nil {
		return err
	}
	spec := &aggregate.Spec{}
	rules := &aggregate.Rules{
		Manual:      a.Close.Manual,
		Idle:        a.Close.Idle,
		Timeout:     a.Close.Timeout,
		Grace:       a.Close.Grace,
		Remember:    a.Remember,
		EmitLate:    a.EmitLate || !p.segment.ofInput,
		RestateLate: a.RestateLate,
	}
	if spec.By, rules.Joins, err = p.groupKey(a); err != nil {
		return err
	}
	columns, err := p.keyColumns(a, spec.By)
	if err != nil {
		return err
	}
	if spec.Time, err = p.timeField(a.TimeField); err != nil {
		return err
	}
	if spec.Time >= 0 {
		p.run(steps.Dated(a.TimeField.Name, spec.Time, "the aggregate"))
	}
	if rules.Window, err = p.window(a.Window); err != nil {
		return err
	}
	if rules.Ends, err = p.closeWhen(a.Close.When); err != nil {
		return err
	}
	for _, v := range a.Values {
		call, t, err := p.call(a, v)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(columns, func(c Column) bool { return c.Name == v.Name }) {
			return v.Argument.At.Errorf("%s is already a `by` field or a column of the window; "+
				"give the value another name", v.Name)
		}
		spec.Values = append(spec.Values, call)
		column := Column{Name: v.Name, Type: t, Sensitive: anySensitive(p.segment.Columns, call.Field)}
		if t == record.Timestamp {
			column.zone = p.segment.Columns[call.Field].zone
		}
		columns = append(columns, column)
	}
	if spec.Uses("time_weighted") {
		p.run(steps.DatedLevel(a.TimeField.Name, spec.Time))
	}
	if rules.StaysOpen() || rules.Joins >= 0 || spec.Uses("delta") {
		spec.Rules = rules
	}
	p.endSegment(Aggregated)
	firstValue := len(columns) - len(spec.Values)
	if err := p.carryTotals(spec.Values, firstValue, a.At); err != nil {
		return err
	}
	p.segment.Into = spec
	p.beginShape(Aggregated, &Shape{Columns: columns})
	p.endGiven()
	p.segment.order, p.reordered = slotsOf(p.segment.given[:firstValue]), true
	return nil
}

// checkRules refuses settings that do not go together.
func (p *planner) checkRules(a *profiles.Aggregate) error {
	someOnlyJoin := slices.ContainsFunc(a.Records, func(t profiles.RecordType) bool { return !t.Opens })
	last := slices.IndexFunc(a.Values, func(v profiles.Value) bool { return v.Function == "last" })
	level := slices.IndexFunc(a.Values, func(v profiles.Value) bool { return v.Function == "time_weighted" })
	c := a.Close
	switch {
	case p.counts[Aggregated] == maxAggregates:
		return a.At.Errorf("a workflow can have at most %d aggregates in a row", maxAggregates)
	case c.Manual && a.Window == nil:
		return a.At.Errorf("`close: manual` is for windows, which `weir close` then closes; " +
			"give the aggregate a window")
	case level >= 0 && (a.Window == nil || c.When != nil || c.Idle > 0 || c.Timeout > 0):
		return a.Values[level].Argument.At.Errorf("%s: time_weighted is of the whole of a window, "+
			"so the aggregate needs one, and no close.when, idle or timeout", a.Values[level].Name)
	case a.TimeField.Name == "" && (a.Window != nil || c.Idle > 0 || c.Grace > 0):
		return a.At.Errorf("window, close.idle and close.grace go by record time, so the aggregate needs a time_field")
	case c.Grace > 0 && a.Window == nil && c.Idle == 0 && c.When == nil:
		return a.At.Errorf("close.grace needs a window, close.when or close.idle to wait after")
	case a.EmitLate && last >= 0:
		v := a.Values[last]
		return v.Argument.At.Errorf("%s: last with `late: emit` would bill a counter twice, "+
			"in its row and in the late one; use delta, or `late: reject`", v.Name)
	case a.RestateLate && !p.segment.ofInput:
		return a.At.Errorf("`late: restate` is for the first aggregate, whose corrections reach this one too")
	case someOnlyJoin && a.Window != nil:
		return a.At.Errorf("`opens: false` cannot go with a window; " +
			"make the sessions first, and window them in a second aggregate")
	case someOnlyJoin && !p.segment.ofInput:
		return a.At.Errorf("`opens: false` is for the first aggregate only")
	}
	for _, gauge := range a.Gauges {
		i := slices.IndexFunc(a.Values, func(v profiles.Value) bool { return sameName(v.Name, gauge.Name) })
		if i < 0 || (a.Values[i].Function != "last" && a.Values[i].Function != "max") {
			return gauge.At.Errorf("gauges: %s is not the name of one of this aggregate's values that uses last or max",
				gauge.Name)
		}
	}
	return nil
}

// groupKey returns the slots of an aggregate's key, and the slot that is set in records which
// cannot open a session, or -1. With several kinds of record, a step fills new slots for both.
func (p *planner) groupKey(a *profiles.Aggregate) (by []int, joins int, err error) {
	joins = -1
	if a.Records == nil {
		by, err = p.fields(a.By)
		return by, joins, err
	}
	sameType := func(a, b int) bool { return p.segment.Columns[a].Type == p.segment.Columns[b].Type }
	var kinds []steps.Kind
	for _, t := range a.Records {
		if t.By == nil {
			t.By = a.By
		}
		kind, err := p.recordKind(t)
		if err != nil {
			return nil, 0, err
		}
		kinds = append(kinds, kind)
		if len(kind.By) != len(a.By) || !slices.EqualFunc(kind.By, kinds[0].By, sameType) {
			return nil, 0, t.When.At.Errorf("each kind of record needs as many `by` fields as the aggregate has, " +
				"and all kinds the same types")
		}
		if !t.Opens && joins < 0 {
			joins = p.addColumn(Column{Type: record.Bool})
		}
	}
	for i, ref := range a.By {
		var from []int
		for _, kind := range kinds {
			from = append(from, kind.By[i])
		}
		by = append(by, p.addColumn(Column{Name: ref.Name, Type: p.segment.Columns[from[0]].Type, from: from}))
	}
	p.run(steps.Classify(kinds, by, joins))
	return by, joins, nil
}

// recordKind plans one of the kinds of record that an aggregate takes.
func (p *planner) recordKind(t profiles.RecordType) (kind steps.Kind, err error) {
	kind.Opens = t.Opens
	if kind.When, err = p.condition("records.when", t.When); err != nil {
		return kind, err
	}
	if kind.By, err = p.fields(t.By); err != nil {
		return kind, err
	}
	limit := ""
	if !t.Opens {
		limit = ", into open sessions only"
	}
	facts := signature.RecordKind{Condition: kind.When.String(), By: kind.By, Opens: t.Opens}
	p.record(facts, "take records where %s by %s%s", kind.When, p.segment.list(kind.By, "nothing"), limit)
	return kind, nil
}

// keyColumns returns the columns that an aggregate's rows start with: its key, and its window if it has one.
func (p *planner) keyColumns(a *profiles.Aggregate, by []int) (columns []Column, err error) {
	for i, slot := range by {
		from := p.segment.Columns[slot]
		column := Column{Name: a.By[i].Name, Type: from.Type, Sensitive: from.Sensitive, zone: from.zone}
		columns = append(columns, column)
	}
	if a.Window == nil {
		return columns, nil
	}
	start := Column{Name: "window_start", Type: record.Timestamp, zone: a.Window.Zone}
	end := Column{Name: "window_end", Type: record.Timestamp, zone: a.Window.Zone}
	if anchor := a.Window.AnchorField.Name; anchor != "" && anySensitive(p.segment.Columns, p.segment.slotOf(anchor)) {
		start.Sensitive, end.Sensitive = true, true
	}
	for _, ref := range a.By {
		if ref.Name == start.Name || ref.Name == end.Name {
			return nil, ref.At.Errorf("this aggregate's own window makes %s; "+
				"leave it out of `by`, or map it to another name first", ref.Name)
		}
	}
	return append(columns, start, end), nil
}

// closeWhen returns the slot that is true in a record which ends its session, or -1 with no condition.
func (p *planner) closeWhen(when *profiles.Ref) (int, error) {
	if when == nil {
		return -1, nil
	}
	if _, err := p.condition("close.when", *when); err != nil {
		return -1, err
	}
	slot, _, err := p.value("close.when", *when)
	return slot, err
}

// call plans one of an aggregate's values, and returns the type of its result.
func (p *planner) call(a *profiles.Aggregate, v profiles.Value) (call aggregate.Call, result record.Type, err error) {
	call = aggregate.Call{
		Name:     v.Name,
		Function: v.Function,
		Field:    -1,
		Argument: v.Argument.Name,
		Gauge:    slices.ContainsFunc(a.Gauges, func(r profiles.Ref) bool { return sameName(r.Name, v.Name) }),
	}
	if v.Argument.Name != "" {
		if call.Field, call.Type, err = p.value(v.Name, v.Argument); err != nil {
			return call, 0, err
		}
	}
	if result, err = call.Result(); err != nil {
		return call, 0, v.Argument.At.Errorf("%s: %v, and %s is %s; "+
			"give its type under collect.fields, such as `%s: decimal`",
			v.Name, err, v.Argument.Name, call.Type.A(), v.Argument.Name)
	}
	if f := registry.Functions.Get(v.Function); f != nil {
		call.Field = p.functionState(f, v.Name, call.Field)
	}
	if v.Function == "percentile" {
		call.Parameter, err = parsePercent(v)
	} else if v.Parameter != "" {
		call.Parameter, err = parseWrap(v, call.Type)
	}
	return call, result, err
}

// functionState returns a slot with the state that a registered function starts from its
// argument. A step makes that, so that a failure in the user's code rejects only one record.
func (p *planner) functionState(f *registry.Function, name string, argument int) (slot int) {
	start := &registry.Step{
		Writes: make([]registry.Field, 1),
		Run: func(in, out []record.Value) (keep bool, err error) {
			if in[0].Type != record.Null {
				out[0].Type = record.String
				out[0].Text, err = f.Start(in[0])
			}
			return true, err
		},
	}
	slot = p.addColumn(Column{
		Type:        record.String,
		from:        []int{argument},
		formula:     signature.FunctionState{Of: argument},
		description: p.segment.label(argument),
	})
	p.run(steps.Registered(name, start, []int{argument}, slot))
	return slot
}

// parseWrap reads the second argument of delta, for a counter of the given type.
func parseWrap(v profiles.Value, counter record.Type) (wrap record.Value, err error) {
	parser := record.Parser{Type: record.Decimal}
	if err := parser.Parse([]byte(v.Parameter), &wrap); err != nil || !wrap.Decimal().IsPos() {
		return wrap, v.Argument.At.Errorf("%s: %q is not the value at which a counter wraps; "+
			"write a number above 0, such as 4294967296 for 32 bits", v.Name, v.Parameter)
	}
	wrap = wrap.Trimmed()
	if counter == record.Int && wrap.Scale > 0 {
		return wrap, v.Argument.At.Errorf("%s: %s is an int, so it cannot wrap at %s",
			v.Name, v.Argument.Name, v.Parameter)
	}
	return wrap, nil
}

// parsePercent reads the second argument of percentile.
func parsePercent(v profiles.Value) (percent record.Value, err error) {
	parser := record.Parser{Type: record.Decimal}
	err = parser.Parse([]byte(v.Parameter), &percent)
	all := record.Value{Type: record.Int, N: 100}
	if err != nil || percent.Decimal().IsNeg() || record.Compare(&percent, &all) > 0 {
		return percent, v.Argument.At.Errorf("%s: %q is not a percentage from 0 to 100", v.Name, v.Parameter)
	}
	if percent.Decimal().IsPos() && record.Compare(&percent, &record.Value{Type: record.Int, N: 1}) < 0 {
		return percent, v.Argument.At.Errorf("%s: percentile takes a percentage, so for %s of all write %s",
			v.Name, v.Parameter, percent.Decimal().Mul64(100))
	}
	return percent.Trimmed(), nil
}
