package dedup

import (
	"math"
	"math/bits"
)

const (
	blockBytes = 64 // a cache line
	blockBits  = 8 * blockBytes
	// One hash has enough bits to place this many. More would cost more time than the reads that they save.
	mostProbes = 6
)

// filter is a Bloom filter that keeps all the bits of a tag in one cache line. Blocks are in the order of
// their tags, so a filter is built in one sequential pass. The zero filter lets every tag through.
type filter struct {
	blocks [][blockBytes / 8]uint64
	probes int // bits set for each tag
}

func newFilter(tags, bytes int) filter {
	if tags == 0 || bytes < blockBytes {
		return filter{}
	}
	best := int(math.Round(math.Ln2 * 8 * float64(bytes) / float64(tags)))
	return filter{blocks: make([][blockBytes / 8]uint64, bytes/blockBytes), probes: min(max(best, 1), mostProbes)}
}

func (f *filter) bytes() int { return len(f.blocks) * blockBytes }

func (f *filter) block(tag uint64) int {
	block, _ := bits.Mul64(tag, uint64(len(f.blocks)))
	return int(block)
}

// scramble gives the places of a tag's bits. Tags that share a block start alike, so the tag itself will not do.
func scramble(tag uint64) uint64 {
	high, low := bits.Mul64(tag^0xa0761d6478bd642f, tag>>runBits^0x9e3779b97f4a7c15)
	return high ^ low
}

// add takes the tags of some entries.
func (f *filter) add(entries []uint64) {
	if f.probes == 0 {
		return
	}
	for _, entry := range entries {
		tag := entry &^ runMask
		block, places := &f.blocks[f.block(tag)], scramble(tag)
		for range f.probes {
			block[places%blockBits/64] |= 1 << (places % 64)
			places /= blockBits
		}
	}
}

// mayHave is false only for a tag that was not added.
func (f *filter) mayHave(tag uint64) bool {
	if f.probes == 0 {
		return true
	}
	block, places, all := &f.blocks[f.block(tag)], scramble(tag), uint64(1)
	for range f.probes { // to the end, as an early exit would be mispredicted
		all &= block[places%blockBits/64] >> (places % 64)
		places /= blockBits
	}
	return all != 0
}
