package collector

import (
	"fmt"
	"slices"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// expectFeeders enters the feeders that the workflow file lists, so that record time waits for them from the start.
func (c *Collector) expectFeeders() {
	topic := c.Plan.Collect.Topic
	if topic == nil {
		return
	}
	head := &c.catalog.Head
	for _, feeder := range topic.Feeders {
		if _, heard := head.Feeders[feeder]; !heard {
			head.Hear(feeder, catalog.Dates{}, false)
		}
	}
}

// checkFeeder refuses a feeder's rows if an aggregate would pick the wrong value among them.
func checkFeeder(p *plan.Plan, feeder string, shape chain.Shape) error {
	for _, s := range p.Segments {
		if s.Into == nil || !s.OfInput() {
			continue
		}
		if err := checkFeederOf(p, s, feeder, shape); err != nil {
			return err
		}
	}
	return nil
}

// checkFeederOf is checkFeeder for the aggregate that ends one segment.
func checkFeederOf(p *plan.Plan, input *plan.Segment, feeder string, shape chain.Shape) error {
	for _, call := range input.Into.Values {
		switch call.Function {
		case "first", "last":
			if shape.Unordered && input.Into.Time < 0 {
				return fmt.Errorf("%s: the rows from %s are an aggregate's and have no order, "+
					"so %s cannot tell which to take; give this aggregate a time_field, or use min or max. "+
					"The rows wait in the topic", call.Name, feeder, call.Function)
			}
		case "min", "max":
			name := input.Columns[call.Field].Name
			declared := slices.ContainsFunc(p.Collect.Fields, func(f profiles.Field) bool { return f.Name == name })
			if sent, typed := shape.Types[record.Fold(name)]; typed && !declared && call.Field < len(p.Fields) {
				return fmt.Errorf("%s: %s sends %s as %s, and %s would compare it as text; "+
					"declare `%[3]s: %[6]s` under collect.fields. The rows wait in the topic",
					call.Name, feeder, name, sent.A(), call.Function, sent)
			}
		}
	}
	return nil
}
