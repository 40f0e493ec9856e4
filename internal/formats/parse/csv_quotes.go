package parse

import (
	"math/bits"

	"example.com/weir/internal/base/simd"
)

// quoteTracker reads CSV from the start of a row, 64 bytes at a time, with a bit for each byte.
// It follows regular rows only: each quote in them opens a cell, closes it or is doubled, and no cell
// has a line end. Any other row is for the csvSplitter.
type quoteTracker struct {
	delimiter, newline byte
	// Each of these is 1 if the last byte so far is within quotes, is a quote or ends a cell,
	// is a closing quote, and is a carriage return after one.
	quoted, mark, closing, returned uint64
	doubled                         uint64 // not 0 after any doubled quote
}

func newQuoteTracker(l *Layout) quoteTracker {
	return quoteTracker{delimiter: l.Delimiter, newline: l.Newline, mark: 1}
}

// next returns where cells end in the first 64 bytes of text, and which of those end a row.
// If a row is not regular, they stop before its end.
func (q *quoteTracker) next(text []byte) (cellEnds, rowEnds uint64, regular bool) {
	if len(text) < 64 {
		var padded [64]byte
		copy(padded[:], text)
		cellEnds, rowEnds, regular = q.next(padded[:])
		return cellEnds & (1<<len(text) - 1), rowEnds, regular
	}
	quotes, delimiters, newlines, returns := simd.FindFour((*[64]byte)(text), '"', q.delimiter, q.newline, '\r')
	quoted := oddUpTo(quotes ^ q.quoted)
	marks, closing := quotes|delimiters|newlines, quotes&^quoted
	afterClosing := closing<<1 | q.closing
	returned := afterClosing & returns &^ newlines
	faults := quoted&newlines | // a line end within a cell
		quoted&quotes&^(marks<<1|q.mark) | // text before an opening quote
		afterClosing&^(marks|returns) | (returned<<1|q.returned)&^newlines // text after a closing one
	q.doubled |= afterClosing & quotes
	q.quoted, q.mark, q.closing, q.returned = quoted>>63, marks>>63, closing>>63, returned>>63
	sound := (faults - 1) &^ faults // the bits below the lowest
	return (delimiters | newlines) &^ quoted & sound, newlines & sound, faults == 0
}

// oddUpTo sets each bit at which the count of set bits so far is odd.
func oddUpTo(word uint64) uint64 {
	word ^= word << 1
	word ^= word << 2
	word ^= word << 4
	word ^= word << 8
	word ^= word << 16
	return word ^ word<<32
}

// regularRows returns the size of the regular rows at the start of data.
func regularRows(l *Layout, data []byte) (size int) {
	q := newQuoteTracker(l)
	for from, regular := 0, true; regular && from < len(data); from += 64 {
		var rowEnds uint64
		if _, rowEnds, regular = q.next(data[from:]); rowEnds != 0 {
			size = from + bits.Len64(rowEnds)
		}
	}
	return size
}

// indexRegularRows is like simd.Index, and passes over delimiters within quotes.
// It also reports whether there may be a doubled quote.
func indexRegularRows(l *Layout, text []byte, all, rowEnds []uint16) (inAll, rows int, doubled bool) {
	q := newQuoteTracker(l)
	for from, regular := 0, true; regular && from < len(text); from += 64 {
		var cells, ends uint64
		cells, ends, regular = q.next(text[from:])
		inAll += listBits(all[inAll:], cells, from)
		for ; ends != 0; ends &= ends - 1 {
			rowEnds[rows] = uint16(from + bits.TrailingZeros64(ends))
			rows++
		}
	}
	return inAll, rows, q.doubled != 0
}

// listBits writes the place of each set bit, and returns their count. It writes eight at
// a time whether or not they are there, as a branch for each would be guessed wrong.
func listBits(to []uint16, word uint64, offset int) int {
	count := bits.OnesCount64(word)
	for ; word != 0; to = to[8:] {
		for i := range (*[8]uint16)(to) {
			to[i], word = uint16(offset+bits.TrailingZeros64(word)), word&(word-1)
		}
	}
	return count
}
