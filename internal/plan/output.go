package plan

import (
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/encode"
	"example.com/weir/internal/format"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// A row's routes are bits beside its verdict.
const maxOutputs = 50

// Output is a place that rows go to.
type Output struct {
	profiles.Forward
	Segment int
	Copy    bool
	Totals  []int // the slot of each control total, as this output sees it

	columns []frame.Column
	given   int // slots below this are fields of the input
}

func (o *Output) passesThrough() bool { return o.Segment == 0 && o.Columns == nil }

// Place names the destination.
func (o *Output) Place() string {
	if o.Topic != nil {
		return "the topic " + o.Topic.Topic
	}
	return o.To
}

// Encoder writes the output's rows, in a batch whose files have the input columns.
func (o *Output) Encoder(input []frame.Column) *encode.Encoder {
	columns := o.columns
	if o.passesThrough() {
		columns = slices.Clone(input)
		for _, c := range o.columns {
			if c.Slot >= o.given {
				columns = rebind(columns, c)
			}
		}
	}
	return encoder(o.Kind, o.Delimiter, columns)
}

func encoder(kind string, delimiter byte, columns []frame.Column) *encode.Encoder {
	var slots []int
	for _, c := range columns {
		slots = append(slots, c.Slot)
	}
	return encode.New(kind, delimiter, names(columns), slots)
}

func (p *planner) output(to profiles.Forward, at profiles.Position) (*Output, error) {
	o := &Output{Forward: to, Segment: len(p.Segments) - 1, columns: slices.Clone(p.now.named), given: p.now.Given, Totals: p.totalSlots()}
	if to.Columns != nil {
		o.columns = nil
	}
	for _, ref := range to.Columns {
		slot, _, err := p.field(ref)
		if err != nil {
			return nil, err
		}
		o.columns = append(o.columns, frame.Column{Name: ref.Name, Slot: slot})
	}
	if from := p.Collect.Topic; to.Topic != nil && from != nil && to.Topic.Topic == from.Topic {
		return nil, at.Errorf("a workflow cannot forward to the topic that it collects from")
	}
	if slices.ContainsFunc(p.Outputs[1:], func(o *Output) bool { return to.Topic != nil && o.Topic != nil && o.Topic.Topic == to.Topic.Topic }) {
		return nil, at.Errorf("two outputs forward to the topic %s; join their conditions in one", to.Topic.Topic)
	}
	if len(p.Outputs) > maxOutputs {
		return nil, at.Errorf("a workflow can have at most %d routes", maxOutputs)
	}
	return o, nil
}

func (s *Segment) givenColumns() (columns []frame.Column) {
	for slot, c := range s.Columns[:s.Given] {
		columns = append(columns, frame.Column{Name: c.Name, Slot: slot})
	}
	return columns
}

// RowEncoder writes an aggregate's row as a reject keeps it.
func (s *Segment) RowEncoder() *encode.Encoder { return encoder("jsonl", 0, s.givenColumns()) }

// ParseRow reverses RowEncoder.
func (s *Segment) ParseRow(raw []byte, row []record.Value) error {
	layout := format.Layout{Kind: "jsonl", Newline: '\n', Columns: names(s.givenColumns())}
	scanner := format.NewScanner(&layout, len(raw))
	if scanner.Reset(format.Block{}, raw); !scanner.Scan() {
		return errors.New("the row is empty")
	}
	if scanner.Err != nil {
		return scanner.Err
	}
	for slot, cell := range scanner.Cells {
		column := s.Columns[slot]
		if cell == nil {
			return fmt.Errorf("the row has no %s, which the aggregate now makes", column.Name)
		}
		if err := (&record.Parser{Type: column.Type}).Parse(cell, &row[slot]); err != nil {
			return fmt.Errorf("%s: %w", column.Name, err)
		}
	}
	return nil
}

// Folders returns the setting for each folder that the workflow writes to.
func (p *Plan) Folders() (folders []*string) {
	for _, o := range p.Outputs {
		folders = append(folders, &o.To)
	}
	for _, to := range []*profiles.Forward{p.Rejects.Forward, p.Duplicates.Forward} {
		if to != nil {
			folders = append(folders, &to.To)
		}
	}
	return slices.DeleteFunc(append(folders, &p.Audit.Manifests), func(folder *string) bool { return *folder == "" })
}
