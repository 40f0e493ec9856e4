package parse

import (
	"bytes"
	"fmt"
	"sync"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// A CSV cell may hold JSON, and a field's path may lead into it.

// findHolder returns the column that has a name, or else the one that the name is a
// path into, and the rest of that path. The column is -1 if there is neither.
func findHolder(columns []string, name string) (column int, path string) {
	column = Find(columns, name)
	if column >= 0 {
		return column, ""
	}
	for i := len(name) - 2; i > 0; i-- {
		if name[i] != '.' {
			continue
		}
		column = Find(columns, name[:i])
		if column >= 0 {
			return column, name[i+1:]
		}
	}
	return -1, ""
}

// firstUnheld returns the first wanted name that no column of a CSV file holds.
func firstUnheld(columns, wanted []string) string {
	for _, name := range wanted {
		if column, _ := findHolder(columns, name); column < 0 {
			return name
		}
	}
	return ""
}

// cellPath reads a path in the cells of a column. It is safe for concurrent use.
type cellPath struct {
	column    string
	field     profiles.Field
	splitters sync.Pool
}

func newCellPath(column, path string, field profiles.Field) *cellPath {
	p := &cellPath{column: column, field: field}
	p.splitters.New = func() any { return newJSONSplitter(&Layout{Columns: []string{path}}) }
	return p
}

// in returns the value at the path in a cell, or nil if it has nothing there.
func (p *cellPath) in(cell []byte) ([]byte, error) {
	cell = bytes.TrimSpace(cell)
	switch {
	case len(cell) == 0 || string(cell) == "null":
		return []byte{}, nil
	case cell[0] != '{' && p.field.Optional:
		return nil, nil
	case cell[0] != '{':
		return nil, fmt.Errorf("its path leads into the column %s, and %s is not a JSON object; "+
			"check the field's from, or if that means no value list it in collect.null_values",
			p.column, record.Quote(cell))
	}
	splitter := p.splitters.Get().(*jsonSplitter)
	defer p.splitters.Put(splitter)
	found, err := splitter.split(cell)
	if err != nil {
		return nil, fmt.Errorf("in the column %s: %w", p.column, err)
	}
	// A number that is missing would drop out of a sum unnoticed.
	isNumber := p.field.Type == record.Int || p.field.Type == record.Decimal || p.field.Type == record.Float
	if found[0] == nil && isNumber && !p.field.Optional {
		return nil, fmt.Errorf(
			"the record has no %s; check its spelling, or if records may lack it give the field optional: true",
			p.field.From)
	}
	return cloneValue(found[0]), nil
}

// cloneValue copies a cell, along with the byte after it that isJSONNumber goes by.
func cloneValue(value []byte) []byte {
	if isJSONNumber(value) {
		return append(bytes.Clone(value), ',')[:len(value)]
	}
	clone := bytes.Clone(value)
	return clone[:len(clone):len(clone)]
}
