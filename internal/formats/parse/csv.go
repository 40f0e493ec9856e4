package parse

import (
	"bytes"
	"errors"
	"math/bits"

	"example.com/weir/internal/base/simd"
)

var (
	errOpenQuote = errors.New(
		"a quoted cell is not closed, or has text after its closing quote; inside quotes write \"\" for a quote")
	quotePair = []byte(`""`)
)

// csvSplitter cuts a row into cells. It follows RFC 4180, and like a spreadsheet
// it also takes spaces around a quoted cell and quotes inside an unquoted one.
type csvSplitter struct {
	delimiter, newline byte
	escape             byte // 0 for none
	padded, trim       bool
	maxCells           int
	// For a workbook's sheet:
	sheet, decimalComma bool

	cells     [][]byte // the first maxCells
	count     int
	surplus   bool   // a cell beyond maxCells has text
	spaced    bool   // an unquoted cell has spaces around it
	isTotal   bool   // a cell of a sheet has the TotalMark
	unescaped []byte // holds cells that had doubled quotes or escapes
}

func newCSVSplitter(l *Layout) csvSplitter {
	return csvSplitter{
		delimiter: l.Delimiter,
		newline:   l.Newline,
		escape:    l.Escape,
		padded:    l.Padded,
		trim:      l.Trim,
		maxCells:  len(l.Columns),

		sheet:        l.Sheet,
		decimalComma: l.DecimalComma,
	}
}

func (c *csvSplitter) reset() {
	c.cells, c.unescaped = c.cells[:0], c.unescaped[:0]
	c.count = 0
	c.surplus = false
	c.spaced = false
	c.isTotal = false
}

func (c *csvSplitter) add(cell []byte) {
	c.count++
	if c.count <= c.maxCells {
		c.cells = append(c.cells, cell)
	} else if len(cell) > 0 {
		c.surplus = true
	}
}

// plain splits a line that has no quote.
func (c *csvSplitter) plain(line []byte) {
	c.reset()
	if cap(c.cells) < c.maxCells {
		c.cells = make([][]byte, 0, c.maxCells)
	}
	cells := c.cells[:c.maxCells]
	count := 0
	start := 0
	for from := 0; from < len(line); from += 64 {
		for found := findAll(line[from:], c.delimiter); found != 0; found &= found - 1 {
			end := from + bits.TrailingZeros64(found)
			if count < len(cells) {
				cells[count] = line[start:end]
			} else if end > start {
				c.surplus = true
			}
			count, start = count+1, end+1
		}
	}
	c.cells = cells[:min(count, len(cells))]
	c.count = count
	c.add(line[start:])
	for i := 1; c.padded && i < len(c.cells); i++ {
		c.cells[i] = bytes.TrimLeft(c.cells[i], " ")
	}
}

// findAll sets a bit for each of the first 64 bytes of text that is c. Cells are so
// short that a search for each would cost more in calls than in searching.
func findAll(text []byte, c byte) uint64 {
	var chunk *[64]byte
	if cap(text) >= len(chunk) {
		chunk = (*[64]byte)(text[:64])
	} else {
		var padded [64]byte
		chunk = &padded
		copy(padded[:], text)
	}
	return simd.Find(chunk, c) & (1<<len(text) - 1)
}

// quoted splits the row at the start of data and returns its size, newline
// included. That is 0 if the row may go on and data is not final.
//
// A cell with broken quotes ends the row with the line that the cell began on.
// One stray quote thus costs one row, and no text is scanned more than three times.
func (c *csvSplitter) quoted(data []byte, final bool) (size int, err error) {
	c.reset()
	if c.escape != 0 {
		return c.escaped(data, final)
	}
	for start := 0; ; {
		var end int // of the cell, at its delimiter
		if open := c.skipSpaces(data, start); open < len(data) && data[open] == '"' {
			open = c.simpleCells(data, open)
			var closed bool
			if end, closed = c.quotedCell(data, open); !closed && (final || end < len(data)) {
				return c.endOfLine(data, open, final), errOpenQuote
			}
		} else {
			if c.padded && start > 0 {
				start = open
			}
			end = start
			for end < len(data) && data[end] != c.delimiter && data[end] != c.newline {
				end++
			}
			if end < len(data) && data[end] == c.delimiter {
				c.addUnquoted(data[start:end])
			} else {
				c.addUnquoted(trimNewline(data[start:end]))
			}
		}
		if end == len(data) || data[end] == c.newline {
			return c.endOfLine(data, end, final), nil
		}
		start = end + 1
	}
}

// simpleCells adds cells for as long as just a delimiter lies between one's second
// quote and the next one's first. It returns where the last of those opens.
func (c *csvSplitter) simpleCells(data []byte, open int) int {
	for from := open + 1; from < len(data); from += 64 {
		for found := findAll(data[from:], '"'); found != 0; found &= found - 1 {
			switch quote := from + bits.TrailingZeros64(found); {
			case quote == open:
			case quote+2 < len(data) && data[quote+1] == c.delimiter && data[quote+2] == '"':
				c.add(data[open+1 : quote])
				open = quote + 2
			default:
				return open
			}
		}
	}
	return open
}

// quotedCell adds the cell whose opening quote is at open.
func (c *csvSplitter) quotedCell(data []byte, open int) (end int, closed bool) {
	escaped := false
	for end = open + 1; ; end++ {
		quote := bytes.IndexByte(data[end:], '"')
		if quote < 0 {
			return len(data), false
		}
		end += quote + 1
		if end == len(data) || data[end] != '"' {
			break
		}
		escaped = true
	}
	cell := data[open+1 : end-1]
	if escaped && c.count < c.maxCells {
		cell = c.unescape(cell)
	}
	c.add(cell)
	return c.afterQuote(data, end)
}

// afterQuote returns where a quoted cell ends, and whether nothing but spaces lies before that.
func (c *csvSplitter) afterQuote(data []byte, from int) (end int, closed bool) {
	end = c.skipSpaces(data, from)
	for end < len(data) && data[end] == '\r' && c.newline == '\n' {
		end++
	}
	return end, end == len(data) || data[end] == c.newline || (data[end] == c.delimiter && data[end-1] != '\r')
}

func (c *csvSplitter) unescape(cell []byte) []byte {
	start := len(c.unescaped)
	for {
		pair := bytes.Index(cell, quotePair)
		if pair < 0 {
			c.unescaped = append(c.unescaped, cell...)
			return c.unescaped[start:]
		}
		c.unescaped = append(c.unescaped, cell[:pair+1]...)
		cell = cell[pair+2:]
	}
}

func (c *csvSplitter) skipSpaces(data []byte, i int) int {
	for i < len(data) && data[i] == ' ' && c.delimiter != ' ' {
		i++
	}
	return i
}

func (c *csvSplitter) endOfLine(data []byte, from int, final bool) int {
	if end := bytes.IndexByte(data[from:], c.newline); end >= 0 {
		return from + end + 1
	}
	if final {
		return len(data)
	}
	return 0
}

func (c *csvSplitter) blank() bool {
	for _, cell := range c.cells {
		if !isBlank(cell) {
			return false
		}
	}
	return !c.surplus
}

func isBlank(cell []byte) bool {
	return len(cell) == 0 || (cell[0] <= ' ' && len(bytes.TrimSpace(cell)) == 0)
}
