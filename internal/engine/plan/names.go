package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/expr"
	"example.com/weir/profiles"
)

// field resolves a name to a slot of the current segment. Any name is a column of the
// input, but after an aggregate only its own columns exist.
func (p *planner) field(ref profiles.Ref) (int, record.Type, error) {
	if slot := p.segment.slotOf(ref.Name); slot >= 0 {
		p.segment.reads = union(p.segment.reads, p.behind(slot)...)
		return slot, p.segment.Columns[slot].Type, nil
	}
	hasName := func(slot int) bool { return sameName(p.segment.Columns[slot].Name, ref.Name) }
	if slices.ContainsFunc(p.segment.replaced, hasName) {
		return 0, 0, ref.At.Errorf("explode has put the elements of %s in its place; "+
			"to keep it, map it to another name first", ref.Name)
	}
	if !p.segment.ofInput {
		return 0, 0, ref.At.Errorf("the aggregate before this step has no field %q; the nearest is %q",
			ref.Name, suggest.Nearest(ref.Name, names(p.segment.named)))
	}
	listed := p.Collect.Columns
	if len(listed) > 0 && !slices.ContainsFunc(listed, func(c string) bool { return sameName(c, ref.Name) }) {
		return 0, 0, ref.At.Errorf("%q is not in collect.columns; the nearest is %q",
			ref.Name, suggest.Nearest(ref.Name, listed))
	}
	// Another branch may have mentioned it.
	if !slices.ContainsFunc(p.undeclared, func(f profiles.Field) bool { return sameName(f.Name, ref.Name) }) {
		p.undeclared = append(p.undeclared, profiles.Field{Name: ref.Name, From: ref.Name, Type: record.String})
	}
	return p.addNamed(ref.Name, Column{Type: record.String}), record.String, nil
}

// behind returns a slot, and those from which a rounding would work out its value again.
func (p *planner) behind(slot int) []int {
	slots := []int{slot}
	for i := 0; i < len(slots); i++ {
		if e := p.expressions[slots[i]]; e != nil && e.HasQuotient() {
			slots = union(slots, e.Slots()...)
		}
	}
	return slots
}

// fields resolves several names.
func (p *planner) fields(refs []profiles.Ref) (slots []int, err error) {
	for _, ref := range refs {
		slot, _, err := p.field(ref)
		if err != nil {
			return nil, err
		}
		slots = append(slots, slot)
	}
	return slots, nil
}

// timeField resolves a step's time_field. It returns -1 if the step has none.
func (p *planner) timeField(ref profiles.Ref) (int, error) {
	if ref.Name == "" {
		return -1, nil
	}
	slot, t, err := p.field(ref)
	if err == nil && t != record.Timestamp {
		err = ref.At.Errorf("time_field: %s is %s; declare `%s: timestamp` under collect.fields",
			ref.Name, t.A(), ref.Name)
	}
	return slot, err
}

// value returns a slot that holds an expression's value. That is a field's own slot if the
// expression is just that field. The label says in errors where the expression stands.
func (p *planner) value(label string, ref profiles.Ref) (int, record.Type, error) {
	if slices.Contains(names(p.segment.named), ref.Name) { // even a name that is no identifier
		return p.field(ref)
	}
	e, err := p.compile(label, ref)
	if err != nil {
		return 0, 0, err
	}
	slot, isField := e.Field()
	if !isField {
		slot = p.addColumn(p.computedBy(e))
		p.run(steps.Assign(label, slot, e, p.causes))
	}
	return slot, e.Type(), nil
}

// exactValue is like value, for an int or a decimal.
func (p *planner) exactValue(label string, ref profiles.Ref) (int, record.Type, error) {
	slot, t, err := p.value(label, ref)
	if err == nil && !isExact(t) {
		err = ref.At.Errorf("%s: %s is %s, and must be an int or a decimal; give its type under collect.fields",
			label, ref.Name, t.A())
	}
	return slot, t, err
}

// condition compiles an expression that must be true or false.
func (p *planner) condition(label string, ref profiles.Ref) (*expr.Expression, error) {
	e, err := p.compile(label, ref)
	if err != nil {
		return nil, err
	}
	if e.Type() != record.Bool {
		return nil, ref.At.Errorf("%s: %s is %s, not a condition; "+
			"compare it with something, or declare it a bool under collect.fields", label, e, e.Type().A())
	}
	if label != "validate" { // which can only reject
		p.decide(e.Slots())
	}
	return e, nil
}

// compile compiles an expression over the current segment's rows.
func (p *planner) compile(label string, ref profiles.Ref) (*expr.Expression, error) {
	e, err := p.compilerOptions().Compile(ref.Name, p.scope(ref.At))
	switch {
	case errors.As(err, new(*profiles.Error)):
		return nil, err
	case err != nil:
		return nil, ref.At.Errorf("%s: %v", label, err)
	case e.Type() == record.Null:
		return nil, ref.At.Errorf("%s: a null alone has no type; write one such as string(null) or int(null)", label)
	}
	return e, nil
}

// compilerOptions tells the compiler what is known of the current segment's slots.
func (p *planner) compilerOptions() expr.Options {
	return expr.Options{
		Formula:    func(slot int) *expr.Expression { return p.expressions[slot] },
		Undeclared: func(slot int) bool { return p.segment.ofInput && p.isUndeclared(slot) },
	}
}

// computedBy returns the column that holds an expression's value.
func (p *planner) computedBy(e *expr.Expression) Column {
	var zone *time.Location
	for _, slot := range e.Slots() {
		zone = cmp.Or(zone, p.segment.Columns[slot].zone)
	}
	return Column{
		Type:        e.Type(),
		zone:        zone,
		from:        e.Slots(),
		formula:     signature.Expression{Text: e.String(), Reads: e.Slots()},
		description: p.segment.describeFormula(e.String(), e.Slots()),
	}
}

// addColumn adds a slot to the current segment. No name in the workflow file stands for it.
func (p *planner) addColumn(c Column) (slot int) {
	c.Sensitive = c.Sensitive || anySensitive(p.segment.Columns, c.from...)
	p.segment.Columns = append(p.segment.Columns, c)
	return len(p.segment.Columns) - 1
}

// define adds a slot for a field that a step writes.
// The column must say how it is made, as computedBy does: dedup finds conflicts by that,
// Sensitive is inherited through it, and stored keys depend on it.
func (p *planner) define(name string, c Column) (slot int) {
	if c.formula == nil {
		panic("plan: a step defines " + name + " and does not say how it is made; see computedBy")
	}
	return p.addNamed(name, c)
}

// addNamed adds a slot to the current segment, which the name stands for from here on.
func (p *planner) addNamed(name string, c Column) (slot int) {
	c.Name = name
	slot = p.addColumn(c)
	p.segment.named = rebind(p.segment.named, frame.Column{Name: name, Slot: slot})
	return slot
}

// slotOf returns the slot that a name stands for, or -1.
func (s *Segment) slotOf(name string) int {
	if i := indexOf(s.named, name); i >= 0 {
		return s.named[i].Slot
	}
	return -1
}

// sortByName keeps a key the same when its fields are listed in another order.
func (s *Segment) sortByName(slots []int) {
	slices.SortFunc(slots, func(a, b int) int {
		return strings.Compare(record.Fold(s.Columns[a].Name), record.Fold(s.Columns[b].Name))
	})
}

// rebind puts c in the place of the column with its name, or else at the end.
func rebind(columns []frame.Column, c frame.Column) []frame.Column {
	if i := indexOf(columns, c.Name); i >= 0 {
		columns[i] = c
		return columns
	}
	return append(columns, c)
}

// indexOf finds a column by its exact name, or else by one that folds to the same.
func indexOf(columns []frame.Column, name string) int {
	if i := slices.IndexFunc(columns, func(c frame.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c frame.Column) bool { return sameName(c.Name, name) })
}

func sameName(a, b string) bool { return record.Fold(a) == record.Fold(b) }

func names(columns []frame.Column) (all []string) {
	for _, c := range columns {
		all = append(all, c.Name)
	}
	return all
}

func slotsOf(columns []frame.Column) (slots []int) {
	for _, c := range columns {
		slots = append(slots, c.Slot)
	}
	return slots
}

// columnIn returns the slot that a name stands for among some, or -1. Such a column passes through, if it is there.
func (s *Segment) columnIn(named []frame.Column, name string) (slot int, _ Column) {
	if i := indexOf(named, name); i >= 0 {
		return named[i].Slot, s.Columns[named[i].Slot]
	}
	return -1, Column{Name: name, Type: record.String}
}
