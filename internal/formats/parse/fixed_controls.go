package parse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// controls holds a fixed-width file to its headers and trailers. A header covers the
// records up to the next of its type, and a trailer those since the last of its type.
type controls struct {
	layout *Layout
	parser record.Parser
	record fixedRecord
	values fileValues
	totals []controlTotal
	// By type: whether one has come, and whether a record has come since.
	seen, uncovered []bool
	role            string // of the last record that is not skipped
	line            int64
}

// controlTotal is a count or a sum that a header or a trailer states, and what the records come to.
type controlTotal struct {
	profiles.Control
	owner  int // the type that states the figure
	stated udecimal.Decimal
	line   int64 // where it does
	found  udecimal.Decimal
}

func newControls(l *Layout, s Settings) inspector {
	c := &controls{
		layout:    l,
		values:    newFileValues(l),
		seen:      make([]bool, len(l.RecordTypes)),
		uncovered: make([]bool, len(l.RecordTypes)),
	}
	c.parser = record.Parser{Type: record.Decimal, DecimalComma: s.DecimalComma, Thousands: s.Thousands}
	for owner, t := range l.RecordTypes {
		for _, check := range t.Checks {
			c.totals = append(c.totals, controlTotal{Control: check, owner: owner})
		}
	}
	return c
}

func (c *controls) visit(text []byte, line int64) (err error) {
	r, types := &c.record, c.layout.RecordTypes
	if known := r.read(text, c.layout) == nil; !known {
		return nil // it is rejected by itself
	}
	t := &types[r.kind]
	c.line = line
	if t.Role != profiles.RoleSkip {
		c.role = t.Role
	}
	for i := range types {
		if t.Role == profiles.RoleRecord && types[i].Role == profiles.RoleHeader && !c.seen[i] {
			return errorf(line, "there is no %s before this record, so the file has lost its start", types[i].Name)
		}
		c.uncovered[i] = i != r.kind && (c.uncovered[i] || t.Role == profiles.RoleRecord)
	}
	for i := 0; t.Role != profiles.RoleRecord && err == nil && i < len(t.Positions); i++ {
		err = c.values.set(t.Positions[i].Name, r.at(t.Positions[i].Span), line)
	}
	for i := 0; err == nil && i < len(c.totals); i++ {
		err = c.take(&c.totals[i], t)
	}
	c.seen[r.kind] = true
	return err
}

// take adds the current record, which is of type t, to a control total, or reads the figure if it states
// one.
func (c *controls) take(total *controlTotal, t *profiles.FixedType) (err error) {
	states := total.owner == c.record.kind
	if states && t.Role == profiles.RoleHeader && c.seen[total.owner] {
		if err := c.compare(total); err != nil {
			return err
		}
	}
	if slices.Contains(total.Of, t.Name) {
		amount := udecimal.One
		if span, summed := t.Position(total.Sum); summed {
			if amount, err = c.number(span); err != nil {
				return err
			}
		}
		total.found = total.found.Add(amount)
	}
	if !states {
		return nil
	}
	total.line = c.line
	if total.stated, err = c.number(total.Span); err != nil || t.Role == profiles.RoleHeader {
		return err
	}
	return c.compare(total)
}

// number reads a figure of the current record, and a blank as 0. A total and its parts are written alike,
// so with no thousands separator either mark is the decimal one.
func (c *controls) number(at profiles.Span) (udecimal.Decimal, error) {
	var v record.Value
	cell := c.record.at(at)
	if c.parser.Thousands == "" {
		c.parser.DecimalComma = slices.Contains(cell, ',')
	}
	if c.parser.Parse(cell, &v) != nil {
		return udecimal.Zero, errorf(c.line, "%s at %d-%d is not a number, so the file's totals cannot be checked",
			record.Quote(cell), at.Start+1, at.End)
	}
	return v.Decimal(), nil
}

// compare rejects the file unless the records add up to the stated figure. It then starts the next sum.
func (c *controls) compare(total *controlTotal) error {
	if total.found.Equal(total.stated) {
		total.found = udecimal.Zero
		return nil
	}
	what := "the count of " + strings.Join(total.Of, " and ")
	if total.Sum != "" {
		what = fmt.Sprintf("the sum of %s in %s", total.Sum, strings.Join(total.Of, " and "))
	}
	return errorf(total.line, "%s gives %s as %s, and in the file it is %s",
		c.layout.RecordTypes[total.owner].Name, what, total.stated, total.found)
}

func (c *controls) finish() error {
	for i, t := range slices.Backward(c.layout.RecordTypes) {
		if t.Role == profiles.RoleTrailer && (c.uncovered[i] || c.role == profiles.RoleHeader) {
			return errorf(c.line, "the file ends with no %s, so it may be cut short; it is tried again in every batch",
				t.Name)
		}
	}
	for i := range c.totals {
		if total := &c.totals[i]; c.layout.RecordTypes[total.owner].Role == profiles.RoleHeader {
			if err := c.compare(total); err != nil {
				return err
			}
		}
	}
	return nil
}
