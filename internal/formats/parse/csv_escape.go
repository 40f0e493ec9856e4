package parse

import (
	"bytes"
	"fmt"
)

// Some programs write \, and \" where RFC 4180 has quotes.

// escapes reports whether data has an escape at i. Before any other character it
// stands for itself, as in DOMAIN\user and the \N that means null.
func (c *csvSplitter) escapes(data []byte, i int) bool {
	if data[i] != c.escape || i+1 == len(data) {
		return false
	}
	next := data[i+1]
	return next == c.escape || next == c.delimiter || next == '"' || next == '\n' || next == '\r'
}

// escaped does the work of quoted for a file that has an escape.
func (c *csvSplitter) escaped(data []byte, final bool) (size int, err error) {
	for start := 0; ; {
		open := c.skipSpaces(data, start)
		var end int // of the cell, at its delimiter
		switch {
		case isAt(data, open, '"'):
			var closed bool
			end, closed = c.escapedInQuotes(data, open)
			if !closed && (final || end < len(data)) {
				return c.endOfLine(data, open, final), errOpenQuote
			}
		case c.padded && start > 0:
			end = c.escapedCell(data, open)
		default:
			end = c.escapedCell(data, start)
		}
		if end == len(data) || data[end] == c.newline {
			return c.endOfLine(data, end, final), nil
		}
		start = end + 1
	}
}

// escapedCell adds the unquoted cell that begins at start.
func (c *csvSplitter) escapedCell(data []byte, start int) (end int) {
	from := len(c.unescaped)
	for end = start; end < len(data) && data[end] != c.delimiter && data[end] != c.newline; end++ {
		if c.escapes(data, end) {
			end++
		}
		c.unescaped = append(c.unescaped, data[end])
	}
	cell := c.unescaped[from:]
	if !isAt(data, end, c.delimiter) {
		cell = trimNewline(cell)
	}
	if len(cell) == 0 {
		cell = data[start:start] // empty, but there
	}
	c.addUnquoted(cell)
	return end
}

// escapedInQuotes adds the cell whose opening quote is at open. A quote may also be doubled.
func (c *csvSplitter) escapedInQuotes(data []byte, open int) (end int, closed bool) {
	from := len(c.unescaped)
	for end = open + 1; end < len(data); end++ {
		switch {
		case c.escapes(data, end) || bytes.HasPrefix(data[end:], quotePair):
			end++
		case data[end] == '"' && end == open+1:
			c.add(data[end:end])
			return c.afterQuote(data, end+1)
		case data[end] == '"':
			c.add(c.unescaped[from:])
			return c.afterQuote(data, end+1)
		}
		c.unescaped = append(c.unescaped, data[end])
	}
	return len(data), false
}

// suggestEscape adds to the error of a row that has a backslash before a delimiter or a quote.
func (s *Scanner) suggestEscape() {
	if s.layout.Escape == 0 && ShowsEscape(s.Raw, s.layout.Delimiter) {
		s.Err = fmt.Errorf(`%w; if a backslash escapes the character after it set collect.escape: "\\"`, s.Err)
	}
}

// ShowsEscape reports a row that may have been written with a backslash as its escape.
func ShowsEscape(row []byte, delimiter byte) bool {
	return bytes.Contains(row, []byte{'\\', delimiter}) ||
		bytes.Contains(row, []byte(`\"`)) ||
		bytes.HasSuffix(row, []byte(`\`))
}
