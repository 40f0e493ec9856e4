package aggregate

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
)

// billing is what a key's closed rows have made of its counters.
type billing struct {
	billed []reading    // for each delta, the latest reading in any row
	drops  []drop       // the latest of each delta, oldest first
	shown  []shownValue // for each field of an implied counter, and for the fields below
	// ended is the time of the latest record that ended a session. Counters start from 0 after it.
	ended time.Time
}

// shownValue is what the latest row gave for last or max of a field.
type shownValue struct {
	field uint32 // see fieldID
	reading
}

// Beside the hashes of fieldID, these name what else a key remembers of its rows.
const (
	billedThroughField = iota + 1 // its time is the end of the latest window that has a row with a level
	anchorField                   // its value is the latest record's anchor
	closedEarlyField              // its time is the end of the latest window that gave a row before it was due
	firstLevelField               // and so on: the last reading of each level, in the order of the values
)

// fieldID stands for a call's field in entries, whatever its function and its place among the values.
func fieldID(c *Call) uint32 {
	return uint32(xxh3.HashString(c.Type.StoredName() + " " + record.Fold(c.Argument)))
}

func (b *billing) copyFrom(from *billing) {
	b.billed = append(b.billed[:0], from.billed...)
	b.drops = append(b.drops[:0], from.drops...)
	b.shown = append(b.shown[:0], from.shown...)
	b.ended = from.ended
}

// shownOf returns what the latest row showed of a field, or nil if none has.
func (b *billing) shownOf(field uint32) *reading {
	for i := range b.shown {
		if b.shown[i].field == field {
			return &b.shown[i].reading
		}
	}
	return nil
}

// show sets what is shown of a field, unless that is later.
func (b *billing) show(field uint32, now reading) {
	switch shown := b.shownOf(field); {
	case shown == nil:
		b.shown = append(b.shown, shownValue{field, now})
	case !now.time.Before(shown.time):
		*shown = now
	}
}

// showTime keeps a time under a field that has no value of its own, and timeOf returns it, or the zero time.
func (b *billing) showTime(field uint32, t time.Time) {
	b.show(field, reading{stamp{time: t}, record.Value{Type: record.Int}})
}

func (b *billing) timeOf(field uint32) time.Time {
	if shown := b.shownOf(field); shown != nil {
		return shown.time
	}
	return time.Time{}
}

// attach points each counter at what it has billed. A delta that has taken the place of
// last or max goes on from what that had shown.
func (b *billing) attach(counters []*counter) {
	for i, c := range counters {
		if i == len(b.billed) {
			b.billed = append(b.billed, reading{})
		}
		if shown := b.shownOf(c.field); shown != nil && shown.time.After(b.billed[i].time) {
			b.billed[i] = *shown
		}
		c.billing, c.index = b, i
	}
}

// endsBetween reports whether a session ended at or after a reading, and before a time.
func (b *billing) endsBetween(last *reading, t time.Time) bool {
	return !b.ended.IsZero() && !last.time.After(b.ended) && t.After(b.ended)
}

// end notes a session that a record has ended.
func (b *billing) end(at time.Time, timed bool) {
	if !timed { // every later record belongs to a later session
		clear(b.billed)
		b.shown = b.shown[:0]
		return
	}
	for i := range b.billed {
		// A straggler of a session that had no readings must not be set against the session before.
		if last := &b.billed[i]; last.value.Type != record.Null && b.endsBetween(last, at) {
			b.moveOn(i, reading{stamp{time: b.ended.Add(1)}, record.Value{Type: last.value.Type}}, timed)
		}
	}
	if at.After(b.ended) {
		b.ended = at
	}
}

// running reports whether a counter may yet go on, after a silence of any length.
func (b *billing) running(rules *Rules) bool {
	runs := func(r reading) bool { return r.value.Type != record.Null && r.time.After(b.ended) }
	if slices.ContainsFunc(b.billed, runs) {
		return true
	}
	return rules.Ends >= 0 && slices.ContainsFunc(b.shown, func(s shownValue) bool { return runs(s.reading) })
}

func isZero(v *record.Value) bool { return record.Compare(v, &record.Value{Type: v.Type}) == 0 }

// belowHalf reports whether a counter has dropped so far that it must have begun again.
func belowHalf(v, last *record.Value) bool {
	if v.Type == record.Float {
		return v.Float() >= 0 && v.Float() < last.Float()/2
	}
	d := v.Decimal()
	return !d.IsNeg() && d.Add(d).Cmp(last.Decimal()) < 0
}
