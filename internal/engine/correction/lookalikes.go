package correction

import (
	"encoding/json"
	"fmt"

	"example.com/weir/internal/engine/catalog"
)

// A feeder's correction can change the text of a record that an operator has settled, and nothing then says which
// of the new records it is. The most similar one is rejected, so that it is not billed unless the operator says so.

// lookalike is the best match so far for one such record.
type lookalike struct {
	decision *catalog.Decision
	fields   map[string]json.RawMessage
	line     int64
	alike    int // fields
}

func fieldsOf(text []byte) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(text, &fields) // what is no object is like nothing
	return fields
}

// consider takes a record that has at least half of the fields alike, and more than any before it.
func (l *lookalike) consider(line int64, fields map[string]json.RawMessage) {
	alike := 0
	for name, value := range l.fields {
		if string(fields[name]) == string(value) {
			alike++
		}
	}
	if 2*alike >= len(l.fields) && (alike > l.alike || (alike == l.alike && line == l.decision.Line)) {
		l.line, l.alike = line, alike
	}
}

// doubt returns what holds the match as an open reject.
func (l *lookalike) doubt() *catalog.Decision {
	what := "repaired"
	if l.decision.State == catalog.WrittenOff {
		what = "written off"
	}
	return &catalog.Decision{
		Place: l.decision.Place, Flags: l.decision.Flags,
		Reason: fmt.Sprintf("changed: it is like a record that was %s, and that its feeder has since corrected; "+
			"write it off or repair it again, or replay it as it is", what),
	}
}
