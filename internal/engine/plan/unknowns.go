package plan

import (
	"fmt"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/profiles"
)

// A value is unknown if it is null because a record lacks a key, which may be a misspelling.
// A figure that rests on one would be too low in silence, so its record is rejected.

// AbsenceOf returns the cause of an unknown value in the slot of one of the Fields.
func (p *Plan) AbsenceOf(slot int) record.Cause { return record.FirstPlanned + record.Cause(slot) }

// absences returns a cause for the absence of each field, as AbsenceOf numbers them.
func absences(fields []profiles.Field) *steps.Causes {
	causes := &steps.Causes{}
	for _, f := range fields {
		causes.Add(fmt.Sprintf("the record has no %s; check its spelling, or if records may lack it give the field %s "+
			"optional: true under collect.fields, and replay", f.From, f.Name))
	}
	return causes
}

// checkUnknowns gives each segment the check that no figure rests on an unknown value.
//
// The first segment's check is not among its Steps. It runs last, and settles a record
// in the collector, so that workers need no verdict or text that they would not otherwise.
func (p *planner) checkUnknowns() {
	for i, segment := range p.Segments {
		needs := p.needs(segment)
		if len(needs) == 0 {
			continue
		}
		check := steps.Known(needs, p.causes)
		if i == 0 {
			p.Known = []steps.Step{check}
		} else {
			segment.Steps = append(segment.Steps, check)
		}
	}
}

// needs returns the slots that must be known at the end of the segment, and what needs each.
func (p *planner) needs(s *Segment) (needs []steps.Need) {
	need := func(user string, slots ...int) {
		for _, slot := range slots {
			needs = append(needs, steps.Need{User: user + s.label(slot), Slot: slot, If: -1})
		}
	}
	if s.Output >= 0 { // an aggregate has a sum of each control total
		for _, flow := range s.Totals {
			need("the control total ", flow.Out)
		}
		return needs
	}
	if b := p.Segments[s.Index+1].balance; b != nil {
		need("the balance of ", b.Amount)
		need("by ", b.By...)
	}
	if s.Into == nil {
		return needs
	}
	ends := -1
	if s.Into.Rules != nil {
		ends = s.Into.Rules.Ends
	}
	for _, call := range s.Into.Values {
		if needed, condition := needOf(call, ends); needed {
			user := fmt.Sprintf("%s(%s)", call.Function, s.label(call.Field))
			needs = append(needs, steps.Need{User: user, Slot: call.Field, If: condition})
		}
	}
	need("by ", s.Into.By...)
	return needs
}

// needOf tells which records must have a function's argument: none, all, or those that
// meet the condition in a slot. The slot ends is that of close.when, or -1.
func needOf(call aggregate.Call, ends int) (needed bool, condition int) {
	isNumber := isExact(call.Type) || call.Type == record.Float
	switch call.Function {
	case "count": // which asks whether it is there
		return false, -1
	case "first", "min": // of a session, any of its records may be the one to state it
		return isNumber && ends < 0, -1
	case "last", "max", "delta": // a session's last reading covers the earlier ones
		return isNumber, ends
	}
	return call.Field >= 0, -1
}
