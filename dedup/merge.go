package dedup

import (
	"cmp"
	"math/bits"
	"slices"
)

// stream is entries in ascending order, a piece at a time.
type stream struct {
	entries int // in all, at most
	// next returns a piece that is valid until the next call, and an empty one at the end.
	next func() ([]uint64, error)
}

func streamOf(sorted []uint64) stream {
	return stream{len(sorted), func() (piece []uint64, _ error) {
		count := min(len(sorted), entriesPerPiece)
		piece, sorted = sorted[:count], sorted[count:]
		return piece, nil
	}}
}

func (f *tagFile) stream() stream {
	var piece []uint64
	page := 0
	return stream{f.entries, func() (_ []uint64, err error) {
		if page == len(f.firsts) {
			return nil, nil
		}
		piece, err = f.read(piece, page, entriesPerPiece)
		page += pagesFor(len(piece))
		return piece, err
	}}
}

// mergeAll always joins the two shortest streams, so that the longest passes through the fewest joins.
func mergeAll(streams []stream) stream {
	for len(streams) > 1 {
		slices.SortFunc(streams, func(a, b stream) int { return cmp.Compare(a.entries, b.entries) })
		streams = append(streams[2:], mergeTwo(streams[0], streams[1]))
	}
	return streams[0]
}

func mergeTwo(a, b stream) stream {
	var left, right []uint64
	buffer := make([]uint64, min(a.entries+b.entries, entriesPerPiece))
	return stream{a.entries + b.entries, func() (_ []uint64, err error) {
		for free := buffer; len(free) > 0; {
			if len(left) == 0 {
				left, err = a.next()
			}
			if len(right) == 0 && err == nil {
				right, err = b.next()
			}
			if err != nil || len(left)+len(right) == 0 {
				return buffer[:len(buffer)-len(free)], err
			}
			fromLeft, fromRight := interleave(free, left, right)
			free, left, right = free[fromLeft+fromRight:], left[fromLeft:], right[fromRight:]
		}
		return buffer, nil
	}}
}

// interleave fills dst in order until it is full or a piece is used up. An empty piece is a stream's end.
func interleave(dst, left, right []uint64) (fromLeft, fromRight int) {
	if len(left) == 0 || len(right) == 0 {
		return copy(dst, left), copy(dst, right)
	}
	for n := 0; n < len(dst) && fromLeft < len(left) && fromRight < len(right); n++ {
		l, r := left[fromLeft], right[fromRight]
		dst[n] = min(l, r)
		_, rightIsLess := bits.Sub64(r, l, 0) // a branch would be mispredicted half the time
		fromRight += int(rightIsLess)
		fromLeft += 1 - int(rightIsLess)
	}
	return fromLeft, fromRight
}

// renumbered gives each entry its run's new number, and drops those whose number is 0. New numbers
// must be in the order of the old. It changes the pieces of from in place.
func renumbered(from stream, numbers []uint32, remaining int) stream {
	return stream{remaining, func() ([]uint64, error) {
		for {
			piece, err := from.next()
			if len(piece) == 0 || err != nil {
				return nil, err
			}
			kept := piece[:0]
			for _, entry := range piece {
				if number := numbers[entry&runMask]; number != 0 {
					kept = append(kept, entry&^runMask|uint64(number))
				}
			}
			if len(kept) > 0 {
				return kept, nil
			}
		}
	}}
}
