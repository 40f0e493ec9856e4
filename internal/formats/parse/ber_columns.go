package parse

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/profiles"
)

// declareTags takes the columns from the tag paths of the workflow file.
func (l *Layout) declareTags(s Settings) error {
	l.RecordTags, l.Tags = s.RecordTags, s.Tags
	for _, t := range s.Tags {
		l.Columns = append(l.Columns, t.Name)
	}
	if s.CDRHeaders {
		l.CDRHeaders = true
		l.declareCDRFileColumns(s)
	}
	return l.checkDeclared(s, "tags")
}

// berSplitter picks the values at tag paths out of a record, in one walk that also checks all of it.
type berSplitter struct {
	layout  *Layout
	columns []profiles.Tagged
	ofFile  bool // it reads the columns from outside the records instead
	start   [][]byte
	cells   [][]byte
	text    []byte // that cells point into
	key     []byte // the value beside one, for a where
	entries []tableEntry
	inner   []*berSplitter // for each column that has tags of its own
	// By depth and column, a bit for each step of the column's path that the walk may be at.
	steps [maxBERDepth + 2][]uint64
}

func newBERSplitter(l *Layout) *berSplitter {
	b := &berSplitter{layout: l, columns: l.Tags, start: l.fileCells(), text: make([]byte, 0, 256)}
	for depth := range b.steps {
		b.steps[depth] = make([]uint64, len(l.Tags))
	}
	b.inner = make([]*berSplitter, len(l.Tags))
	for i, c := range l.Tags {
		if c.Tags != nil {
			inner := &Layout{Kind: l.Kind, Tags: c.Tags}
			for _, t := range c.Tags {
				inner.Columns = append(inner.Columns, t.Name)
			}
			b.inner[i] = newBERSplitter(inner)
		}
	}
	return b
}

func (b *berSplitter) reset() {
	b.cells = append(b.cells[:0], b.start...)
	b.text = b.text[:0]
	b.entries = b.entries[:0]
	for i := range b.columns {
		b.steps[0][i] = 0
		if b.columns[i].OfFile == b.ofFile {
			b.steps[0][i] = 1
		}
	}
}

// descend moves every column's steps past a tag.
func (b *berSplitter) descend(depth int, tag profiles.Tag) {
	for i, before := range b.steps[depth] {
		var after uint64
		for step, path := 0, b.columns[i].Path; before>>step != 0 && step < len(path); step++ {
			switch {
			case before&(1<<step) == 0:
			case path[step] == profiles.AnyDepth:
				before, after = before|2<<step, after|1<<step
			case path[step] == tag || path[step] == profiles.AnyTag:
				after |= 2 << step
			}
		}
		b.steps[depth+1][i] = after
	}
}

func (b *berSplitter) split(value []byte) ([][]byte, error) {
	b.reset()
	h, content, size, err := readBER(value)
	switch {
	case err != nil:
		return b.cells, fmt.Errorf("not valid BER: %w", err)
	case size < len(value):
		return b.cells, errors.New("the record goes on after its BER value")
	}
	if err := b.walk(0, h, content, nil); err != nil {
		return b.cells, err
	}
	return b.cells, b.lookUp()
}

// walk goes through a value. siblings is the content of the one that holds it.
func (b *berSplitter) walk(depth int, h berHeader, content, siblings []byte) error {
	for i, steps := range b.steps[depth] {
		if c := &b.columns[i]; steps>>len(c.Path) != 0 {
			if err := b.take(i, h, content, siblings); err != nil {
				return fmt.Errorf("%s: %w", c.Name, err)
			}
		}
	}
	for rest := content; h.constructed && len(rest) > 0; {
		inner, innerContent, size, err := readBER(rest)
		if depth >= maxBERDepth {
			err = errTooDeep
		}
		if err != nil {
			return fmt.Errorf("not valid BER inside %s: %w", h.tag, err)
		}
		b.descend(depth, inner.tag)
		if err := b.walk(depth+1, inner, innerContent, content); err != nil {
			return err
		}
		rest = rest[size:]
	}
	return nil
}

// take fills a column's cell from a value at its path, by the column's where and repeated.
func (b *berSplitter) take(column int, h berHeader, content, siblings []byte) (err error) {
	c, cell := &b.columns[column], &b.cells[column]
	if *cell != nil && c.Repeated == "first" {
		return nil
	}
	var key []byte
	if c.Where != nil {
		key, err = b.beside(c.Where, siblings)
		if err != nil || (!isTable(c) && string(key) != c.Where.Is) {
			return err
		}
	}
	if c.Repeated == "all" {
		return b.addElement(column, h, content)
	}
	start := len(b.text)
	if b.text, err = appendBER(b.text, c.As, h, content); err != nil {
		return err
	}
	value := b.text[start:]
	switch {
	case isTable(c):
		*cell, b.entries = value, append(b.entries, tableEntry{entryName(c.Name, key), value})
	case *cell == nil || c.Repeated == "last" || (c.OfFile && bytes.Equal(*cell, value)):
		*cell = value
	case c.Repeated == "sum":
		var sum, more big.Int
		sum.SetString(string(*cell), 10) // both were written here
		more.SetString(string(value), 10)
		b.text = sum.Add(&sum, &more).Append(b.text[:start], 10)
		*cell = b.text[start:]
	default:
		return fmt.Errorf("more than one value is at %s; make the path exact, pick by a value beside it with where, "+
			"explode it, or set repeated to first, last or, if none is a total of others, sum", showTags(c.Path))
	}
	return nil
}

// addElement adds a value to the JSON array that is a column's cell.
func (b *berSplitter) addElement(column int, h berHeader, content []byte) error {
	array := b.cells[column]
	if array == nil {
		array = []byte{'['}
	} else {
		array[len(array)-1] = ','
	}
	inner := b.inner[column]
	if inner == nil {
		text, err := appendBER(nil, b.columns[column].As, h, content)
		b.cells[column] = append(appendQuoted(array, text), ']')
		return err
	}
	inner.reset()
	err := inner.walk(0, h, content, nil)
	array = append(array, '{')
	for i, cell := range inner.cells {
		if i > 0 {
			array = append(array, ',')
		}
		array = append(appendQuoted(array, []byte(inner.columns[i].Name)), ':')
		array = appendQuoted(array, cell) // BER leaves out what is optional, so that is a null
	}
	b.cells[column] = append(array, '}', ']')
	return err
}

func appendQuoted(dst, text []byte) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // appendBER gives only UTF-8
	return dst
}

// appendBER appends a value as text, read as the column's as says.
func appendBER(dst []byte, as string, h berHeader, content []byte) ([]byte, error) {
	const maxIntegerBytes = 16
	switch {
	case as == "tag":
		return append(dst, h.tag.String()...), nil
	case as == "hex":
		return hex.AppendEncode(dst, content), nil
	case h.constructed:
		return dst, fmt.Errorf("%s holds other values; lead the path on to one of them", h.tag)
	case as == "bcd" || as == "tbcd":
		return appendDigits(dst, content, as == "tbcd")
	case as == "text" && utf8.Valid(content) && !bytes.ContainsFunc(content, unicode.IsControl):
		return append(dst, content...), nil
	case as == "bool" && len(content) == 1:
		return strconv.AppendBool(dst, content[0] != 0), nil
	case as == "ip":
		if address, ok := netip.AddrFromSlice(content); ok {
			return address.AppendTo(dst), nil
		}
	case (as == "integer" || as == "unsigned") && len(content) > 0 && len(content) <= maxIntegerBytes:
		return appendInteger(dst, content, as == "integer" && content[0] >= 0x80), nil
	}
	return dst, fmt.Errorf("the bytes \"%.20x\" cannot be read as %s", content, as)
}

func appendInteger(dst, content []byte, negative bool) []byte {
	if len(content) < 8 {
		var n int64
		if negative {
			n = -1
		}
		for _, c := range content {
			n = n<<8 | int64(c)
		}
		return strconv.AppendInt(dst, n, 10)
	}
	n := new(big.Int).SetBytes(content)
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(content))))
	}
	return n.Append(dst, 10)
}

// appendDigits reads two digits from each byte: in TBCD the low half first. Halves of 15 fill the end.
func appendDigits(dst, content []byte, telephony bool) ([]byte, error) {
	const filler = 15
	digits, name := "0123456789", "BCD"
	if telephony {
		digits, name = "0123456789*#abc", "TBCD"
	}
	ended := false
	for _, c := range content {
		if telephony {
			c = c<<4 | c>>4
		}
		for _, half := range [...]byte{c >> 4, c & 15} {
			switch {
			case half == filler:
				ended = true
			case ended || int(half) >= len(digits):
				return dst, fmt.Errorf("the bytes \"%.20x\" are not %s digits; check the column's as", content, name)
			default:
				dst = append(dst, digits[half])
			}
		}
	}
	return dst, nil
}
