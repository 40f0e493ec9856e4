package parquet

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// columnReader reads a leaf column that does not repeat, a page at a time.
type columnReader struct {
	tag       record.Tag // of its values, or TagNull if they are always verbatim
	perSecond int64      // of a timestamp
	leaf      appendValue

	pages      parquet.Pages
	page       parquet.Page
	left       int     // of the page's rows
	levels     []byte  // for those, or nil if none is null
	indexes    []int32 // in the dictionary, or nil
	next       int     // among the values that are not null
	values     *values
	own, words values // the page's, and its dictionary's
	hasWords   bool
}

// values is those of a page or a dictionary, with no nulls: numbers, or else texts.
type values struct {
	numbers  []int64
	text     []byte
	offsets  []uint32
	verbatim bool // the texts are JSON
	plain    bool // they are not, and need no escape

	ownNumbers []int64
	ownText    []byte
	ownOffsets []uint32
}

func newColumnReader(c *parquet.Column) *columnReader {
	r := &columnReader{leaf: leafWriter(c)}
	kind := c.Type().Kind()
	isInt := kind == parquet.Int32 || kind == parquet.Int64
	switch t := logicalType(c).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		if kind == parquet.ByteArray {
			r.tag = record.TagString
		}
	case *format.DecimalType:
		if t.Scale >= 0 && t.Scale <= record.MaxPlaces && (isInt || kind == parquet.FixedLenByteArray) {
			r.tag = record.TagDecimal + record.Tag(t.Scale)
		}
	case *format.TimestampType:
		if t.IsAdjustedToUTC && isInt {
			r.tag, r.perSecond = record.TagSecond, unitsPerSecond(t.Unit)
		}
	case *format.IntType:
		if t.IsSigned && isInt {
			r.tag = record.TagInt
		}
	case nil:
		if isInt {
			r.tag = record.TagInt
		}
	}
	return r
}

func (r *columnReader) open(chunk parquet.ColumnChunk) {
	r.pages, r.left, r.hasWords, r.values = chunk.Pages(), 0, false, &r.own
}

func (r *columnReader) close() {
	r.release()
	_ = r.pages.Close() // nothing was written
}

func (r *columnReader) release() {
	if r.page != nil {
		parquet.Release(r.page)
		r.page = nil
	}
}

// turnPage goes on to a page with rows left, if there is one.
func (r *columnReader) turnPage() error {
	for r.left == 0 {
		r.release()
		page, err := r.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		r.page, r.left, r.levels, r.indexes, r.next = page, int(page.NumRows()), nil, nil, 0
		if page.NumNulls() > 0 {
			r.levels = page.DefinitionLevels()
		}
		if !r.takeTyped() {
			if err := r.takeVerbatim(); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeTyped reports whether all of the page's values are such as the column's tag says.
func (r *columnReader) takeTyped() bool {
	if r.tag == record.TagNull {
		return false
	}
	data, dictionary := r.page.Data(), r.page.Dictionary()
	if dictionary == nil {
		r.values = &r.own
		return r.convert(r.values, data)
	}
	if !r.hasWords {
		r.hasWords = true
		r.words.verbatim = !r.convert(&r.words, dictionary.Page().Data())
	}
	if r.words.verbatim {
		return false
	}
	r.values, r.indexes = &r.words, data.Int32()
	return true
}

func (r *columnReader) convert(to *values, data encoding.Values) bool {
	to.verbatim, to.plain, to.numbers = false, false, to.ownNumbers[:0]
	switch data.Kind() {
	case encoding.ByteArray:
		to.text, to.offsets = data.ByteArray()
		to.plain = parse.IsPlainJSON(to.text)
		return true
	case encoding.Int64:
		to.numbers = data.Int64()
		return r.fit(to.numbers)
	case encoding.Int32:
		for _, n := range data.Int32() {
			to.numbers = append(to.numbers, int64(n))
		}
	default:
		for number := range slices.Chunk(data.FixedLenByteArray()) {
			n := int64(int8(number[0]))
			for _, b := range number[1:] {
				if n<<8>>8 != n {
					return false
				}
				n = n<<8 | int64(b)
			}
			to.numbers = append(to.numbers, n)
		}
	}
	to.ownNumbers = to.numbers
	return r.fit(to.numbers)
}

// fit reports whether a Value can hold each of some numbers as it is.
func (r *columnReader) fit(numbers []int64) bool {
	if len(numbers) == 0 {
		return true
	}
	least, most := slices.Min(numbers), slices.Max(numbers)
	if r.tag != record.TagSecond {
		return least > math.MinInt64
	}
	return time.Unix(least/r.perSecond, 0).UTC().Year() > 1 && time.Unix(most/r.perSecond, 0).UTC().Year() <= 9999
}

// takeVerbatim spells the page's values.
func (r *columnReader) takeVerbatim() error {
	v := &r.own
	v.text, v.offsets, v.plain = v.ownText[:0], v.ownOffsets[:0], false
	v.offsets = append(v.offsets, 0)
	var some [256]parquet.Value
	for reader := r.page.Values(); ; {
		n, err := reader.ReadValues(some[:])
		for _, value := range some[:n] {
			if !value.IsNull() {
				v.text = r.leaf(v.text, value)
				v.offsets = append(v.offsets, uint32(len(v.text)))
			}
		}
		switch {
		case len(v.text) > maxPageBytes:
			return errors.New("one page is too large as text; write the file with smaller pages")
		case errors.Is(err, io.EOF):
			r.values, v.verbatim, v.ownText, v.ownOffsets = v, true, v.text, v.offsets
			return nil
		case err != nil:
			return err
		case n == 0:
			return io.ErrNoProgress
		}
	}
}

// read moves some of the page's rows to a vector. Their text is valid until the page is turned.
func (r *columnReader) read(to *record.Vector, rows int) {
	for from := 0; from < rows; {
		end := rows
		if r.levels != nil {
			for ; from < rows && r.levels[from] == 0; from++ {
				to.Tags[from] = record.TagNull
			}
			if n := bytes.IndexByte(r.levels[from:rows], 0); n >= 0 {
				end = from + n
			}
		}
		r.readValues(to, from, end)
		from = end
	}
	r.left -= rows
	if r.levels != nil {
		r.levels = r.levels[rows:]
	}
}

// readValues fills the rows from one up to another with the next values.
func (r *columnReader) readValues(to *record.Vector, from, end int) {
	v, tag, first := r.values, r.tag, r.next
	if v.verbatim {
		tag = record.TagString
	}
	r.next += end - from
	tags := to.Tags[from:end]
	for i := range tags {
		tags[i] = tag
	}
	if tag == record.TagString {
		texts := to.Texts()[from:end]
		for i := range texts {
			at := first + i
			if r.indexes != nil {
				at = int(r.indexes[at])
			}
			texts[i] = v.text[v.offsets[at]:v.offsets[at+1]]
		}
		return
	}
	numbers := to.Numbers()[from:end]
	if r.indexes == nil {
		copy(numbers, v.numbers[first:r.next])
	} else {
		for i, at := range r.indexes[first:r.next] {
			numbers[i] = v.numbers[at]
		}
	}
	for row := from; tag == record.TagSecond && row < end; row++ {
		r.readTime(to, row)
	}
}

// readTime turns a row's count of the column's units into a timestamp.
func (r *columnReader) readTime(to *record.Vector, row int) {
	n := &to.Numbers()[row]
	seconds, fraction := *n/r.perSecond, *n%r.perSecond
	*n = seconds
	if fraction != 0 {
		t := record.TimeValue(time.Unix(seconds, fraction*(1e9/r.perSecond)))
		to.Store(row, &t)
	}
}
