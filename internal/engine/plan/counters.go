package plan

import (
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// ChecksCounters reports whether the first aggregate has counters, and so needs the text of each
// record to reject it by. That is no part of the Digest: each batch says whether it does.
func (p *Plan) ChecksCounters() bool {
	into := p.Segments[0].Into
	return into != nil && into.Counters() != nil
}

// withText adds the slots that a reject is made from.
func (p *Plan) withText(slots []int) []int {
	return union(slices.Clone(slots), p.RawSlot(), p.KeySlot(), p.VerdictSlot())
}

// AggregateIn returns a stage's aggregate as it runs in a batch.
func (p *Plan) AggregateIn(stage *Stage, batch *frame.Begin) aggregate.Spec {
	spec := *stage.Aggregate
	if batch.Vets && stage.Segment == 0 {
		rules := *spec.Rules
		rules.Kept = p.withText(rules.Kept)
		spec.Rules = &rules
	}
	return spec
}

// checkGauges makes sure that each names a value for which it matters.
func checkGauges(a *profiles.Aggregate) error {
	for _, gauge := range a.Gauges {
		i := slices.IndexFunc(a.Values, func(v profiles.Value) bool {
			return record.Fold(v.Name) == record.Fold(gauge.Name)
		})
		if i < 0 || (a.Values[i].Function != "last" && a.Values[i].Function != "max") {
			return gauge.At.Errorf("gauges: %s is not the name of one of this aggregate's values that uses last or max",
				gauge.Name)
		}
	}
	return nil
}

// describeCounter fills in what a call needs to follow a counter.
func describeCounter(call *aggregate.Call, a *profiles.Aggregate, v profiles.Value) error {
	call.Argument = v.Argument.Name
	call.Gauge = slices.ContainsFunc(a.Gauges, func(r profiles.Ref) bool {
		return record.Fold(r.Name) == record.Fold(v.Name)
	})
	if v.Wrap == "" {
		return nil
	}
	var wrap record.Value
	parser := record.Parser{Type: record.Decimal}
	if err := parser.Parse([]byte(v.Wrap), &wrap); err != nil || !wrap.Decimal().IsPos() {
		return v.Argument.At.Errorf(
			"%s: %q is not the value at which a counter wraps; write a number above 0, such as 4294967296 for 32 bits",
			v.Name, v.Wrap)
	}
	call.Wrap = wrap.Trimmed()
	if call.Type == record.Int && call.Wrap.Scale > 0 {
		return v.Argument.At.Errorf("%s: %s is an int, so it cannot wrap at %s", v.Name, v.Argument.Name, v.Wrap)
	}
	return nil
}
