package lookup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"example.com/weir/internal/formats/decompress"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// parser reads a reference file a block at a time, so that only its table stays in memory.
// An error that is a *parse.Error has a line.
type parser struct {
	*Reference
	file   *io.SectionReader
	fields []profiles.Field // the values, the bounds, the exact keys, and perhaps the prefix
	layout parse.Layout
	blocks []parse.Block
	spaced bool // in the records so far
}

// row is a row of the file. It is valid until the next is read.
type row struct {
	line                 int64
	values, bounds, keys []record.Value
	prefix               []byte
	key                  []byte // the packed exact keys, and then the prefix
}

func (r *Reference) parse(hash string, file *io.SectionReader) (*Table, error) {
	p := &parser{Reference: r, file: file, fields: slices.Concat(r.Format.Fields, r.Bounds, r.Keys)}
	if r.Prefix != "" {
		p.fields = append(p.fields, profiles.Field{Name: r.Prefix, From: r.Prefix, Type: record.String})
	}
	if err := p.prescan(); err != nil {
		return nil, err
	}
	if r.Bounds != nil || r.Tiers {
		return p.rangeTable(hash)
	}
	t := newTable(hash, len(r.Format.Fields), p.expectedRows())
	var packed []byte
	return t, p.eachRow(func(row *row) error {
		if err := p.note(t, row); err != nil {
			return err
		}
		packed = record.AppendFields(packed[:0], row.values, t.columns)
		taken, isNew := t.insert(row.key, len(row.prefix), packed)
		if isNew || slices.EqualFunc(taken, row.values, sameText) {
			return nil
		}
		if line, err := t.altered.check(); err != nil { // rounding makes keys alike
			return &parse.Error{Line: line, Reason: err.Error()}
		}
		return fmt.Errorf("line %d has the same key and other values; keep one of them", p.firstLineOf(row.key))
	})
}

var errTooLarge = errors.New("the rows take more than 4 GB of memory; look up fewer fields")

// note tells a table what a row shows of its file, before the row is added.
func (p *parser) note(t *Table, row *row) error {
	t.spaced = p.spaced
	t.altered.seePrefix(row.line, row.prefix)
	for i := range row.keys {
		t.altered.seeKey(row.line, &row.keys[i])
	}
	if t.full() {
		return errTooLarge
	}
	return nil
}

func sameText(a, b record.Value) bool { return a.String() == b.String() }

func (p *parser) open() (*decompress.Text, error) {
	return decompress.Open(p.Name, p.file, p.file.Size(), &p.Format)
}

func (p *parser) prescan() error {
	text, err := p.open()
	if err != nil {
		return err
	}
	defer text.Close()
	settings := parse.SettingsFor(&p.Format, p.fields)
	text.ApplyTo(&settings)
	settings.Kind = cmp.Or(settings.Kind, "csv")
	limited := &io.LimitedReader{R: text, N: MaxFileBytes + 1}
	p.layout, p.blocks, err = parse.Prescan(limited, settings, 0)
	switch {
	case limited.N == 0:
		return fmt.Errorf("a reference file can unpack to at most %d MB", MaxFileBytes/1_000_000)
	case err != nil:
		return err
	case len(p.blocks) == 0:
		return &parse.Error{Line: 1, Reason: "the reference file has no rows"}
	case len(p.layout.Absent) > 0:
		return fmt.Errorf("no row has %q; check its spelling, or mark the field optional: true", p.layout.Absent[0])
	}
	return p.checkFlat()
}

var namesFee = regexp.MustCompile(`(?i)flat|fee|fixed`)

// checkFlat refuses a file of tiers whose flat fees would be passed over, as that column may be missing.
func (p *parser) checkFlat() error {
	if !p.Tiers {
		return nil
	}
	reads := func(column string, fields ...profiles.Field) bool {
		name := record.Fold(column)
		return slices.ContainsFunc(fields, func(f profiles.Field) bool { return record.Fold(f.From) == name })
	}
	flat := p.Format.Fields[2]
	isFlat := func(column string) bool { return reads(column, flat) }
	if !flat.Optional || slices.ContainsFunc(p.layout.Columns, isFlat) {
		return nil
	}
	for _, column := range p.layout.Columns {
		if namesFee.MatchString(column) && !reads(column, p.fields...) {
			return fmt.Errorf("the column %q looks like a flat fee, and is not read; "+
				"name it flat, or set `fields: {flat: {from: %[1]q}}`, or give it another name", column)
		}
	}
	return nil
}

// expectedRows guesses the number of rows, to size the table by. It is 0 where a row can have many lines,
// and the table then grows.
func (p *parser) expectedRows() int {
	if p.layout.Stream || p.layout.Kind == "radius" {
		return 0
	}
	return int(parse.Lines(p.blocks))
}

func (p *parser) eachRow(visit func(*row) error) error {
	binding, err := parse.Bind(&p.layout, &p.Format, p.fields)
	if err != nil {
		return err
	}
	cells := make([]record.Value, len(p.fields))
	width := len(p.Format.Fields)
	r := row{values: cells[:width], bounds: cells[width:][:len(p.Bounds)]}
	r.keys = cells[width+len(p.Bounds):][:len(p.Keys)]
	var keySlots []int
	for i := range r.keys {
		keySlots = append(keySlots, i)
	}
	return p.eachRecord(func(read *parse.Record) error {
		if read.Err != nil {
			return read.Err
		}
		if err := binding.Parse(read.Cells, cells); err != nil {
			return err
		}
		if p.Prefix != "" {
			r.prefix = bytes.TrimSpace(cells[len(cells)-1].Text)
		}
		r.line, r.key = read.Line, append(record.AppendKey(r.key[:0], r.keys, keySlots), r.prefix...)
		return visit(&r)
	})
}

func (p *parser) eachRecord(visit func(*parse.Record) error) error {
	text, err := p.open()
	if err != nil {
		return err
	}
	defer text.Close()
	scanner := parse.NewScanner(&p.layout, p.Format.MaxRecordBytes)
	var data []byte
	var offset int64
	for _, block := range p.blocks {
		if _, err := io.CopyN(io.Discard, text, block.Offset-offset); err != nil {
			return err
		}
		data = slices.Grow(data[:0], block.Size)[:block.Size]
		if _, err := io.ReadFull(text, data); err != nil {
			return err
		}
		offset = block.Offset + int64(block.Size)
		scanner.Reset(block, data)
		for scanner.Scan() {
			p.spaced = p.spaced || scanner.Spaced()
			if err := visit(&scanner.Record); err != nil {
				return atLine(scanner.Line, err)
			}
		}
	}
	return nil
}

func atLine(line int64, err error) error {
	if errors.As(err, new(*parse.Error)) {
		return err
	}
	return &parse.Error{Line: line, Reason: err.Error()}
}

// firstLineOf returns the first line that has a key. It reads the file again, which spares the table a
// line number in every row.
func (p *parser) firstLineOf(key []byte) (line int64) {
	_ = p.eachRow(func(r *row) error { // an error only ends the search
		if !bytes.Equal(r.key, key) {
			return nil
		}
		line = r.line
		return io.EOF
	})
	return line
}
