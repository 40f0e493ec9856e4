package joblog

import (
	"bytes"
	"encoding/json"
	"slices"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// line is an event, as a destination other than a plain file gets it.
type line machine.Event

func decodeLine(text []byte) (l line, _ error) {
	if json.Unmarshal(text, &l) != nil {
		return l, pieceLayout.Format.Damaged()
	}
	return l, nil
}

// fields has the type and the value of each of profiles.LogFields. What a line lacks is null.
var fields = map[string]struct {
	record.Type
	of func(*line) record.Value
}{
	"at":      {record.Timestamp, func(l *line) record.Value { return record.TimeValue(l.At) }},
	"event":   {record.String, func(l *line) record.Value { return text(l.Event) }},
	"queue":   {record.String, func(l *line) record.Value { return text(l.Queue) }},
	"id":      {record.String, func(l *line) record.Value { return text(l.ID) }},
	"key":     {record.String, func(l *line) record.Value { return text(l.Key) }},
	"label":   {record.String, func(l *line) record.Value { return text(l.Label) }},
	"handler": {record.String, func(l *line) record.Value { return text(l.Handler) }},
	"worker":  {record.String, func(l *line) record.Value { return text(l.Worker) }},
	"error":   {record.String, func(l *line) record.Value { return text(l.Error) }},
	"result":  {record.String, func(l *line) record.Value { return text(string(l.Result)) }},
	"attempt": {record.Int, func(l *line) record.Value {
		return l.ofAttempt(record.Value{Type: record.Int, N: int64(l.Attempt)})
	}},
	"seconds": {record.Float, func(l *line) record.Value { return l.ofAttempt(record.FloatValue(l.Seconds)) }},
}

func text(s string) (v record.Value) {
	if s != "" {
		v.SetText(bytes.ToValidUTF8([]byte(s), replacement))
	}
	return v
}

var replacement = []byte("\uFFFD")

func (l *line) ofAttempt(v record.Value) record.Value {
	if l.Attempt == 0 {
		return record.Value{}
	}
	return v
}

// fill sets a row's slots. A handler's error can hold a zero byte, for which PostgreSQL would refuse the row for ever.
func (l *line) fill(row []record.Value, forTable bool) {
	for slot, name := range profiles.LogFields {
		row[slot] = fields[name].of(l)
		if v := &row[slot]; forTable && bytes.IndexByte(v.Text, 0) >= 0 {
			v.Text = bytes.ReplaceAll(v.Text, []byte{0}, replacement)
		}
	}
}

// sensitive returns the fields that observers must not see, given what the queue hides of all its jobs.
func (l *line) sensitive(queue record.Sensitive) (s record.Sensitive) {
	if queue.Key || l.SensitiveKey {
		s.Arguments = append(s.Arguments, "key")
	}
	if queue.Any() || l.SensitiveError {
		s.Arguments = append(s.Arguments, "error", "result")
	}
	return s
}

func slotOf(field string) int { return slices.Index(profiles.LogFields, field) }

// Output describes a log that is no plain file to its sink.
func Output(to *profiles.JobLog) sink.Output {
	names := profiles.LogFields
	if len(to.Columns) > 0 {
		names = nil
		for _, column := range to.Columns {
			names = append(names, column.Name)
		}
	}
	var columns []encode.Column
	for _, name := range names {
		columns = append(columns, encode.Column{Name: name, Slot: slotOf(name), Type: fields[name].Type})
	}
	o := sink.Output{
		Forward: to.Forward,
		Encoder: encode.New(to.Forward, columns),
		// No row may be refused, so a table that refuses one holds the log back until it takes it.
		Verdicts: sink.Verdicts{Origin: &record.Origin{}, Taken: func([]record.Value) {}},
	}
	o.Encoder.EmbedJSON(slotOf("result"))
	o.MaxFileAge = 0 // a batch is begun when its files are due
	for _, field := range to.Fields() {
		o.Slots = append(o.Slots, slotOf(field.Name))
	}
	return o
}
