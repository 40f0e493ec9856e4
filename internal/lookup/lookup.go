// Package lookup finds a record's row in a reference file.
//
// A reference file is read whole or not at all. A bad or ambiguous row in a rate
// plan would give wrong figures for other records too, so it is an error.
package lookup

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/weir/internal/format"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/reject"
	"example.com/weir/internal/unpack"
	"example.com/weir/profiles"
)

// A reference file is held in memory, and stored with each batch that is the first to use it.
const maxFileBytes = 64_000_000

// Reference is a reference file, as one step reads it.
type Reference struct {
	Name, Path string
	Format     profiles.Format  // whose Fields are the values to look up
	Keys       []profiles.Field // the columns that must match exactly
	Prefix     string           // the column of prefixes, if any

	mu   sync.Mutex
	last *Table // so that all of a process's partitions share one
}

// Read returns the file as it is now, with its SHA-256, if it makes a table.
func (r *Reference) Read() (frame.Reference, error) {
	file, err := os.Open(r.Path)
	if err != nil {
		return frame.Reference{}, err
	}
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err = errors.Join(err, file.Close()); err == nil && len(text) > maxFileBytes {
		err = fmt.Errorf("%s: a reference file can be at most %d MB", r.Name, maxFileBytes/1_000_000)
	}
	content := frame.Reference{Hash: fmt.Sprintf("%x", sha256.Sum256(text)), Text: text}
	if err == nil {
		_, err = r.Table(content.Hash, func() ([]byte, error) { return text, nil })
	}
	return content, err
}

// Table returns the table for the content with a hash. It calls text only if it must.
func (r *Reference) Table(hash string, text func() ([]byte, error)) (*Table, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last != nil && r.last.hash == hash {
		return r.last, nil
	}
	data, err := text()
	if err != nil {
		return nil, err
	}
	t := &Table{hash: hash, width: len(r.Format.Fields), rows: map[string]int{}}
	if line, err := r.parse(data, t); err != nil {
		// The settings that its advice names are the lookup's own.
		return nil, errors.New(reject.Describe(r.Name, line, strings.ReplaceAll(err.Error(), " collect.", " lookup.")))
	}
	r.last = t
	return t, nil
}

func (r *Reference) parse(file []byte, t *Table) (line int64, err error) {
	content, err := unpack.Open(r.Name, bytes.NewReader(file), int64(len(file)), &r.Format)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, maxFileBytes+1))
	if err != nil || len(text) > maxFileBytes {
		return 0, cmp.Or(err, fmt.Errorf("a reference file can unpack to at most %d MB", maxFileBytes/1_000_000))
	}
	fields := slices.Concat(r.Format.Fields, r.Keys)
	if r.Prefix != "" {
		fields = append(fields, profiles.Field{Name: r.Prefix, From: r.Prefix, Type: record.String})
	}
	settings := format.SettingsFor(&r.Format, fields)
	content.Settle(&settings)
	settings.Kind = cmp.Or(settings.Kind, "csv")
	layout, blocks, err := format.Survey(bytes.NewReader(text), settings, 0)
	if at := (*format.Error)(nil); errors.As(err, &at) {
		return at.Line, at
	}
	if err != nil || len(blocks) == 0 {
		return 1, cmp.Or(err, errors.New("the reference file has no rows"))
	}
	if len(layout.Absent) > 0 {
		return 0, fmt.Errorf("no row has %q; check its spelling, or mark the field optional: true", layout.Absent[0])
	}
	binding, err := format.Bind(&layout, &r.Format, fields)
	row, scanner := make([]record.Value, len(fields)), format.NewScanner(&layout, settings.MaxRecordBytes)
	for _, block := range blocks {
		for scanner.Reset(block, text[block.Offset:][:block.Size]); err == nil && scanner.Scan(); {
			if err = scanner.Err; err == nil {
				err = binding.Parse(scanner.Cells, row)
			}
			if err == nil {
				err = t.add(row, len(r.Keys), scanner.Line)
			}
		}
	}
	return scanner.Line, err
}

// Table is a reference file's rows, by key. It is safe for concurrent use.
type Table struct {
	hash    string
	width   int
	values  []record.Value
	lines   []int64
	rows    map[string]int // by the packed exact keys, and then the prefix
	lengths []int          // that prefixes have, ascending
}

// Such a prefix would match nothing, and its calls would get a shorter one's rate.
var rounded = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)

// add takes a row of values, exact keys and perhaps a prefix.
func (t *Table) add(row []record.Value, keys int, line int64) error {
	var key, prefix []byte
	for i := t.width; i < t.width+keys; i++ {
		key = record.AppendKey(key, row, []int{i})
	}
	if len(row) > t.width+keys {
		prefix = bytes.TrimSpace(row[t.width+keys].Text)
	}
	if rounded.Match(prefix) {
		return fmt.Errorf("the prefix %s looks like a number that a spreadsheet has rounded; format its column as text, and type it again", record.Quote(prefix))
	}
	key = append(key, prefix...)
	if other, twice := t.rows[string(key)]; twice {
		if slices.EqualFunc(t.row(other), row[:t.width], func(a, b record.Value) bool { return a.String() == b.String() }) {
			return nil
		}
		return fmt.Errorf("line %d has the same key and other values; keep one of them", t.lines[other])
	}
	t.rows[string(key)], t.lines = len(t.lines), append(t.lines, line)
	for _, v := range row[:t.width] {
		v.Text = slices.Clone(v.Text)
		t.values = append(t.values, v)
	}
	if i, found := slices.BinarySearch(t.lengths, len(prefix)); !found {
		t.lengths = slices.Insert(t.lengths, i, len(prefix))
	}
	return nil
}

func (t *Table) row(i int) []record.Value { return t.values[i*t.width:][:t.width] }

// Find takes the packed exact keys, followed by textBytes of text to find the longest prefix of.
func (t *Table) Find(key []byte, textBytes int) (values []record.Value, found bool) {
	for _, length := range slices.Backward(t.lengths) {
		if length > textBytes {
			continue
		}
		if i, found := t.rows[string(key[:len(key)-textBytes+length])]; found {
			return t.row(i), true
		}
	}
	return nil, false
}
