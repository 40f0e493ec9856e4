// Package scaffold writes a first workflow for a sample file.
//
// The engine never guesses. This package does, and says so beside each guess. Where a
// wrong guess would misread values rather than reject them, the column stays text.
package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/connect/source/files"
	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/profiles"
)

const (
	topBytes       = 1 << 20
	maxSampleBytes = 8 << 20
	maxRecordBytes = 16_000_000
	maxPathDepth   = 4
)

// sample is a file, and what has been found out about it.
type sample struct {
	path     string
	name     string // the path, or a member of that
	from     string
	files    *files.Location
	format   profiles.Format
	settings parse.Settings
	keys     []line // of collect
	columns  []*column
	repeated []string // the paths of elements that repeat in a record of XML
}

// Workflow returns the text of a workflow file that reads the file at a path.
func Workflow(path string) (string, error) {
	s := &sample{path: path, format: profiles.Format{MaxRecordBytes: maxRecordBytes}}
	s.settings = parse.Settings{MaxRecordBytes: maxRecordBytes, WantAll: true}
	err := s.find()
	defer s.files.Close()
	if err != nil {
		return "", err
	}
	if err := s.findFormat(); err != nil {
		return "", err
	}
	if kind := s.settings.Kind; kind != "ber" && kind != "fixed" {
		if err := s.readColumns(); err != nil {
			return "", err
		}
		s.guessTypes()
	}
	return s.write(), nil
}

func (s *sample) guess(key, value, why string) {
	s.keys = append(s.keys, line{key + ": " + value, "guess: " + why})
}

func (s *sample) read(use func(*decompress.Text) error) error {
	file, err := s.files.Open(context.Background(), s.name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written
	text, err := decompress.Open(s.name, file, file.Size(), &s.format)
	if err != nil {
		return err
	}
	defer text.Close()
	return use(text)
}

func (s *sample) top() (top []byte, err error) {
	err = s.read(func(text *decompress.Text) (err error) {
		text.ApplyTo(&s.settings)
		top, err = io.ReadAll(io.LimitReader(text, topBytes))
		return err
	})
	if end := bytes.LastIndexAny(top, "\r\n"); len(top) == topBytes && end > 0 {
		top = top[:end]
	}
	return top, err
}

// readColumns gathers the values of the first records.
func (s *sample) readColumns() error {
	var layout parse.Layout
	var blocks []parse.Block
	if err := s.read(func(text *decompress.Text) (err error) {
		layout, blocks, err = parse.Prescan(text, s.settings, 0)
		return err
	}); err != nil {
		return err
	}
	byPath := map[string]*column{}
	scanner := parse.NewScanner(&layout, maxRecordBytes)
	records := 0
	var firstErr error
	escapes := false
	err := s.read(func(text *decompress.Text) error {
		top, err := io.ReadAll(io.LimitReader(text, maxSampleBytes+maxRecordBytes))
		for _, b := range blocks {
			if err != nil || b.Offset > maxSampleBytes || int(b.Offset)+b.Size > len(top) {
				break
			}
			scanner.Reset(b, top[b.Offset:][:b.Size])
			for scanner.Scan() {
				if scanner.Err != nil {
					escapes = escapes || (layout.Kind == "csv" && parse.ShowsEscape(scanner.Raw, layout.Delimiter))
					firstErr = cmp.Or[error](firstErr, &parse.Error{Line: scanner.Line, Reason: scanner.Err.Error()})
					continue
				}
				records++
				s.noteRecord(byPath, &layout, &scanner.Record)
			}
		}
		return err
	})
	if escapes && s.settings.Escape == 0 {
		s.settings.Escape, s.columns = '\\', nil
		s.guess("escape", `"\\"`, "some rows have a backslash before a delimiter or a quote")
		return s.readColumns()
	}
	s.leaveOutRepeats()
	for _, c := range s.columns {
		c.optional = layout.Kind != "csv" && c.present < records
	}
	if err == nil && records == 0 {
		err = cmp.Or(firstErr, errors.New("the file has no records to go by"))
	}
	return err
}

func (s *sample) noteRecord(byPath map[string]*column, layout *parse.Layout, r *parse.Record) {
	if layout.Kind == "xml" {
		s.noteElement(byPath, r.Raw)
		return
	}
	for i, cell := range r.Cells {
		s.note(byPath, layout.Columns[i], cell, 0)
	}
}

func (s *sample) note(byPath map[string]*column, path string, cell []byte, depth int) {
	nests := s.settings.Kind == "jsonl" || s.settings.Kind == "avro"
	if nests && bytes.HasPrefix(cell, []byte("{")) && depth < maxPathDepth {
		s.noteObject(byPath, path, cell, depth)
		return
	}
	if path == "" || cell == nil || (byPath[path] == nil && len(byPath) >= parse.MaxColumns/4) {
		return
	}
	if byPath[path] == nil {
		byPath[path] = &column{path: path, nested: depth > 0}
		s.columns = append(s.columns, byPath[path])
	}
	c := byPath[path]
	c.present++
	if len(bytes.TrimSpace(cell)) > 0 {
		c.values = append(c.values, string(bytes.TrimSpace(cell)))
	}
}

func (s *sample) noteObject(byPath map[string]*column, path string, object []byte, depth int) {
	d := jsontext.NewDecoder(bytes.NewReader(object))
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() == '"' {
		var key jsontext.Token
		var value []byte
		key, err = d.ReadToken()
		if err != nil {
			return
		}
		inner := path + "." + key.String()
		value, err = d.ReadValue()
		switch {
		case err != nil:
			return
		case value[0] == '"':
			value, err = jsontext.AppendUnquote([]byte{}, value)
		case value[0] == 'n':
			value = value[:0]
		}
		s.note(byPath, inner, value, depth+1)
	}
}
