package parse

import (
	"bytes"
	"slices"

	"example.com/weir/internal/record"
)

// Absences tells a key that a record lacks from one that it gives as null.
// It is safe for concurrent use.
type Absences struct {
	layout  *Layout
	watched []watchedCell
}

type watchedCell struct {
	column, slot int
	cause        record.Cause
}

// NewAbsences returns nil for a format in which every record has every column.
func NewAbsences(l *Layout) *Absences {
	if formatOf(l.Kind).tabular {
		return nil
	}
	return &Absences{layout: l}
}

// Watch has Mark make a slot unknown for the records that lack a column.
func (a *Absences) Watch(column, slot int, cause record.Cause) {
	a.watched = append(a.watched, watchedCell{column, slot, cause})
}

// Mark goes over a row that Binding.Parse has filled from the record.
func (a *Absences) Mark(r *Record, row []record.Value) {
	lacks := func(w watchedCell) bool { return r.Cells[w.column] == nil }
	first := slices.IndexFunc(a.watched, lacks)
	if first < 0 || (a.layout.Kind == "radius" && reportsNoUsage(r.Raw)) {
		return
	}
	hasNull := a.layout.Kind == "jsonl" && bytes.Contains(r.Raw, []byte("null"))
	for _, w := range a.watched[first:] {
		if !lacks(w) || (hasNull && leadsThroughNull(r.Raw, a.layout.Columns[w.column])) {
			continue
		}
		row[w.slot] = record.Unknown(w.cause)
	}
}

// reportsNoUsage reports a RADIUS record of a kind that has no counters (RFC 2866).
// A server with no dictionary writes the kinds as their numbers.
func reportsNoUsage(text []byte) (found bool) {
	_ = eachAttribute(text, func(name, value []byte) { // the record has been split, so it is sound
		if !bytes.EqualFold(name, []byte("Acct-Status-Type")) {
			return
		}
		switch string(value) {
		case "Start", "Accounting-On", "Accounting-Off", "1", "7", "8":
			found = true
		}
	})
	return found
}

// leadsThroughNull reports whether an object on the way to a path is null, which
// says the same of all that it would hold. Parquet writes a null group so.
func leadsThroughNull(object []byte, path string) bool {
	for dot, c := range path {
		if c != '.' {
			continue
		}
		value := memberValue(object, path[:dot])
		if isAt(value, 0, 'n') || (isAt(value, 0, '{') && leadsThroughNull(value, path[dot+1:])) {
			return true
		}
	}
	return false
}

func memberValue(object []byte, name string) []byte {
	var m jsonMembers
	folded := record.Fold(name)
	m.reset(object)
	for m.next() {
		if string(m.name) == name || record.Fold(string(m.name)) == folded {
			return m.value
		}
	}
	return nil
}
