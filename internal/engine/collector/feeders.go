package collector

import (
	"fmt"
	"slices"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// checkFeed refuses a feeder's batch of which the first aggregate would pick the wrong value.
func checkFeed(p *plan.Plan, b *chain.Batch) error {
	input := p.Segments[0]
	if input.Into == nil {
		return nil
	}
	shape := b.Shape()
	for _, call := range input.Into.Values {
		switch call.Function {
		case "first", "last":
			if shape.Unordered && input.Into.Time < 0 {
				return refused(fmt.Errorf("%s: the rows from %s are an aggregate's and have no order, so %s cannot tell which to take; "+
					"give this aggregate a time_field, or use min or max. The rows wait in the topic", call.Name, b.Feeder, call.Function))
			}
		case "min", "max":
			name := input.Columns[call.Field].Name
			declared := slices.ContainsFunc(p.Collect.Fields, func(f profiles.Field) bool { return f.Name == name })
			if sent, typed := shape.Types[record.Fold(name)]; typed && !declared && call.Field < len(p.Fields) {
				return refused(fmt.Errorf("%s: %s sends %s as %s, and %s would compare it as text; "+
					"declare `%[3]s: %[6]s` under collect.fields. The rows wait in the topic", call.Name, b.Feeder, name, sent.A(), call.Function, sent))
			}
		}
	}
	return nil
}
