package catalog

import "slices"

// OpeningRecords is how many of a file's first records are remembered.
const OpeningRecords = 8

// Opening is the hashes of a file's first records. It shows that a file may be
// another that has come again, even once that other has gone.
type Opening []uint64

// Whole reports whether the file has no further record.
func (o Opening) Whole() bool { return len(o) < OpeningRecords }

// StartsWith reports whether the other's records are the first of these.
func (o Opening) StartsWith(other Opening) bool {
	return len(other) > 0 && len(other) <= len(o) && slices.Equal(o[:len(other)], other)
}

// Corrects reports whether the two have nearly the same records. It takes several that
// differ from each other, as files that have nothing in common can share a few by chance.
func (o Opening) Corrects(other Opening) bool {
	const fewest = 3
	shared := 0
	for i, hash := range o {
		if slices.Contains(other, hash) && !slices.Contains(o[:i], hash) {
			shared++
		}
	}
	return shared >= fewest && 4*shared >= 3*min(len(o), len(other))
}

// Resembles reports whether at least half of the shorter one's records are in the other.
func (o Opening) Resembles(other Opening) bool {
	if len(other) < len(o) {
		o, other = other, o
	}
	shared := 0
	for _, hash := range o {
		if slices.Contains(other, hash) {
			shared++
		}
	}
	return shared > 0 && 2*shared >= len(o)
}
