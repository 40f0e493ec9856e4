package frame

import (
	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

const (
	// A chunk's rows are counted in this many cells, by their buckets. A cell is hot if it has
	// one in hotShare of them, and at least leastHotRows. Keys that are evenly spread never come near that.
	cells        = 256
	hotShare     = 32
	leastHotRows = 16

	// With either of these, a Combiner is full.
	mostGroups     = 4096
	mostGroupBytes = 1 << 20

	// If groups weigh over half as much as their rows, this many times as many rows then go by untouched.
	restFactor = 16
)

// Combiner keeps the rows of hot keys from all going to one partition. It folds them
// into partial groups where they are, and those travel instead.
type Combiner struct {
	partial *aggregate.Partial
	batch   uint64
	groups  []combinedGroup // as the Partial numbers them
	records int64           // in all of those
	resting int64           // rows that are yet to go by

	hot, rest record.Rows
}

type combinedGroup struct {
	bucket  partition.Bucket
	records int64
}

// NewCombiner returns one that folds a batch's rows into an empty Partial.
func NewCombiner(partial *aggregate.Partial, batch uint64) *Combiner {
	return &Combiner{partial: partial, batch: batch}
}

// Take folds those of some rows that are hot and cannot be rejected, and returns them. Buckets
// is by row of the chunk. The result is valid until the next call. A full Combiner takes none.
func (m *Combiner) Take(c *record.Chunk, rows record.Rows, buckets []partition.Bucket) record.Rows {
	if m.resting > 0 {
		m.resting -= int64(len(rows))
		return nil
	}
	hot := m.findHot(rows, buckets)
	if len(hot) == 0 || m.full() {
		return nil
	}
	taken, groups := m.partial.Add(c, hot)
	for n, group := range groups {
		if int(group) == len(m.groups) { // all rows of a group have one bucket
			m.groups = append(m.groups, combinedGroup{bucket: buckets[taken[n]]})
		}
		m.groups[group].records++
	}
	m.records += int64(len(taken))
	return taken
}

// findHot returns the rows in hot cells. The other keys in such a cell come along, which does no harm.
func (m *Combiner) findHot(rows record.Rows, buckets []partition.Bucket) record.Rows {
	var counts [cells]uint16
	for _, i := range rows {
		counts[buckets[i]%cells]++
	}
	least := uint16(max(leastHotRows, len(rows)/hotShare))
	most := uint16(0)
	for _, count := range &counts {
		most = max(most, count)
	}
	if most < least {
		return nil
	}
	m.hot = m.hot[:0]
	for _, i := range rows {
		if counts[buckets[i]%cells] >= least {
			m.hot = append(m.hot, i)
		}
	}
	return m.hot
}

// Others returns those of some rows that Take has not taken. The result is valid until the next call.
func (m *Combiner) Others(rows, taken record.Rows) record.Rows {
	if len(taken) == 0 {
		return rows
	}
	m.rest = rows.Without(taken, m.rest[:0])
	return m.rest
}

func (m *Combiner) full() bool {
	return len(m.groups) >= mostGroups || m.partial.SizeBytes() >= mostGroupBytes
}

// pendingBytes counts each record too. Commits then keep coming, and let go of the input that it came from.
func (m *Combiner) pendingBytes() int {
	const bytesPerRecord = 8
	if m.records == 0 {
		return 0
	}
	return m.partial.SizeBytes() + bytesPerRecord*int(m.records)
}

// Drain empties the Combiner. It visits each partition that has any of its groups, with a frame of them.
// File is that of the records, if they are for the first stage.
func (m *Combiner) Drain(partitions, file int, visit func(partition int, frame []byte)) {
	if m.records == 0 {
		return
	}
	shares := make([]Groups, partitions)
	for group, g := range m.groups {
		share := &shares[g.bucket.Of(partitions)]
		share.Records += g.records
		share.Weight += int64(m.partial.Weight(group))
		share.Pack = m.partial.AppendGroup(share.Pack, group)
	}
	var weight int64
	for partition, share := range shares {
		if share.Records > 0 {
			share.File = file
			weight += share.Weight
			visit(partition, share.frame(m.batch))
		}
	}
	if 2*weight > m.records {
		m.resting = restFactor * m.records
	}
	m.partial.Reset()
	m.groups, m.records = m.groups[:0], 0
}
