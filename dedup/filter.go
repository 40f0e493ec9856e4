package dedup

import "math/bits"

const lineBytes = 64 // of the processor's cache

// filter is a Bloom filter made of blocks of 1, 2, 4 or 8 words, which thus lie within a cache line. A tag has
// one bit in each word of its block. Blocks are in the order of their tags, so a filter is built in one
// sequential pass. The zero filter lets every tag through.
type filter struct {
	words []uint64
	width int // of a block, in words
}

// newFilter takes a size in whole cache lines.
func newFilter(tags, bytes int) filter {
	if bytes == 0 {
		return filter{}
	}
	width := 1
	for _, bitsPerTag := range []int{2, 4, 9} { // from which a block of twice the width is wrong less often
		if 8*bytes >= bitsPerTag*tags {
			width *= 2
		}
	}
	words := make([]uint64, bytes/8)
	clear(words) // a fresh page that is read before it is written faults twice
	return filter{words, width}
}

func (f *filter) bytes() int { return 8 * len(f.words) }

// start returns the first word of a tag's block.
func (f *filter) start(tag uint64) int {
	word, _ := bits.Mul64(tag, uint64(len(f.words)))
	return int(word) & -f.width
}

// scramble gives the places of a tag's bits, 6 bits for each. Tags that share a block start alike, so the tag
// itself will not do.
func scramble(tag uint64) uint64 {
	high, low := bits.Mul64(tag^0xa0761d6478bd642f, tag>>runBits^0x9e3779b97f4a7c15)
	return high ^ low
}

// add takes the tags of some entries.
func (f *filter) add(entries []uint64) {
	for _, entry := range entries {
		tag := entry &^ runMask
		block, places := f.words[f.start(tag):][:f.width], scramble(tag)
		for ; len(block) >= 4; block, places = block[4:], places>>24 { // unrolled, as merges spend their time here
			block[0] |= 1 << (places % 64)
			block[1] |= 1 << (places >> 6 % 64)
			block[2] |= 1 << (places >> 12 % 64)
			block[3] |= 1 << (places >> 18 % 64)
		}
		for i := range block {
			block[i] |= 1 << (places % 64)
			places >>= 6
		}
	}
}

// mayHave is false only for a tag that was not added.
func (f *filter) mayHave(tag uint64) bool {
	places, all := scramble(tag), uint64(1)
	for _, word := range f.words[f.start(tag):][:f.width] { // to the end, as an early exit would be mispredicted
		all &= word >> (places % 64)
		places >>= 6
	}
	return all != 0
}
