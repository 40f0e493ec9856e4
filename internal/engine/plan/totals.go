package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Total is the account of a control total, before the branches or in one of them.
type Total struct {
	Field, Branch string
}

// Flow is the slots of a control total, where it enters a segment and where it leaves.
type Flow struct {
	In, Out int
	Account int  // in Plan.Totals
	Begins  bool // here, so what enters counts as read

	// Uncounted means that the segment's rows are not yet in the total's days, and Daily that those
	// which it accepts go there. See days.go.
	Uncounted, Daily bool

	sum int // its place among the values of the aggregate that follows
}

// controlTotal is one of audit.totals, at a place in the tree.
type controlTotal struct {
	name    string // that it goes by here
	account int
	slot    int // where it enters the segment, unless that is the first to have it
	begins  bool
}

// In place of an account:
const (
	notBegun = -1 // no number has had its name yet
	ended    = -2
)

// findTotals finds where each control total enters and leaves the segment, which has all its steps.
func (p *planner) findTotals() {
	s := p.segment
	for i := range p.totals {
		t := &p.totals[i]
		out := s.slotOf(t.name)
		isNumber := out >= 0 && isExact(s.Columns[out].Type)
		switch {
		case t.account == ended || (t.account == notBegun && !isNumber):
			continue
		case t.account == notBegun:
			t.account, t.begins, t.slot = p.openTotal(i), true, p.firstNumber(t.name, out)
		case !isNumber: // a step has given its name to something else
			out = t.slot
		}
		flow := Flow{In: t.slot, Out: out, Account: t.account, Begins: t.begins}
		s.Totals = append(s.Totals, flow)
		s.reads = union(s.reads, flow.In, flow.Out)
		t.slot, t.begins = out, false
		// A route that comes before a total is a number counts it as it enters.
		for _, o := range p.Outputs {
			if o == nil || o.segment != s {
				continue
			}
			flow.Out = o.totalSlots[i]
			if flow.Out < 0 || !isExact(s.Columns[flow.Out].Type) {
				flow.Out = flow.In
			}
			o.Totals = append(o.Totals, flow)
		}
	}
}

// firstNumber returns the slot that first has a name in the segment, or if that is no number, the last.
func (p *planner) firstNumber(name string, last int) int {
	s := p.segment
	first := s.Given + slices.IndexFunc(s.Columns[s.Given:], func(c Column) bool { return sameName(c.Name, name) })
	if i := indexOf(s.given, name); i >= 0 {
		first = s.given[i].Slot
	}
	if isExact(s.Columns[first].Type) {
		return first
	}
	return last // it was text until a step made it a number
}

// openTotal adds an account in the current branch for one of audit.totals.
func (p *planner) openTotal(i int) (account int) {
	p.Totals = append(p.Totals, Total{Field: p.Audit.Totals[i].Name, Branch: p.segment.Branch})
	return len(p.Totals) - 1
}

func isExact(t record.Type) bool { return t == record.Int || t == record.Decimal }

// totalSlots returns where the control totals are at this step; -1 for one that is yet to be computed.
func (p *planner) totalSlots() (slots []int) {
	for _, t := range p.totals {
		slots = append(slots, p.segment.slotOf(t.name))
	}
	return slots
}

// carryTotals finds the sum that carries each control total through an aggregate, whose values start at a
// slot. From here on a total goes by the name of its sum. A branch that sums something else does without it.
func (p *planner) carryTotals(values []aggregate.Call, firstValue int, at profiles.Position) error {
	for i := range p.totals {
		t := &p.totals[i]
		if t.account < 0 {
			continue
		}
		sum := slices.IndexFunc(values, func(c aggregate.Call) bool { return c.Function == "sum" && c.Field == t.slot })
		switch flows := p.segment.Totals; {
		case sum >= 0:
			flows[slices.IndexFunc(flows, func(f Flow) bool { return f.Account == t.account })].sum = sum
			t.name, t.slot = values[sum].Name, firstValue+sum
		case p.segment.Branch == "":
			return at.Errorf("this aggregate needs sum(%s) among its values, to carry that control total on", t.name)
		default:
			p.endedTotal[t.account], t.account = true, ended
		}
	}
	return nil
}

// keepTotals drops the accounts that have ended on the way, and tells aggregates of the rest.
func (p *planner) keepTotals() error {
	numbers := make([]int, len(p.Totals))
	var kept []Total
	for account, t := range p.Totals {
		numbers[account] = len(kept)
		if !p.endedTotal[account] {
			kept = append(kept, t)
		}
	}
	p.Totals = kept
	renumber := func(flows []Flow) []Flow {
		flows = slices.DeleteFunc(flows, func(f Flow) bool { return p.endedTotal[f.Account] })
		for i := range flows {
			flows[i].Account = numbers[flows[i].Account]
		}
		return flows
	}
	for _, o := range p.Outputs {
		o.Totals = renumber(o.Totals)
	}
	for _, s := range p.Segments {
		s.Totals = renumber(s.Totals)
		for i := 0; s.Into != nil && s.Into.Rules != nil && i < len(s.Totals); i++ {
			s.Into.Rules.Totals = append(s.Into.Rules.Totals, s.Totals[i].sum)
		}
	}
	return forEach(p.Audit.Totals, p.checkTotal)
}

// checkTotal refuses one of audit.totals that has no account.
func (p *planner) checkTotal(ref profiles.Ref) error {
	if slices.ContainsFunc(p.Totals, func(t Total) bool { return t.Field == ref.Name }) {
		return nil
	}
	t := record.String
	for _, s := range p.Segments {
		if slot := s.slotOf(ref.Name); slot >= 0 {
			t = s.Columns[slot].Type
		}
	}
	if isExact(t) {
		return ref.At.Errorf("audit.totals: an aggregate needs sum(%s) among its values, "+
			"to carry that control total on", ref.Name)
	}
	return ref.At.Errorf("audit.totals: %s is %s, and a control total must be an int or a decimal; "+
		"give its type under collect.fields", ref.Name, t.A())
}
