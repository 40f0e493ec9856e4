package parse

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

var errRequired = errors.New("is required, and is empty")

// SettingsFor returns the settings that read some fields.
func SettingsFor(f *profiles.Format, fields []profiles.Field) Settings {
	s := Settings{
		Kind:            f.Kind,
		Delimiter:       f.Delimiter,
		Columns:         f.Columns,
		TotalRows:       f.TotalRows,
		MaxRecordBytes:  f.MaxRecordBytes,
		SkipRows:        f.SkipRows,
		PadShortRows:    f.PadShortRows,
		Decoded:         f.Encoding != nil,
		Records:         f.Records,
		AcceptNoRecords: f.AcceptNoRecords,
		Namespaces:      f.Namespaces,
		Repeats:         f.Repeats,
		DecimalComma:    f.DecimalComma,
		Thousands:       f.Thousands,
		Trim:            !f.KeepSpaces,
		Escape:          f.Escape,
		RecordLength:    f.RecordLength,
		RecordTypes:     f.RecordTypes,
		RecordTags:      f.RecordTags,
		Tags:            f.Tags,
		CDRHeaders:      f.CDRHeaders,
	}
	for _, field := range fields {
		if field.Type == record.Int || field.Type == record.Decimal || field.Type == record.Float {
			s.Numbers = append(s.Numbers, field.From)
		}
		if field.Optional {
			s.Optional = append(s.Optional, field.From)
		} else {
			s.Wanted = append(s.Wanted, field.From)
		}
	}
	return s
}

// Binding says how one file's cells become a row. It is safe for concurrent use.
type Binding struct {
	cells  []boundCell
	nulls  []string
	headed bool // the file has a header row
	// sheet has the columns' names if the file is a workbook's sheet.
	sheet []string
}

// boundCell is a cell that is parsed, and the slot that gets its value.
type boundCell struct {
	column, slot  int
	name          string
	required      bool
	impliedPlaces uint8
	parser        record.Parser
	path          *cellPath // into the cell, if it holds JSON
	json          bool      // the value comes from JSON
}

// Bind reads each field into the slot of its index.
func Bind(layout *Layout, f *profiles.Format, fields []profiles.Field) (*Binding, error) {
	b := &Binding{nulls: f.NullValues, headed: len(layout.Header) > 0}
	if layout.Sheet {
		b.sheet = layout.Columns
	}
	for slot, field := range fields {
		cell := boundCell{
			column:        Find(layout.Columns, field.From),
			slot:          slot,
			name:          field.Name,
			required:      field.Required,
			impliedPlaces: uint8(field.ImpliedPlaces),
			parser: record.Parser{
				Type:         field.Type,
				Rounds:       true,
				Layout:       field.Layout,
				Zone:         field.Zone,
				RepeatedHour: field.RepeatedHour,
			},
			json: layout.TellsNumbers(),
		}
		if column, path := findHolder(layout.Columns, field.From); layout.Kind == "csv" && path != "" {
			cell.column, cell.json = column, true
			cell.path = newCellPath(layout.Columns[column], path, field)
		}
		// The other formats have one way to write a number.
		if !cell.json && (formatOf(layout.Kind).tabular || layout.Kind == "xml") {
			cell.parser.DecimalComma, cell.parser.Thousands = f.DecimalComma, f.Thousands
			cell.parser.Sheet = layout.Kind == "csv" && !layout.Exact
		}
		switch {
		case cell.column >= 0:
			b.cells = append(b.cells, cell)
		case !field.Optional:
			return nil, fmt.Errorf("the field %s is now read from %q, which is not among the file's columns",
				field.Name, field.From)
		}
	}
	return b, nil
}

// AddText also reads a column into a slot, as it is.
func (b *Binding) AddText(column, slot int) {
	cell := boundCell{column: column, slot: slot, parser: record.Parser{Type: record.String}}
	if b.sheet != nil { // where even text can have an error
		cell.name = b.sheet[column]
	}
	b.cells = append(b.cells, cell)
}

// columns returns those that it reads, in order.
func (b *Binding) columns() (columns []int) {
	for i := range b.cells {
		columns = append(columns, b.cells[i].column)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// Parse fills the bound slots of a row. Its text points into the cells.
func (b *Binding) Parse(cells [][]byte, row []record.Value) error {
	for i := range b.cells {
		bound := &b.cells[i]
		err := b.parseCell(bound, cells[bound.column], &row[bound.slot])
		if err != nil && b.looksLikeUnits(cells) {
			err = fmt.Errorf("%w; if the row holds units or types, set collect.skip_after_header", err)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", bound.name, err)
		}
	}
	return nil
}

// ParseAll fills the bound slots of a chunk. It appends to failed the records that are
// Unread, and those that Parse has an error for. Their rows hold nothing of use.
func (b *Binding) ParseAll(r *Records, c *record.Chunk, failed record.Rows) record.Rows {
	failed = append(failed, r.Unread...)
	var room [record.ChunkRows]uint16
	var v record.Value
	for i := range b.cells {
		bound := &b.cells[i]
		to := &c.Vectors[bound.slot]
		if r.table != nil && len(b.nulls) == 0 && r.table.take(r, bound, to) {
			continue
		}
		cells, rest := r.cellsOf(bound.column), c.All()
		if bound.path == nil && bound.impliedPlaces == 0 && b.sheet == nil {
			rest = b.addUnusual(bound, cells, bound.parser.ParseAll(cells, to, room[:0]))
		}
		for _, row := range rest {
			v = record.Value{}
			if b.parseCell(bound, cells[row], &v) != nil {
				failed = append(failed, row)
			}
			to.Store(int(row), &v)
		}
	}
	slices.Sort(failed)
	return slices.Compact(failed)
}

// addUnusual appends the rows whose cells the field's settings have a say in.
func (b *Binding) addUnusual(bound *boundCell, cells [][]byte, rows record.Rows) record.Rows {
	if len(b.nulls) == 0 && !bound.required {
		return rows
	}
	for i, cell := range cells {
		unusual := len(cell) == 0 && bound.required
		for _, null := range b.nulls {
			unusual = unusual || string(cell) == null
		}
		if unusual {
			rows = append(rows, uint16(i))
		}
	}
	return rows
}

// parseCell reads a cell with all of its field's settings.
func (b *Binding) parseCell(bound *boundCell, cell []byte, v *record.Value) (err error) {
	if bound.path != nil {
		if cell, err = b.inside(bound.path, cell); err != nil {
			return err
		}
	}
	for _, null := range b.nulls {
		if string(cell) == null || (bound.parser.Type != record.String && string(bytes.TrimSpace(cell)) == null) {
			cell = nil
		}
	}
	if b.sheet != nil {
		err = bound.parseInSheet(cell, v)
	} else {
		err = bound.parser.Parse(cell, v)
	}
	if err != nil && bound.json && isJSONNumber(cell) {
		literal := bound.parser
		literal.Literal = true
		err = literal.Parse(cell, v)
	}
	if bound.impliedPlaces > 0 && err == nil && v.Type != record.Null {
		err = bound.movePoint(cell, v)
	}
	if err == nil && bound.required && v.Type == record.Null {
		err = errRequired
	}
	return err
}

// inside follows a path into a cell, unless that is a spelling of null.
func (b *Binding) inside(path *cellPath, cell []byte) ([]byte, error) {
	if slices.Contains(b.nulls, string(cell)) {
		cell = nil
	}
	return path.in(cell)
}

// looksLikeUnits reports a row that has words in several columns of numbers or times, and digits in none.
func (b *Binding) looksLikeUnits(cells [][]byte) bool {
	words := 0
	for _, bound := range b.cells {
		switch cell := cells[bound.column]; {
		case bound.parser.Type == record.String || bound.parser.Type == record.Bool || isBlank(cell):
		case bytes.ContainsAny(cell, "0123456789"):
			return false
		default:
			words++
		}
	}
	return b.headed && words > 1
}

// movePoint applies a field's implied_places: with two of them, 1250 is 12.50.
func (b *boundCell) movePoint(cell []byte, v *record.Value) error {
	if v.Scale > 0 || bytes.ContainsAny(cell, "eE") {
		return fmt.Errorf("%s shows its own decimal places, and the field has implied_places", record.Quote(cell))
	}
	if len(v.Text) == 0 {
		v.Scale = b.impliedPlaces
		return nil
	}
	return b.parser.Parse(fmt.Appendf(nil, "%se-%d", v.Text, b.impliedPlaces), v)
}
