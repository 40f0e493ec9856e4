package frame

import (
	"slices"
	"sync"

	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

// Scatter packs a chunk's rows for the partitions that they belong to.
type Scatter struct {
	record.Packer
	ends    []int32 // in sorted, by partition
	sorted  record.Rows
	keys    record.Keys
	buckets []partition.Bucket

	// The rows that are held back, as packed chunks:
	held        []byte
	heldBuckets []partition.Bucket
}

// Among more partitions than this, each would get so few of a chunk's rows that their packed chunk
// is mostly header. So the rows of several chunks are held back, and dealt out together.
const (
	fewPartitions = 48
	mostHeldRows  = 16 * record.ChunkRows
	mostHeldBytes = 1 << 20
	// The chunk that they are dealt out from has room for no more than this.
	mostHeldValues = 16 * mostHeldRows
)

var heldChunks = sync.Pool{New: func() any { return record.NewChunk(0) }}

var heldRows = sync.OnceValue(func() (all record.Rows) {
	for i := range uint16(mostHeldRows) {
		all = append(all, i)
	}
	return all
})

// Buckets returns room for the bucket of each of a chunk's rows.
func (s *Scatter) Buckets(c *record.Chunk) []partition.Bucket {
	if len(s.buckets) < c.Cap() {
		s.buckets = make([]partition.Bucket, c.Cap())
	}
	return s.buckets
}

// HashKeys gives some rows the Buckets of their keys.
func (s *Scatter) HashKeys(c *record.Chunk, rows record.Rows, key []int) {
	buckets := s.Buckets(c)
	s.keys.Pack(c, rows, key)
	for n, i := range rows {
		buckets[i] = partition.BucketOf(s.keys.At(n))
	}
}

// Visitor is given some rows of a partition, which it can Append.
type Visitor func(partition int, rows record.Rows)

// Each visits every partition that has any of some rows, by their Buckets. It may leave
// them for a later call or for Flush, which must have the same slots and partitions.
func (s *Scatter) Each(c *record.Chunk, rows record.Rows, slots []int, partitions int, visit Visitor) {
	if len(rows) == 0 {
		return
	}
	if partitions <= fewPartitions {
		s.deal(c, rows, s.buckets, slots, partitions, visit)
		return
	}
	count := len(s.heldBuckets) + len(rows)
	if count > mostHeldRows || count*len(slots) > mostHeldValues || len(s.held) > mostHeldBytes {
		s.Flush(slots, partitions, visit)
	}
	s.Measure(c, rows, slots)
	s.held = s.Append(s.held, rows)
	for _, i := range rows {
		s.heldBuckets = append(s.heldBuckets, s.buckets[i])
	}
}

// HeldBytes is how much Flush would deal out.
func (s *Scatter) HeldBytes() int { return len(s.held) }

// Flush visits the partitions of the rows that Each has held back.
func (s *Scatter) Flush(slots []int, partitions int, visit Visitor) {
	if len(s.heldBuckets) == 0 {
		return
	}
	c := heldChunks.Get().(*record.Chunk)
	if width := slices.Max(append([]int{0}, slots...)) + 1; len(c.Vectors) != width {
		c = record.NewChunk(width)
	}
	c.Reset(len(s.heldBuckets))
	for rest := s.held; len(rest) > 0; {
		var err error
		if rest, err = c.Unpack(rest, slots); err != nil {
			panic(err) // Each has packed it
		}
	}
	s.deal(c, heldRows()[:c.Len], s.heldBuckets, slots, partitions, visit)
	heldChunks.Put(c)
	s.held, s.heldBuckets = s.held[:0], s.heldBuckets[:0]
}

func (s *Scatter) deal(
	c *record.Chunk, rows record.Rows, buckets []partition.Bucket, slots []int, partitions int, visit Visitor,
) {
	s.Measure(c, rows, slots)
	ends := slices.Grow(s.ends[:0], partitions+1)[:partitions+1]
	sorted := slices.Grow(s.sorted[:0], len(rows))[:len(rows)]
	clear(ends)
	for _, i := range rows {
		ends[buckets[i].Of(partitions)+1]++
	}
	for p := range partitions {
		ends[p+1] += ends[p]
	}
	for _, i := range rows {
		end := &ends[buckets[i].Of(partitions)]
		sorted[*end] = i
		*end++
	}
	s.ends, s.sorted = ends, sorted
	start := int32(0)
	for p, end := range ends[:partitions] {
		for most := int32(record.RowsFor(len(c.Vectors))); start < end; start = min(start+most, end) {
			visit(p, sorted[start:min(start+most, end)])
		}
	}
}
