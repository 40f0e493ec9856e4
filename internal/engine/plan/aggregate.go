package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/registry"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// An aggregate's number is a byte in its state, and each is a topic.
const maxAggregates = 16

// aggregate ends a segment, and begins the one over the aggregate's rows.
func (p *planner) aggregate(a *profiles.Aggregate) (err error) {
	if err := p.checkRules(a); err != nil {
		return err
	}
	spec := &aggregate.Spec{}
	rules := &aggregate.Rules{
		Number:   uint8(len(p.Segments)),
		Window:   (*aggregate.Window)(a.Window),
		Ends:     -1,
		Joins:    -1,
		Idle:     a.Close.Idle,
		Timeout:  a.Close.Timeout,
		Grace:    a.Close.Grace,
		Remember: a.Remember,
		EmitLate: a.EmitLate || !p.inFirstSegment(),
	}
	if spec.By, rules.Joins, err = p.key(a); err != nil {
		return err
	}
	var columns []Column
	for i, slot := range spec.By {
		columns = append(columns, Column{
			Name: a.By[i].Name, Type: p.now.Columns[slot].Type, Sensitive: p.sensitive(slot),
		})
	}
	if a.Window != nil {
		if i := slices.IndexFunc(a.By, func(r profiles.Ref) bool { return r.Name == "window_start" || r.Name == "window_end" }); i >= 0 {
			return a.By[i].At.Errorf(
				"this aggregate's own window makes %s; leave it out of `by`, or map it to another name first",
				a.By[i].Name)
		}
		columns = append(columns, Column{Name: "window_start", Type: record.Timestamp}, Column{Name: "window_end", Type: record.Timestamp})
	}
	if spec.Time, err = p.timeField(a.TimeField); err != nil {
		return err
	} else if spec.Time >= 0 {
		p.add(steps.Dated(a.TimeField.Name, spec.Time, "the aggregate"))
	}
	if when := a.Close.When; when != nil {
		if _, err := p.condition("close.when", *when); err != nil {
			return err
		}
		rules.Ends, _, _ = p.value("close.when", *when) // it has just compiled
	}
	for _, v := range a.Values {
		call, t, err := p.call(v)
		if err != nil {
			return err
		}
		if err := describeCounter(&call, a, v); err != nil {
			return err
		}
		if slices.ContainsFunc(columns, func(c Column) bool { return c.Name == v.Name }) {
			return v.Argument.At.Errorf(
				"%s is already a `by` field or a column of the window; give the value another name", v.Name)
		}
		spec.Values, columns = append(spec.Values, call), append(columns, Column{Name: v.Name, Type: t, Sensitive: p.sensitive(call.Field)})
		if v.Function == "delta" {
			spec.Rules = rules
		}
	}
	if rules.StaysOpen() || rules.Joins >= 0 {
		spec.Rules = rules
	}
	if err := p.endSegment(false); err != nil {
		return err
	}
	for i, flow := range p.now.Totals {
		sum := slices.IndexFunc(spec.Values, func(c aggregate.Call) bool {
			return c.Function == "sum" && c.Field == flow.Out
		})
		if sum < 0 {
			return a.At.Errorf("this aggregate needs sum(%s) among its values, to carry that control total on",
				p.totalNames[i].Name)
		}
		rules.Totals, p.totalNames[i].Name = append(rules.Totals, sum), spec.Values[sum].Name
	}
	p.now.Into = spec
	p.beginSegment(columns, 0)
	return nil
}

func (p *planner) checkRules(a *profiles.Aggregate) error {
	closed := slices.ContainsFunc(a.Records, func(t profiles.RecordType) bool { return !t.Opens })
	last := slices.IndexFunc(a.Values, func(v profiles.Value) bool { return v.Function == "last" })
	switch c := a.Close; {
	case len(p.Segments) > maxAggregates:
		return a.At.Errorf("a workflow can have at most %d aggregates", maxAggregates)
	case a.TimeField.Name == "" && (a.Window != nil || c.Idle > 0 || c.Grace > 0):
		return a.At.Errorf("window, close.idle and close.grace go by record time, so the aggregate needs a time_field")
	case c.Grace > 0 && a.Window == nil && c.Idle == 0 && c.When == nil:
		return a.At.Errorf("close.grace needs a window, close.when or close.idle to wait after")
	case a.EmitLate && last >= 0:
		return a.Values[last].Argument.At.Errorf("%s: last with `late: emit` would bill a counter twice, in its row and in the late one; "+
			"use delta, or `late: reject`", a.Values[last].Name)
	case closed && a.Window != nil:
		return a.At.Errorf(
			"`opens: false` cannot go with a window; make the sessions first, and window them in a second aggregate")
	case closed && !p.inFirstSegment():
		return a.At.Errorf("`opens: false` is for the first aggregate only")
	}
	return checkGauges(a)
}

// key returns the slots of the key, and the one that marks records that cannot open a session.
func (p *planner) key(a *profiles.Aggregate) (by []int, joins int, err error) {
	slots := func(refs []profiles.Ref) (slots []int, err error) {
		for i := 0; err == nil && i < len(refs); i++ {
			slots = append(slots, 0)
			slots[i], _, err = p.field(refs[i])
		}
		return slots, err
	}
	if a.Records == nil {
		by, err = slots(a.By)
		return by, -1, err
	}
	var kinds []steps.Kind
	joins = -1
	for _, t := range a.Records {
		kind := steps.Kind{Opens: t.Opens}
		if t.By == nil {
			t.By = a.By
		}
		if kind.When, err = p.condition("records.when", t.When); err == nil {
			kind.By, err = slots(t.By)
		}
		if err != nil {
			return nil, 0, err
		}
		kinds = append(kinds, kind)
		sameType := func(a, b int) bool { return p.now.Columns[a].Type == p.now.Columns[b].Type }
		if len(kind.By) != len(a.By) || !slices.EqualFunc(kind.By, kinds[0].By, sameType) {
			return nil, 0, t.When.At.Errorf(
				"each kind of record needs as many `by` fields as the aggregate has, and all kinds the same types")
		}
		if !t.Opens && joins < 0 {
			joins = p.hidden(record.Bool, "")
		}
		p.sayf("take records where %s by %s%s",
			kind.When, p.now.list(kind.By, "nothing"), map[bool]string{false: ", into open sessions only"}[t.Opens])
	}
	for i, ref := range a.By {
		var from []int
		for _, kind := range kinds {
			from = append(from, kind.By[i])
		}
		by = append(by, p.hidden(p.now.Columns[from[0]].Type, "", from...))
		p.now.Columns[by[i]].Name = ref.Name
	}
	p.add(steps.Classify(kinds, by, joins))
	return by, joins, nil
}

func (p *planner) call(v profiles.Value) (call aggregate.Call, result record.Type, err error) {
	call = aggregate.Call{Name: v.Name, Function: v.Function, Field: -1}
	if v.Argument.Name != "" {
		if call.Field, call.Type, err = p.value(v.Name, v.Argument); err != nil {
			return call, 0, err
		}
	}
	if result, err = call.Result(); err != nil {
		return call, 0, v.Argument.At.Errorf(
			"%s: %v, and %s is %s; give its type under collect.fields, such as `%s: decimal`",
			v.Name, err, v.Argument.Name, call.Type.A(), v.Argument.Name)
	}
	// A record's state is made by a step, so that a failure rejects only that record.
	if f := registry.Functions.Get(v.Function); f != nil {
		start := &registry.Step{Writes: make([]registry.Field, 1),
			Run: func(in, out []record.Value) (_ bool, err error) {
				if in[0].Type != record.Null {
					out[0].Type = record.String
					out[0].Text, err = f.Start(in[0])
				}
				return true, err
			}}
		argument := call.Field
		call.Field = p.hidden(record.String, p.now.label(argument), argument)
		p.add(steps.Registered(v.Name, start, []int{argument}, call.Field))
	}
	return call, result, nil
}
