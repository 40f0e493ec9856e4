package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Preview is the plan for finding the rows that closing everything now would give, or some of them.
type Preview struct {
	// Plan has one partition. It gathers every output's rows, and its rejects have an output too.
	Plan *Plan
	// Wanted has, for each output whose rows are wanted, the values that they must have.
	Wanted map[int][]Match
	// Needs is what is needed of each stage's state for that.
	Needs []Need
	// Chained means that one of those stages feeds another, so that during a batch a row can be in neither.
	Chained bool
}

// Match is a value that a slot must have.
type Match struct {
	Slot  int
	Value record.Value
}

// Matches reports whether a row has all of some values.
func Matches(row []record.Value, all []Match) bool {
	return !slices.ContainsFunc(all, func(m Match) bool {
		v := &row[m.Slot]
		return v.Type != m.Value.Type || (v.Type != record.Null && record.Compare(v, &m.Value) != 0)
	})
}

// Need is the part of a stage's state that a preview needs.
type Need struct {
	Stage *Stage
	// Key is what the groups' keys must have, where a slot is a place among the By fields.
	// Leading is as many of those as come first, and Partition the only one that can have any, or -1.
	Key       []Match
	Leading   []record.Value
	Partition int
}

// Preview plans that for the rows of a branch, or of all, that meet some conditions, each written FIELD=VALUE.
func (p *Plan) Preview(branch string, conditions []string) (*Preview, error) {
	if err := p.CheckBranch(branch); err != nil {
		return nil, err
	}
	v := &Preview{Plan: p.forPreview(), Wanted: map[int][]Match{}}
	var unmet error
	for i, o := range v.Plan.Outputs {
		if !v.Plan.followsOpen(o.segment) || !IsWithin(o.segment.Branch, branch) {
			continue
		}
		matches, err := o.matches(conditions)
		if err != nil {
			unmet = cmp.Or(unmet, err)
			continue
		}
		v.Wanted[i] = matches
		for _, m := range matches {
			o.Slots = append(slices.Clone(o.Slots), m.Slot)
		}
	}
	if len(v.Wanted) == 0 && unmet != nil {
		return nil, errs.Mark(unmet, errs.ErrMistake, errs.ErrInvalid)
	}
	for _, stage := range p.Stateful() {
		if need, needed := v.needOf(p, stage); needed {
			v.Needs = append(v.Needs, need)
			v.Chained = v.Chained || p.followsOpen(p.Segments[stage.Segment])
		}
	}
	return v, nil
}

// CheckBranch refuses a name that is neither empty nor that of a branch.
func (p *Plan) CheckBranch(name string) error {
	all := p.Branches()
	if name == "" || slices.Contains(all, name) {
		return nil
	}
	err := fmt.Errorf("there is no branch %q; the workflow has %s", name, cmp.Or(strings.Join(all, ", "), "none"))
	return errs.Mark(err, errs.ErrMistake, errs.ErrInvalid)
}

func (p *Plan) forPreview() *Plan {
	plan := p.WithPartitions(1)
	plan.Rejects = profiles.Listing{Forward: &profiles.Forward{Kind: "jsonl"}}
	plan.Duplicates = profiles.Listing{}
	plan.Outputs = nil
	for _, o := range p.Outputs {
		plan.Outputs = append(plan.Outputs, new(*o))
	}
	plan.Stages = slices.Clone(p.Stages)
	plan.GatherAll()
	plan.FlushManual()
	return plan
}

// GatherAll has every output write its rows in order.
func (p *Plan) GatherAll() {
	for _, o := range p.Outputs {
		o.PerBatch = true
	}
	if !p.Stages[len(p.Stages)-1].Gathers {
		p.Stages = append(p.Stages, gatherStage())
	}
}

// FlushManual has a flush close the windows that only `weir close` would.
func (p *Plan) FlushManual() {
	for i, stage := range p.Stages {
		if stage.Aggregate != nil && stage.Aggregate.Rules != nil {
			spec, rules := *stage.Aggregate, *stage.Aggregate.Rules
			rules.Manual, spec.Rules = false, &rules
			p.Stages[i].Aggregate = &spec
		}
	}
}

// followsOpen reports whether an aggregate before a segment can have open groups.
func (p *Plan) followsOpen(s *Segment) bool {
	for s.Parent >= 0 {
		s = p.Segments[s.Parent]
		if s.Into != nil && s.Into.Rules != nil && s.Into.Rules.StaysOpen() {
			return true
		}
	}
	return false
}

// matches reads conditions on the output's rows.
func (o *Output) matches(conditions []string) (all []Match, _ error) {
	for _, condition := range conditions {
		name, text, found := strings.Cut(condition, "=")
		if !found {
			return nil, fmt.Errorf("%q is not FIELD=VALUE, such as %s=%s", condition, o.named[0].Name, condition)
		}
		i := indexOf(o.named, name)
		if i < 0 {
			nearest := suggest.Nearest(name, names(o.named))
			return nil, fmt.Errorf("the rows have no field %q; the nearest is %q", name, nearest)
		}
		column := o.segment.Columns[o.named[i].Slot]
		value, ok := column.Parse(text)
		if !ok {
			return nil, fmt.Errorf("%s is %s, and %q is not", name, column.Type.A(), text)
		}
		all = append(all, Match{o.named[i].Slot, value})
	}
	return all, nil
}

// needOf narrows a stage's state by the conditions that, in every wanted output after it, are on one of its By fields.
func (v *Preview) needOf(p *Plan, stage *Stage) (need Need, needed bool) {
	begins := p.Segments[stage.Begins]
	if !p.followsOpen(begins) {
		return need, false
	}
	need = Need{Stage: stage, Partition: -1}
	for output, matches := range v.Wanted {
		end := p.Segments[p.Outputs[output].Segment]
		if !p.Leads(begins.Index, end.Index) {
			continue
		}
		var key []Match
		for _, m := range matches {
			if place := p.placeInKey(begins, end, m.Slot); place >= 0 {
				key = append(key, Match{place, m.Value})
			}
		}
		if needed {
			key = slices.DeleteFunc(key, func(m Match) bool {
				return !slices.ContainsFunc(need.Key, func(other Match) bool { return reflect.DeepEqual(m, other) })
			})
		}
		need.Key, needed = key, true
	}
	for place := range stage.By() {
		i := slices.IndexFunc(need.Key, func(m Match) bool { return m.Slot == place })
		if i < 0 {
			return need, needed
		}
		need.Leading = append(need.Leading, need.Key[i].Value)
	}
	need.Partition = stage.BucketOf(need.Leading).Of(p.Partition.MaxScaleFactor)
	return need, needed
}

// placeInKey follows a slot back from one segment to the start of an earlier one, and returns its place among the
// By fields of the step there. That is -1 unless it is in the key of each step on the way that sees rows together.
func (p *Plan) placeInKey(begins, s *Segment, slot int) int {
	for ; ; s = p.Segments[s.Parent] {
		place := -1
		switch s.Kind {
		case Aggregated:
			if by := p.Segments[s.Parent].Into.By; slot < len(by) {
				place, slot = slot, by[slot]
			}
		case Balanced:
			place = slices.Index(s.balance.By, slot)
		default:
			continue
		}
		if place < 0 || s == begins {
			return place
		}
	}
}
