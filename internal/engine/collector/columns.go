package collector

import (
	"fmt"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// columns joins the columns of a batch's files, where those that no field reads matter.
type columns struct {
	plan   *plan.Plan
	extras []string
	exact  map[string]int // indexes in extras
	folded map[string]int
	order  []frame.Column // as first met
	placed map[int]bool
}

func newColumns(p *plan.Plan) *columns {
	return &columns{plan: p, exact: map[string]int{}, folded: map[string]int{}, placed: map[int]bool{}}
}

// add sets the file's Extras. After an error it has added nothing.
func (c *columns) add(f *catalog.File) error {
	if !c.plan.ReadsAllColumns() || len(f.Blocks) == 0 {
		return nil
	}
	readBy := map[int][]int{} // fields, by column
	for slot, field := range c.plan.Fields {
		column := parse.Find(f.Layout.Columns, field.From)
		readBy[column] = append(readBy[column], slot)
	}
	isExtra := func(column int) bool {
		return readBy[column] == nil && (f.Layout.Columns[column] != "" || f.Layout.Kind != "csv")
	}
	taken, unseen := map[int]bool{}, 0
	for column, name := range f.Layout.Columns {
		if !isExtra(column) {
			continue
		}
		for _, field := range c.plan.Fields {
			if field.Name == name {
				return fmt.Errorf(
					"the column %q has the name of the field that is read from %q; give the field another name",
					name, field.From)
			}
		}
		if i, seen := c.exact[name]; seen {
			taken[i] = true
		} else {
			unseen++
		}
	}
	if len(c.extras)+unseen > parse.MaxColumns {
		return fmt.Errorf("with this file the batch would have more than %d columns; the next batch tries it again",
			parse.MaxColumns)
	}

	f.Extras = slices.Repeat([]int{-1}, len(f.Layout.Columns))
	for column, name := range f.Layout.Columns {
		for _, slot := range readBy[column] {
			c.place(c.plan.Fields[slot].Name, slot)
		}
		if isExtra(column) {
			f.Extras[column] = c.extra(name, taken)
		}
	}
	return nil
}

// addNames adds the columns of a replayed row: some fields, by their slots, and others with the slot -1.
func (c *columns) addNames(named []frame.Column) {
	taken := map[int]bool{}
	for _, column := range named {
		if column.Slot < 0 {
			c.extra(column.Name, taken)
		} else if column.Slot < len(c.plan.Fields) {
			c.place(column.Name, column.Slot)
		}
	}
}

// extra returns the index of a column, which another file may have spelled differently.
func (c *columns) extra(name string, taken map[int]bool) int {
	if i, seen := c.exact[name]; seen {
		return i
	}
	i, seen := c.folded[record.Fold(name)]
	if !seen || taken[i] {
		i = len(c.extras)
		c.extras, c.exact[name], c.folded[record.Fold(name)] = append(c.extras, name), i, i
		c.place(name, c.plan.FirstExtra()+i)
	}
	taken[i] = true
	return i
}

func (c *columns) place(name string, slot int) {
	if !c.placed[slot] {
		c.placed[slot] = true
		c.order = append(c.order, frame.Column{Name: name, Slot: slot})
	}
}

// output returns the columns in the order that the files have them.
func (c *columns) output() []frame.Column {
	for slot, field := range c.plan.Fields {
		c.place(field.Name, slot)
	}
	return c.order
}

// warnOfAbsentColumns reports a key or path that no record of a batch has. That may be
// a misspelling, or a field that is rare, so it rejects nothing.
func (c *Collector) warnOfAbsentColumns(files []*catalog.File) {
	var absent []string
	first := true
	for _, f := range files {
		if len(f.Blocks) == 0 {
			continue
		}
		if first {
			absent = slices.Clone(f.Layout.Absent)
			first = false
		}
		absent = slices.DeleteFunc(absent, func(name string) bool { return !slices.Contains(f.Layout.Absent, name) })
	}
	if len(absent) > 0 {
		c.Logger.Warn("no record in this batch has these, so they are null throughout; check their spelling, "+
			"or mark their fields optional: true", zap.Strings("missing", absent))
	}
}
