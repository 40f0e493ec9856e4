package plan

import (
	"cmp"
	"slices"
	"strings"
)

// Box is one part of the plan, in words. Records go through the boxes in order, but
// each branch goes on from the last box before it that is in the branch which holds it, or in none.
type Box struct {
	Kind string `json:"kind" jsonschema:"collect, topic, dedup, aggregate, balance, explode, branch or forward"`
	// Index counts from 0, apart: topics; branches; and aggregates, balances and explodes together.
	Index  int      `json:"index"`
	Branch string   `json:"branch,omitempty" jsonschema:"that it is in or begins; a path, for one within another"`
	Text   string   `json:"text"`
	Steps  []string `json:"steps,omitempty" jsonschema:"the steps that follow, up to the next box"`

	// Name is that of the segment that it begins, by which the totals' parts know an aggregate.
	Name    string     `json:"name,omitempty"`
	To      string     `json:"to,omitempty" jsonschema:"the destination of a forward"`
	By      []string   `json:"by,omitempty" jsonschema:"the key of an aggregate"`
	Columns []string   `json:"columns,omitempty" jsonschema:"of an aggregate's rows, before any later step"`
	Sets    []string   `json:"sets,omitempty" jsonschema:"the fields that its steps add or replace"`
	Levels  bool       `json:"levels,omitempty" jsonschema:"it has time_weighted, and so rows for windows with no record"`
	Routes  []BoxRoute `json:"routes,omitempty" jsonschema:"among its steps"`
}

// BoxRoute is a route. The totals' parts have its rows under its label.
type BoxRoute struct {
	Label string `json:"label"`
	To    string `json:"to"`
}

// Diagram returns the plan's boxes.
func (p *Plan) Diagram(topics Topics) []Box {
	topic := func(i int, branch string) Box {
		return Box{Kind: "topic", Index: i, Branch: branch, Text: topics.Stage(i) + ", " + p.describeRoute(p.Stages[i])}
	}
	input := p.Segments[0]
	boxes := []Box{{Kind: "collect", Text: p.describeSource(topics), Steps: input.stepLines}, topic(0, "")}
	boxes[0].Routes = p.routesAmong(input, boxes[0].Steps)
	if p.Dedup != nil {
		boxes[0].Steps = input.stepLines[:input.dedupAt]
		after := input.stepLines[input.dedupAt:]
		boxes = append(boxes, Box{Kind: "dedup", Text: input.describeDedup(p.Dedup), Steps: after})
		before := len(p.routesAmong(input, boxes[0].Steps))
		boxes[0].Routes, boxes[2].Routes = boxes[0].Routes[:before], boxes[0].Routes[before:]
	}
	for _, s := range p.Segments {
		if s.Kind == Table {
			continue
		}
		if s.Index > 0 && s.RunsIn != p.Segments[s.Parent].RunsIn {
			boxes = append(boxes, topic(s.RunsIn, s.Branch))
		}
		if s.Index > 0 {
			boxes = append(boxes, p.boxOf(s))
		}
		if s.Output < 0 {
			continue
		}
		o := p.Outputs[s.Output]
		text := "to " + o.Place() + o.describeFormat()
		if o.PerBatch {
			text += ", in one file for each batch"
		}
		boxes = append(boxes, Box{Kind: "forward", Branch: s.Branch, Text: text, To: o.Place()})
	}
	if last := len(p.Stages) - 1; p.Stages[last].Gathers {
		at := len(boxes)
		if p.Branches() == nil {
			at-- // before the one forward
		}
		boxes = slices.Insert(boxes, at, topic(last, ""))
	}
	return boxes
}

// boxOf returns the box of the step that begins a segment.
func (p *Plan) boxOf(s *Segment) Box {
	box := Box{Kind: string(s.Kind), Branch: s.Branch, Text: s.heading, Steps: s.stepLines, Name: s.Name}
	box.Routes = p.routesAmong(s, s.stepLines)
	box.Index = max(0, slices.Index(p.Numbered(), s))
	for _, c := range s.Columns[s.Given:] {
		box.Sets = append(box.Sets, c.Name)
	}
	switch s.Kind {
	case Aggregated:
		box.Text = p.Segments[s.Parent].describeAggregate()
		spec := p.Segments[s.Parent].Into
		box.Levels = spec.Uses("time_weighted")
		for _, c := range s.Columns[:s.Given] {
			box.Columns = append(box.Columns, c.Name)
		}
		box.By = box.Columns[:len(spec.By)]
	case Branched:
		box.Index, box.Text = slices.Index(p.Branches(), s.Branch), s.Branch
	default:
	}
	return box
}

// routesAmong returns the routes in a segment's first few steps.
func (p *Plan) routesAmong(s *Segment, lines []string) (routes []BoxRoute) {
	count := 0
	for _, line := range lines {
		if strings.HasPrefix(line, "route") {
			count++
		}
	}
	for _, o := range p.Outputs {
		if o.segment == s && o.IsRoute() && len(routes) < count {
			routes = append(routes, BoxRoute{o.Label, o.Place()})
		}
	}
	return routes
}

// DescribeStage names a stage for people.
func (p *Plan) DescribeStage(index int) string {
	s := &p.Stages[index]
	if s.Gathers {
		return "one file for the batch"
	}
	var parts []string
	if index == 0 && p.Dedup != nil {
		parts = append(parts, "dedup")
	}
	if begins := p.Segments[s.Begins]; begins.Index > 0 {
		parts = append(parts, strings.TrimSuffix(string(begins.Kind)+" in "+begins.Branch, " in "))
	}
	return cmp.Or(strings.Join(parts, " and "), "records to their output")
}
