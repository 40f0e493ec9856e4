package plan

import (
	"slices"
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
}

// Diagram returns the plan's boxes.
func (p *Plan) Diagram(topics Topics) []Box {
	topic := func(i int, branch string) Box {
		return Box{Kind: "topic", Index: i, Branch: branch, Text: topics.Stage(i) + ", " + p.describeRoute(p.Stages[i])}
	}
	input := p.Segments[0]
	boxes := []Box{{Kind: "collect", Text: p.describeSource(topics), Steps: input.stepLines}, topic(0, "")}
	if p.Dedup != nil {
		boxes[0].Steps = input.stepLines[:input.dedupAt]
		after := input.stepLines[input.dedupAt:]
		boxes = append(boxes, Box{Kind: "dedup", Text: input.describeDedup(p.Dedup), Steps: after})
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
		boxes = append(boxes, Box{Kind: "forward", Branch: s.Branch, Text: text})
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
	box := Box{Kind: string(s.Kind), Branch: s.Branch, Text: s.heading, Steps: s.stepLines}
	box.Index = max(0, slices.Index(p.Numbered(), s))
	switch s.Kind {
	case Aggregated:
		box.Text = p.Segments[s.Parent].describeAggregate()
	case Branched:
		box.Index, box.Text = slices.Index(p.Branches(), s.Branch), s.Branch
	default:
	}
	return box
}
