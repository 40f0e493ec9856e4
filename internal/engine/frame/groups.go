package frame

import (
	"encoding/binary"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
)

// Groups is the body of a frame of KindGroups, which has its numbers as varints and then its pack.
type Groups struct {
	Records int64 // that the groups stand for, in End and in the backlog
	Weight  int64 // how many records would give the partition as much work
	File    int   // of those records, in the first stage
	Pack    []byte
}

// Spared is how many records' work the partition does not have to do.
func (g Groups) Spared() int64 { return g.Records - g.Weight }

func (g Groups) frame(batch uint64) []byte {
	frame := appendHeader(make([]byte, 0, 2+4*binary.MaxVarintLen64+len(g.Pack)), KindGroups, batch)
	frame = codec.AppendUint(frame, g.Records)
	frame = codec.AppendUint(frame, g.Weight)
	frame = codec.AppendUint(frame, g.File)
	return append(frame, g.Pack...)
}

// Groups reads the body of a frame of KindGroups. The pack points into the message.
func (m Message) Groups() (Groups, error) {
	r := codec.Reader{Rest: m.Body}
	g := Groups{Records: int64(r.Uint()), Weight: int64(r.Uint()), File: int(r.Uint())}
	if m.Kind != KindGroups || min(g.Records, g.Weight, int64(g.File)) < 0 {
		r.Fail()
	}
	g.Pack = r.Rest
	return g, r.Err(format)
}

// AddGroups takes over a frame from a Combiner, and returns how many records it has Spared.
func (s *Sender) AddGroups(partition int, frame []byte) (spared int64) {
	m, _ := Parse(frame) // Drain has made it
	groups, _ := m.Groups()
	s.framedBytes += len(frame)
	s.Counts[partition] += groups.Records
	s.full = append(s.full, txlog.Message{Stream: s.stream, Partition: partition, Data: frame})
	return groups.Spared()
}

// combine offers some rows to the Combiner, by their Buckets. It returns those that travel as rows.
func (s *Sender) combine(c *record.Chunk, rows record.Rows) record.Rows {
	if s.Combiner == nil {
		return rows
	}
	taken := s.Combiner.Take(c, rows, s.scatter.Buckets(c))
	if len(taken) > 0 && s.Combiner.full() {
		s.addCombined()
	}
	return s.Combiner.Others(rows, taken)
}

// addCombined adds what the Combiner holds to the frames.
func (s *Sender) addCombined() {
	if s.Combiner != nil {
		s.Combiner.Drain(len(s.open), 0, func(partition int, frame []byte) { s.AddGroups(partition, frame) })
	}
}

// combinedBytes is the Combiner's part of PendingBytes.
func (s *Sender) combinedBytes() int {
	if s.Combiner == nil {
		return 0
	}
	return s.Combiner.pendingBytes()
}
