package sorter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// Keys are long, and share much of their start. So they are sorted seven bytes at a
// time, as numbers, and only those that agree so far are looked at again.

const (
	wordBytes = 8
	stepBytes = wordBytes - 1
	fewItems  = 12
	manyItems = 200
)

// ranked is an item. Its word has some bytes of its key, and then how many were left, up to eight.
type ranked struct {
	word uint64
	place
}

func (s *Sorter) sort() { s.sortFrom(0, s.items) }

func (s *Sorter) compare(a, b ranked) int {
	keyA, valueA := s.text.item(a.place)
	keyB, valueB := s.text.item(b.place)
	if order := bytes.Compare(keyA, keyB); order != 0 {
		return order
	}
	return bytes.Compare(valueA, valueB)
}

// sortFrom sorts items whose keys agree before an offset.
func (s *Sorter) sortFrom(offset int, order []ranked) {
	// Past the start that packs are sorted by, keys are so long that comparing them costs no more.
	if len(order) <= fewItems || offset > keyBytes {
		slices.SortFunc(order, s.compare)
		return
	}
	differing, ascending := s.loadWords(offset, order)
	switch {
	case ascending && slices.IsSortedFunc(order, s.compare): // as a group's records often come
		return
	case ascending:
	case len(order) < manyItems:
		slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.word, b.word) })
	default:
		s.spare = slices.Grow(s.spare[:0], len(order))
		sortWords(order, s.spare[:len(order)], differing)
	}
	for start, end := 0, 1; end <= len(order); end++ {
		if end < len(order) && order[end].word == order[start].word {
			continue
		}
		switch same := order[start:end]; {
		case len(same) == 1:
		case byte(same[0].word) < wordBytes: // their keys have ended
			slices.SortFunc(same, s.compare)
		default:
			s.sortFrom(offset+stepBytes, same)
		}
		start = end
	}
}

// loadWords returns the bits in which the words differ, and whether they are in order already.
func (s *Sorter) loadWords(offset int, order []ranked) (differing uint64, ascending bool) {
	for n := range order {
		rest := s.text.key(order[n].place)[offset:]
		left, word := uint(min(len(rest), wordBytes)), binary.BigEndian.Uint64(rest[:wordBytes])
		order[n].word = word&^(math.MaxUint64>>(8*min(left, stepBytes))) | uint64(left)
	}
	ascending = true
	for n := 1; n < len(order); n++ {
		differing |= order[n].word ^ order[0].word
		ascending = ascending && order[n-1].word <= order[n].word
	}
	return differing, ascending
}

// sortWords is a stable radix sort, by the bytes that differ.
func sortWords(order, spare []ranked, differing uint64) {
	from, to := order, spare
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var next [256]int
		for _, r := range from {
			next[byte(r.word>>shift)]++
		}
		total := 0
		for digit, count := range next {
			next[digit], total = total, total+count
		}
		for _, r := range from {
			at := &next[byte(r.word>>shift)]
			to[*at] = r
			*at++
		}
		from, to = to, from
	}
	copy(order, from)
}
