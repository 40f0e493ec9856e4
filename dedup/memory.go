package dedup

import (
	"math"
	"unsafe"
)

// Limits is the memory that a Set should keep to.
type Limits struct {
	// TableBytes holds while all tags are in the table.
	TableBytes int
	// IndexBytes holds once some are in files. It may be more, as a table that grows is there twice for a moment.
	IndexBytes int
}

const (
	// With files, the table and the recent runs get these parts of IndexBytes, and filters most of the rest.
	tablePart, recentPart = 16, 32
	// With this many bits for a key, a filter lets through about 1 new key in 500.
	ampleBits = 14

	runBytes       = int(unsafe.Sizeof(run{}))
	loadedRunBytes = int(unsafe.Sizeof(loadedRun{}))
	valueBytes     = keysPerRun * (keyBytes + sumBytes)
)

// Fit gives the Set other limits, and brings it within them.
func (s *Set) Fit(limits Limits) error {
	s.config.Limits = limits
	if !s.whole || s.outgrown() || s.ctx.Err() != nil {
		return nil //nolint:nilerr // the last commit must not wait for this
	}
	if most := s.tableKeys(); s.tags.exceeds(most) {
		if s.tags.used > most {
			return s.spill()
		}
		s.tags.resize(most, nil)
	}
	return s.fitFilters()
}

// SizeBytes is about how much memory it takes.
func (s *Set) SizeBytes() int {
	if !s.whole {
		return s.config.TableBytes // as LoadMatching may
	}
	return s.indexBytes() + len(s.values)*valueBytes
}

func (s *Set) indexBytes() int {
	return entryBytes*len(s.tags.slots) + s.fixedBytes(s.entries()-s.tags.used) + s.filterBytes()
}

// fixedBytes is the memory that no choice makes smaller, with that many entries in files.
func (s *Set) fixedBytes(filed int) int {
	return cap(s.runs)*runBytes + pagesFor(filed)*pageBytes + s.loaderBytes
}

// leastBytes is what fixedBytes would be after a load.
func leastBytes(runs, keys int) int { return runs*runBytes + pagesFor(keys)*pageBytes }

// outgrown reports whether even the smallest index is too large.
func (s *Set) outgrown() bool {
	if s.config.Scratch == nil && s.tags.used > s.tableKeys() {
		return true
	}
	return s.fixedBytes(s.entries()) > s.config.IndexBytes/8*7
}

// mayLoad leaves a margin, so that a Set is not loaded only to be outgrown.
func (s *Set) mayLoad() bool {
	return s.neededBytes <= s.config.IndexBytes/2 && (s.config.Scratch != nil || s.storedKeys < s.tableKeys())
}

// tableKeys is how many entries the table may hold.
func (s *Set) tableKeys() int {
	bytes := s.config.IndexBytes / tablePart
	if len(s.files) == 0 || s.loading {
		bytes = max(bytes, s.config.TableBytes-s.fixedBytes(s.entries()-s.tags.used))
	}
	return max(bytes/entryBytes, minSlots) / 4 * 3
}

// keysWithRoom allows for a quarter more keys, as far as the limit does.
func (s *Set) keysWithRoom(keys int) int { return max(keys, min(keys/4*5, s.tableKeys())) + 4 }

// recentRuns is how many full runs may stay in memory, in a part of the room that the index does not need.
func (s *Set) recentRuns() int {
	limit, least := s.config.TableBytes, 0
	if len(s.files) > 0 {
		limit, least = s.config.IndexBytes, s.config.IndexBytes/recentPart
	}
	return max(least, min(limit/4, (limit-s.indexBytes())/2)) / valueBytes
}

func (s *Set) filterBytes() (bytes int) {
	for _, f := range s.files {
		bytes += f.filter.bytes()
	}
	return bytes
}

func (s *Set) roomForFilters(filed int) int {
	limit := s.config.IndexBytes
	return max(0, limit-limit/tablePart-limit/recentPart-s.fixedBytes(filed))
}

// filterSizes shares the room for filters among files with those numbers of entries. A wrong answer
// costs one read whatever the file's size, and is cheaper to prevent in a small file. The fewest are
// given when each filter's rate of them is in proportion to its entries.
func (s *Set) filterSizes(entries []int) []int {
	total := 0
	for _, n := range entries {
		total += n
	}
	extraBits := func(n int) float64 { return math.Log(float64(total+1)/float64(n+1)) / (math.Ln2 * math.Ln2) }
	// Some room is left over, or else every spill would have the largest filter built again.
	room := 8 * float64(s.roomForFilters(total)) * 15 / 16
	extra := 0.0
	for _, n := range entries {
		extra += float64(n) * extraBits(n)
	}
	scale := min(1, room/max(1, 2*extra)) // with little room, the largest file still gets some
	baseBits := min(ampleBits, (room-scale*extra)/float64(total+1))
	sizes := make([]int, len(entries))
	for i, n := range entries {
		sizes[i] = int(float64(n)*(baseBits+scale*extraBits(n))) / 8 / lineBytes * lineBytes
	}
	return sizes
}
