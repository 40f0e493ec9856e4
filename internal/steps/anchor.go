package steps

import (
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

// Anchor fills a slot with the time from which a row's windows count. A date stands for its start in their zone.
type Anchor struct {
	Name     string // of the field that has it, as a timestamp or as text
	From, To int
	Zone     *time.Location
	HasZone  bool // the field was read in a zone of its own, so that midnight in UTC is no bare date
	Causes   *Causes
}

// Step returns the step.
func (a Anchor) Step() Step { return Step{Start: a.start, Reads: []int{a.From}, Writes: []int{a.To}} }

func (a Anchor) start(*Env) Func {
	parser := record.Parser{Type: record.Timestamp, Zone: a.Zone}
	return func(row []record.Value, o *Outcome) {
		given, anchor := &row[a.From], &row[a.To]
		*anchor = *given
		var err error
		if given.Type == record.String {
			err = parser.Parse(given.Text, anchor)
		} else if t := given.Time(); given.Type == record.Timestamp && !a.HasZone && t.Equal(t.Truncate(24*time.Hour)) {
			*anchor = record.TimeValue(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, a.Zone))
		}
		switch {
		case err != nil:
			o.reject(fmt.Errorf("window.anchor: %s: %w", a.Name, err))
		case given.Cause() != 0:
			o.reject(a.Causes.reason("window.anchor", given.Cause()))
		case anchor.Type == record.Null:
			o.reject(fmt.Errorf("%s: is empty, and the window needs it as its anchor", a.Name))
		}
	}
}
