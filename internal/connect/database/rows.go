package database

import (
	"fmt"

	"example.com/weir/internal/record"
)

// rows is some rows for a target, as text.
type rows struct {
	target  *target
	batchID []byte

	count int
	text  []byte
	ends  []int32   // of each cell in text; for a null, its complement
	unfit []Refusal // those that the server must not be given, by their index. Their cells are null
}

func newRows(t *target, batchID int64) *rows {
	return &rows{target: t, batchID: appendInt(nil, batchID), text: make([]byte, 0, 1<<10)}
}

func (r *rows) reset() { r.count, r.text, r.ends, r.unfit = 0, r.text[:0], r.ends[:0], r.unfit[:0] }

// add adds a row of a Shape's fields.
func (r *rows) add(d driver, row []record.Value, sign int64) {
	text, ends := len(r.text), len(r.ends)
	if err := r.addCells(d, row, sign); err != nil {
		r.text, r.ends = r.text[:text], r.ends[:ends]
		for range r.target.written {
			r.ends = append(r.ends, ^int32(text))
		}
		r.unfit = append(r.unfit, Refusal{int64(r.count), err.Error()})
	}
	r.count++
}

func (r *rows) addCells(d driver, row []record.Value, sign int64) error {
	start := len(r.text)
	for i, place := range r.target.places {
		column, before := r.target.written[i], len(r.text)
		text, err := column.appendValue(r.text, &row[place])
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", column.Name, err)
		case text == nil:
			r.ends = append(r.ends, ^int32(before))
			continue
		case column.kind < exactKind:
			if why := d.unfit(text[before:], len(text)-start); why != "" {
				return fmt.Errorf("%s: %s", column.Name, why)
			}
		}
		r.end(text)
	}
	if r.target.signed {
		r.end(appendInt(r.text, sign))
	}
	if r.target.batched {
		r.end(append(r.text, r.batchID...))
	}
	return nil
}

// end takes the text, with one more cell.
func (r *rows) end(text []byte) { r.text, r.ends = text, append(r.ends, int32(len(text))) }

// width is how many cells a row has.
func (r *rows) width() int { return len(r.target.written) }

// offset returns where a cell starts, counting through all rows.
func (r *rows) offset(cell int) int {
	if cell == 0 {
		return 0
	}
	return int(max(r.ends[cell-1], ^r.ends[cell-1]))
}

// cell returns nil for a null.
func (r *rows) cell(cell int) []byte {
	if r.ends[cell] < 0 {
		return nil
	}
	return r.text[r.offset(cell):r.ends[cell]]
}
