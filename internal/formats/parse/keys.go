package parse

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/base/suggest"
	"example.com/weir/internal/record"
)

var errSurplusKey = fmt.Errorf("a key cannot become a column, as it is over %d bytes or there are %d already",
	excerptBytes, MaxColumns)

// keyedSplitter is the splitter of a format whose records name their own cells.
type keyedSplitter interface {
	splitter
	names(record []byte, visit func(name []byte)) error
}

// keyFinder finds the wanted columns that no record has. When all columns matter, it
// also adds the file's top-level keys to the layout.
type keyFinder struct {
	layout   *Layout
	settings Settings
	splitter keyedSplitter
	wanted   []string
	absent   []int // in wanted
	records  int   // that were sound
	visited  bool
	first    []string // the keys of the first sound record
	seen     map[string]bool
	unseen   []string
	reached  bool // the object at the top has the path to the records
}

func newKeyFinder(l *Layout, s Settings) inspector { return findKeys(l, s) }

func findKeys(l *Layout, s Settings) *keyFinder {
	f := &keyFinder{
		layout: l, settings: s, splitter: newSplitter(l).(keyedSplitter), wanted: l.Columns, seen: map[string]bool{},
	}
	for i, name := range f.wanted {
		if _, ofFile := l.OfFile[name]; slices.Contains(s.Wanted, name) && !ofFile {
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
	f.visited, f.reached = true, true
	if f.layout.Kind != "jsonl" || f.layout.Stream || f.layout.Single {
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

// visitRecord strikes a record's keys off the absent ones and, when all columns matter, adds its new keys
// to the layout.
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
	if !sound || !f.settings.WantAll {
		return nil
	}
	// A message cannot be mended where it is, so it must not hold up those behind it.
	isMessage := f.settings.Generated && !f.settings.Tabular
	tooMany := len(f.wanted)+len(f.layout.Columns)+len(f.unseen) > MaxColumns
	tooLong := slices.ContainsFunc(f.unseen, func(key string) bool { return len(key) > excerptBytes })
	if (isMessage && tooMany) || tooLong {
		f.layout.Surplus = true
		if f.layout.Kind != "jsonl" && f.layout.Kind != "avro" {
			return errorf(line, "%v", errSurplusKey)
		}
		return nil
	}
	for _, key := range f.unseen {
		f.add(key)
	}
	if len(f.layout.Columns) > MaxColumns {
		return errorf(line, "by this line the file has used more than %d different keys", MaxColumns)
	}
	return nil
}

// visitOutside holds each of several objects to the path, or a page of another shape would count as empty.
func (f *keyFinder) visitOutside(segment []byte, before *cursor) error {
	path := f.layout.Records
	depth := before.openObjects()
	switch {
	case len(path) == 0 || f.settings.AcceptNoRecords:
	case segment[0] == '{' && depth == 0:
		f.reached = false
	case segment[0] == '"' && depth == len(path):
		name, _, _ := bytes.Cut(segment[1:], []byte{'"'})
		f.reached = f.reached || record.Fold(string(name)) == record.Fold(path[depth-1])
	case segment[0] == '}' && depth == 1 && !f.reached:
		return errorf(before.line, "the object that ends here has no record at %s; check collect.records, "+
			"or if that is expected set collect.no_records: accept", f.settings.Records)
	}
	return nil
}

// add makes a key a column, under the workflow's spelling if it has one.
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
		name := f.wanted[f.absent[i]]
		if top, _, _ := strings.Cut(name, "."); s.Tabular && Find(f.first, top) < 0 {
			return errorf(0, "the file has no column %q; the nearest is %s",
				name, record.Quote([]byte(suggest.Nearest(top, f.first))))
		}
		f.layout.Absent = append(f.layout.Absent, name)
	}
	inRecords := slices.DeleteFunc(slices.Clone(s.Wanted), func(name string) bool {
		_, ofFile := f.layout.OfFile[name]
		return ofFile
	})
	if absent := f.layout.Absent; s.Generated || len(absent) == 0 || firstMissing(absent, inRecords) != "" {
		return nil
	}
	name, hint := f.layout.Absent[0], ""
	if top, _, _ := strings.Cut(name, "."); len(f.first) > 0 && Find(f.first, top) < 0 {
		hint = "; the nearest key is " + record.Quote([]byte(suggest.Nearest(top, f.first)))
	}
	if f.layout.Kind == "jsonl" {
		hint += ". If the records are in an array under a key set collect.records"
	}
	return errorf(0, "no record has %q, or any other field that the workflow reads%s. "+
		"If a file may lack a field, mark it optional: true", name, hint)
}
