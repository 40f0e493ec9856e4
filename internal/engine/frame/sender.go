package frame

import (
	"sync"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

const (
	frameBytes = 256 << 10
	// A frame is closed with this much room left, so that it seldom has to grow.
	slackBytes = 4 << 10
	smallBytes = 32 << 10
)

// Buffers are reused, as fresh ones would have every byte zeroed and collected.
var buffers = sync.Pool{New: func() any { return new([frameBytes]byte) }}

// Sender gathers one batch's records into frames for the partitions of a stream.
type Sender struct {
	stream string
	batch  uint64
	open   [][]byte // by partition
	full   []txlog.Message
	sent   []txlog.Message
	large  bool // frames have been filling up, so new ones start at full size

	// Counts is the records sent to each partition. The caller commits it, and
	// gives it to the Sender that goes on with the batch.
	Counts       []int64
	PendingBytes int
}

// NewSender goes on from counts, which has an entry for each partition.
func NewSender(stream string, batch uint64, counts []int64) *Sender {
	return &Sender{stream: stream, batch: batch, open: make([][]byte, len(counts)), Counts: counts}
}

// Add adds the given fields of a row.
func (s *Sender) Add(partition int, origin record.Origin, row []record.Value, fields []int) {
	frame := s.frame(partition, slackBytes)
	s.open[partition] = AppendRecord(frame, origin, row, fields)
	s.PendingBytes += len(s.open[partition]) - len(frame)
	s.Counts[partition]++
}

// AddPackedRow adds the record in a packed row, for the partition of its key.
func (s *Sender) AddPackedRow(origin record.Origin, p PackedRow) {
	partition := p.bucket().Of(len(s.open))
	frame := s.frame(partition, slackBytes)
	s.open[partition] = append(appendOrigin(frame, origin), p.fields()...)
	s.PendingBytes += len(s.open[partition]) - len(frame)
	s.Counts[partition]++
}

// AddRecords adds count records that AppendRecord has written.
func (s *Sender) AddRecords(partition int, records []byte, count int64) {
	if count > 0 {
		s.open[partition] = append(s.frame(partition, len(records)), records...)
		s.PendingBytes += len(records)
		s.Counts[partition] += count
	}
}

func (s *Sender) frame(partition, roomBytes int) []byte {
	frame := s.open[partition]
	if cap(frame) == frameBytes && len(frame)+roomBytes <= frameBytes {
		return frame
	}
	return s.makeRoom(partition, roomBytes)
}

func (s *Sender) makeRoom(partition, roomBytes int) []byte {
	frame := s.open[partition]
	if frame == nil || len(frame)+roomBytes > frameBytes {
		s.close(partition)
		frame = appendHeader(nil, KindRecords, s.batch)
	}
	// With many partitions or a small batch, most frames never need a whole buffer.
	if cap(frame) < frameBytes && (s.large || len(frame)+roomBytes > smallBytes) {
		frame = append(buffers.Get().(*[frameBytes]byte)[:0], frame...)
	}
	return frame
}

func (s *Sender) close(partition int) {
	if frame := s.open[partition]; frame != nil {
		s.full = append(s.full, txlog.Message{Stream: s.stream, Partition: partition, Data: frame})
		s.open[partition], s.large = nil, len(frame) > smallBytes
	}
}

// Flush moves the frames to txn. They stay valid until Recycle.
func (s *Sender) Flush(txn *txlog.Txn) {
	for partition := range s.open {
		s.close(partition)
	}
	txn.Messages = append(txn.Messages, s.full...)
	s.sent = append(s.sent, s.full...)
	s.full = nil
	s.PendingBytes = 0
}

// End flushes, and tells every partition that this sender is done.
func (s *Sender) End(txn *txlog.Txn, end End) {
	s.Flush(txn)
	for partition, count := range s.Counts {
		end.Records = count
		txn.Send(s.stream, partition, Marker(KindEnd, s.batch, end))
	}
}

// Recycle frees the flushed frames. Call it only after their commit succeeded.
func (s *Sender) Recycle() {
	for _, m := range s.sent {
		if cap(m.Data) == frameBytes {
			buffers.Put((*[frameBytes]byte)(m.Data[:frameBytes]))
		}
	}
	s.sent = nil
}
