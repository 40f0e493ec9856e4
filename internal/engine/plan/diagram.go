package plan

import (
	"fmt"
)

// Box is one part of the plan, in words. Records go through the boxes in order.
type Box struct {
	Kind string `json:"kind" jsonschema:"collect, topic, dedup, aggregate or forward"`
	// Index counts topics and aggregates apart, from 0.
	Index int      `json:"index"`
	Text  string   `json:"text"`
	Steps []string `json:"steps,omitempty" jsonschema:"the steps that follow, up to the next box"`
}

// Diagram returns the plan's boxes.
func (p *Plan) Diagram(topics Topics) []Box {
	input := p.Segments[0]
	beforeDedup := len(input.stepLines)
	if p.Dedup != nil {
		beforeDedup = input.dedupAt
	}
	boxes := []Box{{Kind: "collect", Text: p.describeSource(topics), Steps: input.stepLines[:beforeDedup]}}
	for i, s := range p.Stages {
		boxes = append(boxes, Box{Kind: "topic", Index: i, Text: topics.Stage(i) + ", " + p.describeRoute(s)})
		if i == 0 && p.Dedup != nil {
			boxes = append(boxes, Box{Kind: "dedup", Text: p.describeDedup(), Steps: input.stepLines[beforeDedup:]})
		}
		if s.Aggregate != nil {
			boxes = append(boxes, Box{
				Kind:  "aggregate",
				Index: s.Segment,
				Text:  p.Segments[s.Segment].describeAggregate(),
				Steps: p.Segments[s.Segment+1].stepLines,
			})
		}
	}
	destination := fmt.Sprintf("to %s, as %s", p.Outputs[0].Place(), p.Forward.Extension())
	return append(boxes, Box{Kind: "forward", Text: destination})
}
