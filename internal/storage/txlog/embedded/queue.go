package embedded

import (
	"bytes"
	"encoding/binary"
	"slices"

	"example.com/weir/internal/base/codec"
)

var entryFormat = codec.Format{Name: "the index of messages", Version: 1}

// queue is the unconsumed messages of a stream's partition.
type queue struct {
	entries []*entry
	changed chan struct{} // closed and replaced when entries are added
}

// entry is a message in the index. It is stored as the version byte, its place,
// and its data if that is in no segment.
type entry struct {
	sequence uint64
	place
	inline []byte
	// deferredBy numbers the commit that sent it, for as long as it is only in memory.
	deferredBy   uint64
	readers      int // how often it has been handed to an owner or a checkpoint
	waitingBytes int // its part of held.waiting, until an owner has taken it
}

type place struct {
	Segment      uint64 // 0 for none
	Offset, Size int64
}

func (e *entry) key() []byte { return binary.BigEndian.AppendUint64(nil, e.sequence) }

func (e *entry) value() []byte {
	value, _ := binary.Append([]byte{entryFormat.Version}, binary.BigEndian, e.place) // fixed size
	return append(value, e.inline...)
}

// queue needs l.mu.
func (l *Log) queue(s slot) *queue {
	q := l.queues[s]
	if q == nil {
		q = &queue{changed: make(chan struct{})}
		l.queues[s] = q
	}
	return q
}

func (q *queue) push(e *entry) {
	q.entries = append(q.entries, e)
	close(q.changed)
	q.changed = make(chan struct{})
}

func (l *Log) loadQueues() error {
	l.sequence = 1
	return l.db.Reader(messageSpace).Scan(nil, func(key, value []byte) error {
		body, err := entryFormat.Open(value)
		if err != nil {
			return err
		}
		e := &entry{}
		topic, rest, _ := bytes.Cut(key, []byte{0})
		used, err := binary.Decode(body, binary.BigEndian, &e.place)
		if err != nil || len(rest) != 2+8 {
			return entryFormat.Damaged()
		}
		e.sequence, e.inline = binary.BigEndian.Uint64(rest[2:]), slices.Clone(body[used:])
		l.queue(slot{string(topic), int(binary.BigEndian.Uint16(rest))}).push(e)
		l.sequence = max(l.sequence, e.sequence+1, e.Segment+1) // a reused segment may be named after a later message
		if e.Segment != 0 {
			l.segments.unread[e.Segment]++
		}
		return nil
	})
}
