package plan

import (
	"cmp"
	"fmt"
	"strings"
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
	early := len(input.lines)
	if p.Dedup != nil {
		early = input.dedupAt
	}
	from := fmt.Sprintf("%s, as %s", p.Collect.From, cmp.Or(p.Collect.Kind, "each file's extension says"))
	if p.Collect.Topic != nil {
		from = "the topic " + topics.Between(p.Collect.Topic.Topic)
	}
	boxes := []Box{{"collect", 0, from, input.lines[:early]}}
	for i, s := range p.Stages {
		boxes = append(boxes, Box{"topic", i, topics.Stage(i) + ", " + p.describeRoute(s), nil})
		if i == 0 && p.Dedup != nil {
			text := fmt.Sprintf("on %s, kept %s from %s",
				input.list(p.Dedup.Slots, "all fields"), spellDuration(p.Dedup.Keep), cmp.Or(p.Dedup.TimeField.Name, "arrival"))
			boxes = append(boxes, Box{"dedup", 0, text, input.lines[early:]})
		}
		if s.Aggregate != nil {
			boxes = append(boxes, Box{
				"aggregate", s.Segment, strings.Join(p.Segments[s.Segment].describeAggregate(), "\n"),
				p.Segments[s.Segment+1].lines,
			})
		}
	}
	return append(boxes, Box{
		"forward", 0, fmt.Sprintf("to %s, as %s", p.Outputs[0].Place(), p.Forward.Extension()), nil,
	})
}
