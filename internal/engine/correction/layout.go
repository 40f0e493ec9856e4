package correction

import (
	"slices"
	"strings"

	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/record"
)

// Edits can change an output's place and its columns, and the columns that pass through vary with the files.
// This file brings the rows of many batches into one table for each output.

// target is an output, across batches.
type target struct {
	history.Output // with the columns of all

	// index is its place among the outputs of the workflow as it is now, or -1 if that no longer has it.
	index int
	today []history.Column

	// isCutOff means that it cannot be sent signed rows.
	isCutOff bool
}

type targets struct {
	all []*target // starting with the outputs of the workflow as it is now

	// nameNow returns the name that a branch or a segment of some batch has now.
	nameNow func(name string, batch uint64) string
}

func (p *past) newTargets(today []history.Output) targets {
	var all []*target
	for i, o := range today {
		t := &target{Output: o, index: i, today: published(o)}
		t.Columns = nil
		if jobs := p.Plan.Destinations()[i].Jobs; jobs != nil {
			t.isCutOff = !jobs.Corrections
		}
		all = append(all, t)
	}
	return targets{all, p.catalog.NamesIn(p.Plan)}
}

// hasMoved reports whether a target is an earlier output, which an edit has sent to another place of its kind.
// A route is known only by its place, and no place gets a column that the workflow keeps from it.
func (t *target) hasMoved(o history.Output) bool {
	isKept := func(c history.Column) bool { return t.Picks && indexOf(t.today, c.Name) < 0 }
	switch {
	case t.index < 0 || t.Kind != o.Kind || t.Kind == history.ToChain || t.Kind == history.ToQueue:
		return false
	case t.Listing:
		return t.Label == o.Label
	}
	return !t.Route && !o.Route && t.Branch == o.Branch && !slices.ContainsFunc(o.Columns, isKept)
}

// of returns the target of each of a batch's outputs, and adds any that are missing.
func (ts *targets) of(batch uint64, outputs []history.Output) []*target {
	outputs = slices.Clone(outputs)
	for i, o := range outputs {
		if o.Branch != "" {
			outputs[i].Branch = strings.TrimSuffix(ts.nameNow(o.Branch+"/", batch), "/")
		}
	}
	found := make([]*target, len(outputs))
	for _, fits := range []func(*target, history.Output) bool{
		func(t *target, o history.Output) bool { return t.Place == o.Place && t.Label == o.Label },
		func(t *target, o history.Output) bool { return t.Place == o.Place },
		(*target).hasMoved,
	} {
		for i, o := range outputs {
			at := slices.IndexFunc(ts.all, func(t *target) bool {
				return t.Listing == o.Listing && fits(t, o) && !slices.Contains(found, t)
			})
			if found[i] == nil && at >= 0 {
				found[i] = ts.all[at]
			}
		}
	}
	for i, o := range outputs {
		if found[i] == nil {
			found[i] = &target{
				Output: history.Output{Label: o.Label, Place: o.Place, Listing: o.Listing}, index: -1, isCutOff: true,
			}
			ts.all = append(ts.all, found[i])
		}
	}
	return found
}

// published returns the columns of an output, and the values in its files' names.
func published(o history.Output) []history.Column {
	columns := slices.Clone(o.Columns)
	for _, f := range o.Fields {
		if o.Named && indexOf(columns, f.Name) < 0 {
			columns = append(columns, f)
		}
	}
	return columns
}

// indexOf finds a column by its exact name, or else by one that folds to the same.
func indexOf(columns []history.Column, name string) int {
	if i := slices.IndexFunc(columns, func(c history.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c history.Column) bool { return record.Fold(c.Name) == record.Fold(name) })
}

// placesIn returns, for each of some columns, its index among others or -1. No two have the same.
func placesIn(others, columns []history.Column) []int {
	others, places := slices.Clone(others), slices.Repeat([]int{-1}, len(columns))
	for _, exactly := range []bool{true, false} {
		for i, c := range columns {
			if at := indexOf(others, c.Name); places[i] < 0 && at >= 0 && (!exactly || others[at].Name == c.Name) {
				places[i], others[at].Name = at, "\x00"
			}
		}
	}
	return places
}

// addColumns makes room for the rows of a batch. The first batch decides their order.
func (t *target) addColumns(o history.Output) {
	more := published(o)
	for i, at := range placesIn(t.Columns, more) {
		if at < 0 {
			at, t.Columns = len(t.Columns), append(t.Columns, more[i])
		}
		c := &t.Columns[at]
		now := indexOf(t.today, c.Name)
		c.Sensitive = c.Sensitive || more[i].Sensitive || (now >= 0 && t.today[now].Sensitive)
		if isExact(c.Type) && isExact(more[i].Type) && c.Type != more[i].Type {
			c.Type = record.Decimal
		} else if c.Type != more[i].Type {
			c.Type = record.String
		}
	}
}

func isExact(t record.Type) bool { return t == record.Int || t == record.Decimal }

// converter gives the stored rows of one output of one batch the columns of their target.
type converter struct {
	columns     []history.Column
	from        []int // in a stored row, or -1
	stored, row []record.Value
}

func newConverter(o history.Output, columns []history.Column) *converter {
	stored := slices.Concat(o.Columns, o.Fields)
	c := &converter{
		columns: columns, from: placesIn(stored, columns),
		stored: make([]record.Value, len(stored)), row: make([]record.Value, len(columns)),
	}
	for i, at := range c.from { // a key can be a column too
		if at < 0 && indexOf(columns, columns[i].Name) < i {
			c.from[i] = indexOf(stored, columns[i].Name)
		}
	}
	return c
}

// convert returns a row that is valid until the next call, and for as long as packed is.
func (c *converter) convert(packed []byte) ([]record.Value, error) {
	if err := unpack(packed, c.stored); err != nil {
		return nil, err
	}
	for i, from := range c.from {
		v := &c.row[i]
		*v = (record.Value{})
		if from >= 0 {
			*v = c.stored[from]
		}
		switch to := c.columns[i].Type; {
		case v.Type == record.Null || v.Type == to:
		case to == record.Decimal && v.Type == record.Int:
			v.Type = to
		case to == record.String:
			v.SetText(v.AppendText(nil))
		default: // a key or a time to run at that has changed its type
			*v = record.Value{}
		}
	}
	return c.row, nil
}

func unpack(packed []byte, row []record.Value) (err error) {
	for i := 0; err == nil && i < len(row); i++ {
		packed, err = row[i].Unpack(packed)
	}
	return err
}

func pack(dst []byte, row []record.Value) []byte {
	for i := range row {
		dst = row[i].Pack(dst)
	}
	return dst
}

func appendSortKey(dst []byte, row []record.Value) []byte {
	for i := range row {
		dst = row[i].AppendSortKey(dst)
	}
	return dst
}
