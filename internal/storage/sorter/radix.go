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

// ranked is an item, by its index. Its word has some bytes of its key, and then how many were left, up to eight.
type ranked struct {
	word uint64
	item int
}

// radix is the memory that sorting reuses.
type radix struct {
	order, spare []ranked
	items        []item
}

func (s *Sorter) sort() {
	r := &s.radix
	r.order = slices.Grow(r.order[:0], len(s.items))
	r.spare = slices.Grow(r.spare[:0], len(s.items))[:len(s.items)]
	for i := range s.items {
		r.order = append(r.order, ranked{item: i})
	}
	s.sortFrom(0, r.order)
	sorted := slices.Grow(r.items[:0], len(s.items))
	for _, next := range r.order {
		sorted = append(sorted, s.items[next.item])
	}
	s.items, r.items = sorted, s.items
}

func (s *Sorter) compare(a, b ranked) int {
	x, y := s.items[a.item], s.items[b.item]
	if order := bytes.Compare(s.key(x), s.key(y)); order != 0 {
		return order
	}
	return bytes.Compare(s.value(x), s.value(y))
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
	case ascending:
	case len(order) < manyItems:
		slices.SortStableFunc(order, func(a, b ranked) int { return cmp.Compare(a.word, b.word) })
	default:
		sortWords(order, s.radix.spare[:len(order)], differing)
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
	text := s.text[:cap(s.text)]
	for n := range order {
		i := &s.items[order[n].item]
		left := uint(min(i.middle-i.start-offset, wordBytes))
		word := binary.BigEndian.Uint64(text[i.start+offset:])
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
