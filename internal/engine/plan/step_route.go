package plan

import (
	"fmt"
	"strings"

	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// route plans one route of a route step: a further output, and the condition for a row to go there.
func (p *planner) route(r profiles.Route, at profiles.Position) error {
	when := profiles.Ref{Name: "true"}
	if r.When != nil {
		when = *r.When
	}
	e, err := p.condition("route", when)
	if err != nil {
		return err
	}
	o, err := p.output(r.Forward, at)
	if err != nil {
		return err
	}
	o.Copy, o.Label, p.routed = r.Copy, p.routeLabel(), true
	index := len(p.Outputs)
	p.Outputs = append(p.Outputs, o)
	p.run(withFitCheck(steps.Route(e, index, r.Copy, p.causes), o, index))

	rows := "rows where " + e.String()
	if e.String() == "true" {
		rows = "every row"
	}
	if r.Copy {
		rows = "a copy of " + rows
	}
	facts := signature.Route{
		Condition: e.String(),
		Copy:      r.Copy,
		To:        o.To,
		Topic:     o.topicName(),
		Extension: o.Extension(),
	}
	p.record(facts, "route %s to %s%s", rows, o.Place(), o.describeFormat())
	return nil
}

// routeLabel numbers the next route within its branch.
func (p *planner) routeLabel() string {
	p.counts["route"]++
	return strings.TrimPrefix(fmt.Sprint(branchLabel(p.segment.Branch), "-route", p.counts["route"]), "-")
}
