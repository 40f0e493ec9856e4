package frame

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/partition"
)

const (
	// A frame of about this size is a whole chunk, and leaves little memory unused where it is the last.
	frameBytes = 32 << 10
	firstRows  = 16 // that Add makes room for, as most batches are small
)

// Sender gathers one batch's records into frames for the partitions of a stream.
type Sender struct {
	stream string
	batch  uint64
	open   [][]byte // by partition
	full   []txlog.Message
	large  bool // frames have been filling up, so new ones start at full size

	slots         []int
	scatter       Scatter
	single        *record.Chunk
	singleBuckets []partition.Bucket
	framedBytes   int

	// Counts is the records sent to each partition, as of the last Flush. The caller commits it, and
	// gives it to the Sender that goes on with the batch.
	Counts []int64
	// Combiner, which may be nil, is offered the rows of Add and AddChunk.
	Combiner *Combiner
}

// NewSender sends some slots. It goes on from counts, which has an entry for each partition.
func NewSender(stream string, batch uint64, counts []int64, slots []int) *Sender {
	return &Sender{stream: stream, batch: batch, slots: slots, open: make([][]byte, len(counts)), Counts: counts}
}

// PendingBytes is about how much Flush would move.
func (s *Sender) PendingBytes() int {
	bytes := s.framedBytes + s.scatter.HeldBytes() + s.combinedBytes()
	if s.single == nil {
		return bytes
	}
	return bytes + s.single.KeptBytes() + s.single.Len*(1+len(s.slots))
}

// Add adds a row by itself. Such rows gather in a chunk.
func (s *Sender) Add(bucket partition.Bucket, origin record.Origin, row []record.Value) {
	if s.single == nil {
		s.single = record.NewChunk(slices.Max(append([]int{0}, s.slots...)) + 1)
		s.single.Reset(min(firstRows, record.RowsFor(len(s.single.Vectors))))
	}
	c := s.single
	for _, slot := range s.slots {
		c.Store(c.Len, slot, &row[slot])
	}
	c.SetOrigin(c.Len, origin)
	s.singleBuckets = append(s.singleBuckets, bucket)
	c.Len++
	if c.Len == c.Cap() || c.KeptBytes() >= 4*frameBytes {
		s.addSingles()
	}
}

func (s *Sender) addSingles() {
	c := s.single
	copy(s.scatter.Buckets(c), s.singleBuckets)
	s.addScattered(c, c.All())
	c.Reset(min(4*c.Len, record.RowsFor(len(c.Vectors))))
	s.singleBuckets = s.singleBuckets[:0]
}

// AddChunk adds some rows, each for the partition of its key.
func (s *Sender) AddChunk(c *record.Chunk, rows record.Rows, key []int) {
	s.scatter.HashKeys(c, rows, key)
	s.addScattered(c, rows)
}

func (s *Sender) addScattered(c *record.Chunk, rows record.Rows) {
	rows = s.combine(c, rows)
	s.scatter.Each(c, rows, s.slots, len(s.open), s.addRows)
}

func (s *Sender) addRows(partition int, rows record.Rows) {
	frame := s.frame(partition, s.scatter.Size(len(rows)))
	s.open[partition] = s.scatter.Append(frame, rows)
	s.framedBytes += len(s.open[partition]) - len(frame)
	s.Counts[partition] += int64(len(rows))
}

// NewFrame returns the start of a frame of records, with room for that many bytes of them.
func NewFrame(batch uint64, roomBytes int) []byte {
	return appendHeader(txlog.NewBuffer(2+binary.MaxVarintLen64+roomBytes), KindRecords, batch)
}

// AddFrame takes over a NewFrame, to which a Scatter has appended that many records.
func (s *Sender) AddFrame(partition int, frame []byte, count int64) {
	s.framedBytes += len(frame)
	s.Counts[partition] += count
	if len(frame) >= frameBytes/2 {
		s.close(partition)
		s.open[partition] = frame
		s.close(partition)
		return
	}
	m, _ := Parse(frame) // NewFrame has made it
	s.open[partition] = append(s.frame(partition, len(m.Body)), m.Body...)
	txlog.FreeBuffer(frame)
}

// frame returns a partition's open frame, with room for some more bytes.
func (s *Sender) frame(partition, roomBytes int) []byte {
	frame := s.open[partition]
	switch {
	case len(frame)+roomBytes <= cap(frame):
		return frame
	case frame != nil && len(frame)+roomBytes <= frameBytes:
		defer txlog.FreeBuffer(frame)
		return append(txlog.NewBuffer(min(4*(len(frame)+roomBytes), frameBytes)), frame...)
	}
	s.close(partition)
	// With many partitions or a small batch, most frames never need a whole buffer.
	if s.large {
		roomBytes = max(roomBytes, frameBytes-16)
	}
	return NewFrame(s.batch, roomBytes)
}

func (s *Sender) close(partition int) {
	if frame := s.open[partition]; frame != nil {
		s.full = append(s.full, txlog.Message{Stream: s.stream, Partition: partition, Data: frame, Given: true})
		s.open[partition], s.large = nil, len(frame) > frameBytes/4
	}
}

// Flush moves the frames to txn.
func (s *Sender) Flush(txn *txlog.Txn) {
	if len(s.singleBuckets) > 0 {
		s.addSingles()
	}
	s.scatter.Flush(s.slots, len(s.open), s.addRows)
	s.addCombined()
	for partition := range s.open {
		s.close(partition)
	}
	txn.Messages = append(txn.Messages, s.full...)
	s.full = nil
	s.framedBytes = 0
}

// End flushes, and tells every partition that this sender is done.
func (s *Sender) End(txn *txlog.Txn, end End) {
	var last txlog.Txn
	s.Flush(&last)
	markers := map[int64][]byte{}
	for partition, count := range s.Counts {
		if markers[count] == nil {
			end.Records = count
			markers[count] = Marker(KindEnd, s.batch, end)
		}
		last.Send(s.stream, partition, markers[count])
	}
	if partitions := len(s.Counts); partitions > fewPartitions { // each sends to each, so messages are many and small
		last.Messages = Bundle(s.batch, partitions, &last)
	}
	txn.Messages = append(txn.Messages, last.Messages...)
}
