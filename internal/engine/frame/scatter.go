package frame

import (
	"slices"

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
}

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

// Each visits every partition that has any of some rows, by their Buckets. Visit can then Append those.
func (s *Scatter) Each(
	c *record.Chunk, rows record.Rows, slots []int, partitions int, visit func(partition int, rows record.Rows),
) {
	if len(rows) == 0 {
		return
	}
	s.Measure(c, rows, slots)
	ends := slices.Grow(s.ends[:0], partitions+1)[:partitions+1]
	sorted, buckets := slices.Grow(s.sorted[:0], len(rows))[:len(rows)], s.buckets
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
		if end > start {
			visit(p, sorted[start:end])
		}
		start = end
	}
}
