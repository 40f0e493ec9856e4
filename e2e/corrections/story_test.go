package corrections

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The workflow has one branch for each kind of state. Its words in capitals vary from story to story, and with edits.
const workflowText = `
name: story
partition: {max_scale_factor: 2}
collect:
  from: in/*.csv
  changed: replace
  fields: {time: timestamp, units: int, counter: int}
steps:
  - filter: units != DROPPED
  - dedup: {fields: [id], conflicts: CONFLICTS, keep: 400d}
  - lookup: {file: prices.csv, match: {product: product}, fields: {price: decimal}}
  - map: {charge: units * price}
  - branches:
      records:
        forward: {to: out/records, columns: [id, customer, time, units, charge]}
      days:
        steps:
          - aggregate:
              by: [customer]
              time_field: time
              window: 1d
              late: LATE
              values: {records: count(), units: sum(units), charge: sum(charge), least: min(units)MORE}
          - tiers: {quantity: units, as: billed, prices: [{up_to: 10, price: 0}, {price: 2}]}
        forward: {to: out/days, files: batch}
      allowance:
        steps:
          - balance: {by: [customer], time_field: time, amount: units}
          - tiers: {quantity: units, start: before, as: over, prices: [{up_to: 40, price: 0}, {price: 1}]}
          - aggregate: {by: [customer], values: {over: sum(over)}}
        forward: {to: out/allowance}
      sessions:
        steps:
          - aggregate:
              by: [customer, product]
              time_field: time
              close: {idle: 9h}
              values: {records: count(), used: delta(counter), units: sum(units), charge: sum(charge)}
        forward: {to: out/sessions}
      firsts:
        steps:
          - dedup: {fields: [customer, units], conflicts: first, keep: 400d}
        forward: {to: out/firsts, columns: [id]}
audit:
  totals: [charge]
  keep: 400d
`

var outputs = []string{"records", "days", "allowance", "sessions", "firsts"}

// edition is the workflow file and the reference file at some time.
type edition struct {
	conflicts, late string
	dropped         int
	more            bool // the days have one more value
	price           int  // in cents
}

func (e edition) workflow() string {
	more := ""
	if e.more {
		more = ", most: max(units)"
	}
	return strings.NewReplacer(
		"CONFLICTS", e.conflicts, "LATE", e.late, "DROPPED", fmt.Sprint(e.dropped), "MORE", more,
	).Replace(workflowText)
}

func (e edition) prices() string {
	return fmt.Sprintf("product,price\nsms,0.%02d\ndata,1.50\n", e.price)
}

type usage struct {
	id, customer, product string
	time                  time.Time
	units                 string // not a number in one that needs repair
}

// line has a counter that only grows with time.
func (u usage) line() string {
	return fmt.Sprintf("%s,%s,%s,%s,%s,%d", u.id, u.customer, u.product, u.time.Format(time.RFC3339), u.units,
		1000+u.time.Sub(firstDay)/time.Minute)
}

type file struct {
	name      string
	records   []usage
	backedOut bool
}

func (f *file) text() string {
	text := "id,customer,product,time,units,counter\n"
	for _, u := range f.records {
		text += u.line() + "\n"
	}
	return text
}

// episode is a step of the history, as corrections have left it.
type episode struct {
	clock time.Time
	edition

	// It has one of these.
	files              []*file
	flush              bool
	repaired, writeOff string // a reject's text
}

// story makes up records.
type story struct {
	*rand.Rand
	history []*episode
	edition
	day, ids int
}

func pick[T any](s *story, items ...T) T { return items[s.IntN(len(items))] }

func (s *story) files() (all []*file) {
	for _, e := range s.history {
		all = append(all, slices.DeleteFunc(slices.Clone(e.files), func(f *file) bool { return f.backedOut })...)
	}
	return all
}

// record returns one of some day. A few are late, repeat an earlier one with or without a change, or cannot be read.
func (s *story) record(day int) usage {
	s.ids++
	u := usage{
		id: fmt.Sprint("r", s.ids), customer: pick(s, "ann", "bob", "cy"), product: pick(s, "sms", "data"),
		time:  firstDay.AddDate(0, 0, day).Add(time.Duration(s.IntN(24*60)) * time.Minute),
		units: fmt.Sprint(1 + s.IntN(9)),
	}
	switch files, kind := s.files(), s.IntN(12); {
	case kind == 0:
		u.time = u.time.AddDate(0, 0, -min(day, 1+s.IntN(3)))
	case kind == 1:
		u.units = "many"
	case kind <= 4 && len(files) > 0:
		earlier := pick(s, pick(s, files...).records...)
		if earlier.units == "many" || earlier.time.After(firstDay.AddDate(0, 0, day+1)) {
			break
		}
		if kind == 4 {
			earlier.units = u.units
		}
		return earlier
	}
	return u
}

func (s *story) newFile() *file {
	s.ids++
	f := &file{name: fmt.Sprintf("in/%04d.csv", s.ids)}
	f.records = append(f.records, usage{fmt.Sprint("r", s.ids), "ann", "sms", firstDay.AddDate(0, 0, s.day), "1"})
	for range 3 + s.IntN(8) {
		f.records = append(f.records, s.record(s.day))
	}
	return f
}

// restate changes a file's first record, so that it has not merely grown, and some others.
func (s *story) restate(f *file) {
	day := int(f.records[0].time.Sub(firstDay) / (24 * time.Hour))
	f.records[0].id += "x"
	rest := slices.DeleteFunc(f.records[1:], func(usage) bool { return s.IntN(4) == 0 })
	for i := range rest {
		if s.IntN(3) == 0 && rest[i].units != "many" {
			rest[i].units = fmt.Sprint(1 + s.IntN(9))
		}
	}
	f.records = f.records[:1+len(rest)]
	f.records = append(f.records, s.record(day))
}
