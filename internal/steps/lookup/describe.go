package lookup

import (
	"slices"

	"example.com/weir/internal/record"
)

// Row is a row of a reference file, in the columns that a step reads.
type Row struct {
	File    string
	Columns []string
	Values  []record.Value // whose text lasts as long as the table
}

// Describe returns the rows that Find or FindRows would give, with their keys and their ranges.
func (r *Reference) Describe(t *Table, key []byte, textBytes int, at *record.Value) (rows []Row) {
	for _, length := range slices.Backward(t.lengths) {
		if length > textBytes {
			continue
		}
		slot, _ := t.probe(key[:len(key)-textBytes+length])
		if t.tags[slot] == 0 {
			continue
		}
		own, rest := t.rowAt(t.places[slot])
		if t.ranges == nil {
			return []Row{r.describe(own, nil, rest)}
		}
		for _, row := range t.ranges.find(rest, at).rows {
			from, to, values := t.ranges.bounds(row)
			rows = append(rows, r.describe(own, []record.Value{from, to}, values))
		}
		if rows != nil {
			break
		}
	}
	return rows
}

func (r *Reference) describe(key []byte, bounds []record.Value, values []byte) Row {
	row := Row{File: r.Name}
	add := func(column string, v record.Value) {
		row.Columns, row.Values = append(row.Columns, column), append(row.Values, v)
	}
	var v record.Value
	for _, f := range r.Keys {
		key, _ = v.Unpack(key) // the table has packed it
		add(f.From, v)
	}
	if r.Prefix != "" {
		add(r.Prefix, record.Value{Type: record.String, Text: key})
	}
	for i, f := range r.Bounds {
		add(f.From, bounds[i])
	}
	for _, f := range r.Format.Fields {
		values, _ = v.Unpack(values)
		add(f.From, v)
	}
	return row
}
