package parse

import (
	"unicode/utf8"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// inspector sees a file during its prescan. It completes the layout, or rejects the file.
type inspector interface {
	// visit takes a record from a framer, and otherwise a block of lines.
	visit(text []byte, line int64) error
	finish() error
}

// outsideInspector also sees the segments that hold no record.
type outsideInspector interface {
	visitOutside(segment []byte, before *cursor) error
}

// fileColumns lists the columns whose values belong in OfFile.
func (l *Layout) fileColumns() (names []string) {
	for _, path := range l.Lone {
		if isOfFile(path) {
			names = append(names, path)
		}
	}
	for _, t := range l.Tags {
		if t.OfFile {
			names = append(names, t.Name)
		}
	}
	if l.CDRHeaders {
		names = append(names, l.Columns[len(l.Tags):]...)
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

// newFileValues starts the layout with an empty value for each column from outside the records.
func newFileValues(l *Layout) fileValues {
	l.OfFile = map[string]string{}
	for _, name := range l.fileColumns() {
		l.OfFile[name] = ""
	}
	return fileValues{l, map[string]bool{}}
}

// set keeps the value of such a column, which must be the same wherever the file gives it.
func (f fileValues) set(name string, value []byte, line int64) error {
	switch before := f.layout.OfFile[name]; {
	case len(value) > excerptBytes:
		return errorf(line, "%s is over %d bytes, the most for a value from outside the records", name, excerptBytes)
	case !utf8.Valid(value):
		return errorf(line, "%s: %v", name, errNotUTF8)
	case f.seen[name] && before != string(value):
		return errorf(line, "%s is %s here and %q before; "+
			"a column from outside the records must be the same throughout the file",
			name, record.Quote(value), before)
	}
	f.layout.OfFile[name], f.seen[name] = string(value), true
	return nil
}

func noRecords(path string) error {
	return errorf(0, "the file has no record at %s; check collect.records, "+
		"or if such files are expected set collect.no_records: accept", path)
}
