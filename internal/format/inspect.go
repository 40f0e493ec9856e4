package format

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/record"
	"example.com/weir/internal/suggest"
	"example.com/weir/profiles"
)

// inspector sees a file during its survey. It completes the layout, or rejects the file.
type inspector interface {
	// visit takes a record from a framer, and otherwise a block of lines.
	visit(text []byte, line int64) error
	finish() error
}

// outsideInspector also sees the pieces that hold no record.
type outsideInspector interface {
	visitOutside(piece []byte, before *cursor) error
}

func newInspector(l *Layout, s Settings) inspector {
	switch l.Kind {
	case "csv":
		return headerFinder{l}
	case "fixed":
		return newControls(l)
	case "ber":
		return newBERInspector(l, s)
	}
	return newKeyFinder(l, s)
}

// fileColumns lists the columns whose values belong in OfFile.
func (l *Layout) fileColumns() (names []string) {
	for _, t := range l.Tags {
		if t.OfFile {
			names = append(names, t.Name)
		}
	}
	for _, t := range l.RecordTypes {
		for _, p := range t.Positions {
			if t.Role != profiles.RoleRecord {
				names = append(names, p.Name)
			}
		}
	}
	return names
}

// fileValues gathers OfFile.
type fileValues struct {
	layout *Layout
	seen   map[string]bool
}

func newFileValues(l *Layout) fileValues {
	l.OfFile = map[string]string{}
	for _, name := range l.fileColumns() {
		l.OfFile[name] = ""
	}
	return fileValues{l, map[string]bool{}}
}

func (f fileValues) set(name string, value []byte, line int64) error {
	switch before := f.layout.OfFile[name]; {
	case len(value) > excerptBytes:
		return errorf(line, "%s is over %d bytes, the most for a value from outside the records", name, excerptBytes)
	case !utf8.Valid(value):
		return errorf(line, "%s: %v", name, errNotUTF8)
	case f.seen[name] && before != string(value):
		return errorf(line, "%s is %s here and %q before; a column from outside the records must be the same throughout the file",
			name, record.Quote(value), before)
	}
	f.layout.OfFile[name], f.seen[name] = string(value), true
	return nil
}

// headerFinder refuses CSV files that were joined though their columns differ in order.
type headerFinder struct{ layout *Layout }

func (headerFinder) finish() error { return nil }

func (h headerFinder) visit(block []byte, line int64) error {
	l := h.layout
	if len(l.Header) == 0 || len(l.Columns) < 2 {
		return nil
	}
	longest := []byte(slices.MaxFunc(l.Columns, func(a, b string) int { return len(a) - len(b) }))
	if !bytes.Contains(block, longest) {
		return nil
	}
	s := NewScanner(l, len(block))
	for s.Reset(Block{Line: line}, block); s.Scan(); {
		names, moved := 0, false
		for i, cell := range s.Cells {
			name := string(bytes.TrimSpace(bytes.TrimPrefix(cell, byteOrderMark)))
			if name != "" && !slices.Contains(l.Columns, name) {
				names = 0
				break
			}
			if name != "" && !slices.ContainsFunc(s.Cells[:i], func(c []byte) bool { return bytes.Equal(c, cell) }) {
				names, moved = names+1, moved || name != l.Columns[i]
			}
		}
		if moved && names == len(l.Columns)-len(s.unnamed) {
			return errorf(s.Line, "the header comes again here with its columns in another order; split the file at this line")
		}
	}
	return nil
}

// keyed is the splitter of a format whose records name their own cells.
type keyed interface {
	splitter
	names(record []byte, visit func(name []byte)) error
}

// keyFinder finds the wanted columns that no record has. When all columns matter, it
// also adds the file's top-level keys to the layout.
type keyFinder struct {
	layout   *Layout
	settings Settings
	splitter keyed
	wanted   []string
	absent   []int // in wanted
	records  int   // that were sound
	visited  bool
	first    []string // the keys of the first sound record
	seen     map[string]bool
	unseen   []string
}

func newKeyFinder(l *Layout, s Settings) *keyFinder {
	f := &keyFinder{layout: l, settings: s, splitter: newSplitter(l).(keyed), wanted: l.Columns, seen: map[string]bool{}}
	for i, name := range f.wanted {
		if slices.Contains(s.Wanted, name) {
			f.absent = append(f.absent, i)
		}
	}
	if s.WantAll {
		l.Columns = nil // they are added as met, so that they keep the file's order
	}
	return f
}

func (f *keyFinder) done() bool { return len(f.absent) == 0 && !f.settings.WantAll }

func (f *keyFinder) visit(text []byte, line int64) error {
	if f.visited = true; f.layout.Kind != "jsonl" || f.layout.Stream || f.layout.Single {
		return f.visitRecord(text, line)
	}
	for one := range bytes.SplitSeq(text, []byte{f.layout.Newline}) {
		if err := f.visitRecord(trimNewline(bytes.TrimPrefix(one, byteOrderMark)), line); err != nil || f.done() {
			return err
		}
		line++
	}
	return nil
}

func (f *keyFinder) visitRecord(text []byte, line int64) error {
	if f.done() || len(text) > f.settings.MaxRecordBytes {
		return nil
	}
	if len(f.absent) > 0 {
		cells, err := f.splitter.split(text)
		f.absent = slices.DeleteFunc(f.absent, func(i int) bool { return cells[i] != nil })
		if err == nil {
			f.records++
		}
	}
	if !f.settings.WantAll && f.first != nil {
		return nil
	}
	f.unseen = f.unseen[:0]
	sound := f.splitter.names(text, func(name []byte) {
		if !f.seen[string(name)] && len(f.unseen) <= MaxColumns {
			f.unseen = append(f.unseen, string(name))
		}
	}) == nil
	if sound && f.first == nil {
		f.first = append(f.first, f.unseen...)
	}
	for i := 0; sound && f.settings.WantAll && i < len(f.unseen); i++ {
		if len(f.unseen[i]) > excerptBytes {
			return errorf(line, "a key is over %d bytes, the most for a column's name", excerptBytes)
		}
		f.add(f.unseen[i])
	}
	if len(f.layout.Columns) > MaxColumns {
		return errorf(line, "by this line the file has used more than %d different keys", MaxColumns)
	}
	return nil
}

func (f *keyFinder) add(key string) {
	column := key
	if i := Find(f.wanted, key); i >= 0 {
		column = f.wanted[i]
	}
	if !f.seen[column] {
		f.layout.Columns = append(f.layout.Columns, column)
	}
	f.seen[key], f.seen[column] = true, true
}

func (f *keyFinder) finish() error {
	s := f.settings
	for i := 0; s.WantAll && i < len(f.wanted); i++ {
		f.add(f.wanted[i])
	}
	if len(f.layout.Records) > 0 && !f.visited && !s.AcceptNoRecords {
		return noRecords(s.Records)
	}
	for i := 0; f.records > 0 && i < len(f.absent); i++ {
		f.layout.Absent = append(f.layout.Absent, f.wanted[f.absent[i]])
	}
	if absent := f.layout.Absent; s.Generated || len(absent) == 0 || missing(absent, s.Wanted) != "" {
		return nil
	}
	name, hint := f.layout.Absent[0], ""
	if top, _, _ := strings.Cut(name, "."); len(f.first) > 0 && Find(f.first, top) < 0 {
		hint = "; the nearest key is " + record.Quote([]byte(suggest.Nearest(top, f.first)))
	}
	if f.layout.Kind == "jsonl" {
		hint += ". If the records are in an array under a key set collect.records"
	}
	return errorf(0, "no record has %q, or any other field that the workflow reads%s. If a file may lack a field, mark it optional: true", name, hint)
}

func noRecords(path string) error {
	return errorf(0, "the file has no record at %s; check collect.records, or if such files are expected set collect.no_records: accept", path)
}
