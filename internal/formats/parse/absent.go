package parse

import (
	"bytes"
	"strings"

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

// Mark goes over some rows that Binding.ParseAll has filled from the records.
func (a *Absences) Mark(r *Records, c *record.Chunk, rows record.Rows) {
	for _, w := range a.watched {
		if r.table != nil && r.table.from[w.column] >= 0 {
			continue
		}
		cells, unknown := r.cellsOf(w.column), record.Unknown(w.cause)
		path := a.layout.Columns[w.column]
		isNested := a.layout.Kind == "jsonl" && strings.Contains(path, ".")
		for _, i := range rows {
			if cells[i] != nil {
				continue
			}
			switch {
			case a.layout.Kind == "radius" && reportsNoUsage(r.Raws()[i]):
			case isNested && bytes.Contains(r.Raws()[i], []byte("null")) && leadsThroughNull(r.Raws()[i], path):
			default:
				c.Vectors[w.slot].Store(int(i), &unknown)
			}
		}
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
