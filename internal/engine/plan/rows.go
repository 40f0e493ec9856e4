package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// A segment that is not OfRecords keeps a row that it rejects as a JSON object, of the columns
// that it was given. Those include the ones that pass through, if it needs them.

// rowColumns returns those columns, in a batch whose files have the input columns. They keep the order of those.
func (s *Segment) rowColumns(input []frame.Column) (columns []frame.Column) {
	for _, c := range input {
		if s.needsExtras && (c.Slot >= len(s.Columns) || slices.Contains(s.given, c)) {
			columns = append(columns, c)
		}
	}
	for _, c := range s.given {
		columns = rebind(columns, c)
	}
	return columns
}

// RowEncoder writes a row as a reject keeps it. A field that the record lacked is left out.
func (s *Segment) RowEncoder(input []frame.Column) *encode.Encoder {
	to := profiles.Forward{Kind: "jsonl"}
	if s.ofInput {
		to.Topic = &profiles.InterWorkflow{}
	}
	return s.encoder(to, s.rowColumns(input))
}

// RowColumns returns the columns of a row that a reject keeps, if any pass through. Those have the slot -1.
func (s *Segment) RowColumns(raw []byte) (columns []frame.Column) {
	if !s.needsExtras {
		return nil
	}
	for _, key := range parse.Keys(raw) {
		column := frame.Column{Name: key, Slot: -1}
		if i := indexOf(s.given, key); i >= 0 {
			column = s.given[i]
		}
		columns = append(columns, column)
	}
	return columns
}

// RowKey returns what tells a rejected row of a segment from the others of its batch that have the same origin. Where
// it can, it leaves out the row's figures, which a correction may change.
func (p *Plan) RowKey(s *Segment, raw []byte) uint64 {
	for s.Kind != Input && s.Kind != Aggregated && s.Kind != Split {
		s = p.Segments[s.Parent]
	}
	if s.Kind == Input {
		return 1
	}
	spec := p.Segments[s.Parent].Into
	if s.Kind == Split || (spec.Rules != nil && (spec.Rules.Ends >= 0 || spec.Rules.Idle > 0)) {
		return xxh3.Hash(raw) // as a key can have many sessions
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(raw, &fields) // or else it lacks its key
	key := []byte("key")
	for _, c := range s.Columns[:s.Given-len(spec.Values)] {
		value, found := fields[c.Name]
		if !found {
			return xxh3.Hash(raw)
		}
		key = append(append(key, 0), value...)
	}
	return xxh3.Hash(key)
}

// ParseRow reverses RowEncoder.
func (s *Segment) ParseRow(raw []byte, input []frame.Column, row []record.Value) error {
	columns := s.rowColumns(input)
	layout := parse.Layout{Kind: "jsonl", Newline: '\n', Columns: names(columns)}
	scanner := parse.NewScanner(&layout, len(raw))
	scanner.Reset(parse.Block{}, raw)
	if !scanner.Scan() {
		return errors.New("the row is empty")
	}
	if scanner.Err != nil {
		return scanner.Err
	}
	clear(row)
	for i, cell := range scanner.Cells {
		c := columns[i]
		parser := record.Parser{Type: record.String}
		if c.Slot < len(s.Columns) {
			parser.Type = s.Columns[c.Slot].Type
		}
		switch {
		case cell == nil && !s.ofInput:
			return fmt.Errorf("the row has no %s, which the aggregate now makes", c.Name)
		case cell == nil:
			row[c.Slot] = record.Unknown(record.Unexplained)
		default:
			if err := parser.Parse(cell, &row[c.Slot]); err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
		}
	}
	return nil
}

// Resume returns the segment in which a reject goes on, given the name of the one that rejected it.
// A record whose dedup has since been removed goes on from the start of its branch.
func (p *Plan) Resume(name string, isRow bool) (*Segment, error) {
	s := p.Named(name)
	if s == nil && !isRow {
		s = p.Named(BranchOf(name) + "/")
	}
	switch {
	case s != nil && s.OfRecords != isRow:
		return s, nil
	case BranchOf(name) != "" && p.Named(BranchOf(name)+"/") == nil:
		return nil, fmt.Errorf("its branch, %s, is no longer in the workflow", BranchOf(name))
	case s == nil && KindOf(name) == Table:
		return nil, errors.New("the output to the table that refused this row is no longer in the workflow")
	case s == nil && KindOf(name) == Aggregated:
		return nil, errors.New("the aggregate that made this row is no longer in the workflow")
	}
	return nil, errors.New("the steps before the one that rejected it have changed, so it has no place to go on from")
}
