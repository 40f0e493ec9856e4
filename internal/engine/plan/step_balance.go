package plan

import (
	"fmt"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// balance plans a step that gives each row its key's running total. It ends a segment.
func (p *planner) balance(b *profiles.Balance) (err error) {
	spec := &aggregate.Balance{Remember: b.Remember}
	if b.Window != nil && b.TimeField.Name == "" {
		return b.At.Errorf("a window goes by record time, so the balance needs a time_field")
	}
	if spec.By, err = p.fields(b.By); err != nil {
		return err
	}
	if spec.Amount, spec.Type, err = p.exactValue("balance.amount", b.Amount); err != nil {
		return err
	}
	if spec.Time, err = p.timeField(b.TimeField); err != nil {
		return err
	}
	if spec.Time >= 0 {
		p.run(steps.Dated(b.TimeField.Name, spec.Time, "the balance"))
	}
	if spec.Window, err = p.window(b.Window); err != nil {
		return err
	}
	uses := union(union(slices.Clone(spec.By), spec.Amount, spec.Time), anchorSlot(spec.Window))
	p.decide(uses) // as later records' balances rest on them
	p.endSegment(Balanced)

	p.continueShape(Balanced, p.segment.Branch)
	s := p.segment
	s.reads = slices.Clone(uses) // so that they travel here, even if no later step reads them
	s.balance, s.order, p.reordered = spec, union(slices.Clone(spec.By), spec.Time), true
	facts := signature.Named{Name: "balance", Reads: uses, Settings: map[string]string{
		"amount": b.Amount.Name, "remember": fmt.Sprint(int64(b.Remember)),
	}}
	total := Column{Type: spec.Type, from: uses, formula: facts, description: "the balance of " + s.label(spec.Amount)}
	spec.Before, spec.After = p.define("before", total), p.define("after", total)
	p.endGiven()
	text := fmt.Sprintf("of %s by %s", s.label(spec.Amount), s.list(spec.By, "nothing"))
	if spec.Window != nil {
		text += ", in each window of " + s.describeWindow(spec.Window)
	}
	p.recordHeading(facts, "%s", text)
	return nil
}
