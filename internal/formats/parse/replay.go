package parse

import "fmt"

// ForReplay returns the layout that reads the Raw of a file's records, one in each
// block, with the settings as they are now.
func (l *Layout) ForReplay(s Settings, raws [][]byte) (*Layout, error) {
	if l.Kind == "csv" {
		again := *l
		again.TotalRows, again.PadShortRows = s.TotalRows, s.PadShortRows
		again.Trim, again.Escape = s.Trim, s.Escape
		if l.Sheet {
			again.DecimalComma, again.Escape = s.DecimalComma, 0
		}
		if l.HeaderCells == 1 {
			again.Header = nil // whoever replays a row takes it for a value
		}
		return &again, nil
	}
	isDeclared := formatOf(l.Kind).declare != nil
	if isDeclared && s.Kind != l.Kind {
		return nil, fmt.Errorf("the record was read as format: %s, which the workflow no longer describes", l.Kind)
	}
	again := &Layout{Kind: l.Kind, Newline: l.Newline, PadShortRows: s.PadShortRows, OfFile: l.OfFile, Single: true}
	again.Prefixes = l.Prefixes
	if l.Kind == "avro" { // whose rejects are shown as JSON
		again.Kind = "jsonl"
	}
	if err := again.setColumns(s); err != nil {
		return nil, err
	}
	for _, name := range again.fileColumns() {
		if _, kept := l.OfFile[name]; !kept {
			return nil, fmt.Errorf("%s comes from outside the record, and was not kept when the file was read", name)
		}
	}
	if isDeclared {
		return again, nil
	}
	s.Generated = true
	keys := newKeyFinder(again, s)
	for _, raw := range raws {
		if err := keys.visit(raw, 0); err != nil {
			return nil, err
		}
	}
	return again, keys.finish()
}
