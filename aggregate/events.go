package aggregate

import (
	"encoding/binary"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
)

const chunkBytes = 64 << 10

// eventBuffer is a column that keeps each group's records as they are. They lie in chunks,
// as they came, and each links to its group's one before.
type eventBuffer struct {
	chunks    [][]byte
	heldBytes int
	links     []link
	last      []int32 // by group: an index in links, plus 1
	joined    []byte  // scratch for of
	ahead     []int32 // scratch for prefetch
	touched   byte    // keeps prefetch from being optimised away
}

// link is where a record lies, and like last, the one before it in its group.
type link struct{ before, chunk, start, end int32 }

func (e *eventBuffer) grow()                             { e.last = appendZero(e.last) }
func (e *eventBuffer) empty()                            { *e = eventBuffer{} }
func (e *eventBuffer) sizeBytes() int                    { return 4*cap(e.last) + 16*cap(e.links) + e.heldBytes }
func (e *eventBuffer) save(dst []byte, group int) []byte { return codec.AppendBytes(dst, e.of(group)) }
func (e *eventBuffer) result(int) (record.Value, error)  { return record.Value{}, nil }

func (e *eventBuffer) add(group int, v *record.Value, _ *stamp) {
	n := len(e.chunks) - 1
	if n < 0 || cap(e.chunks[n])-len(e.chunks[n]) < len(v.Text) {
		size := max(len(v.Text), min(e.heldBytes, chunkBytes))
		e.chunks = append(e.chunks, make([]byte, 0, size))
		e.heldBytes += size
		n++
	}
	start := len(e.chunks[n])
	e.chunks[n] = append(e.chunks[n], v.Text...)
	e.links = append(withRoom(e.links, 1), link{e.last[group], int32(n), int32(start), int32(len(e.chunks[n]))})
	e.last[group] = int32(len(e.links))
}

// prefetch brings in the records of some groups. No load waits for another of its pass.
func (e *eventBuffer) prefetch(groups []int) {
	e.ahead = e.ahead[:0]
	for _, group := range groups {
		e.ahead = append(e.ahead, e.last[group])
	}
	for ahead := e.ahead; len(ahead) > 0; {
		for _, at := range ahead {
			e.touched += byte(e.links[at-1].end)
		}
		left := ahead[:0]
		for _, at := range ahead {
			l := &e.links[at-1]
			chunk := e.chunks[l.chunk]
			e.touched += chunk[l.start] + chunk[(l.start+l.end)/2] + chunk[l.end-1]
			if l.before > 0 {
				left = append(left, l.before)
			}
		}
		ahead = left
	}
}

// of returns a group's records, in any order. They are valid until the next call.
func (e *eventBuffer) of(group int) []byte {
	e.joined = e.joined[:0]
	for at := e.last[group]; at > 0; at = e.links[at-1].before {
		l := e.links[at-1]
		e.joined = append(e.joined, e.chunks[l.chunk][l.start:l.end]...)
	}
	return e.joined
}

func (e *eventBuffer) bytesOf(group int) (n int) {
	for at := e.last[group]; at > 0; at = e.links[at-1].before {
		n += int(e.links[at-1].end - e.links[at-1].start)
	}
	return n
}

func (e *eventBuffer) merge(group int, src []byte) ([]byte, error) {
	r := newReader(src)
	e.add(group, &record.Value{Text: r.Bytes()}, nil)
	return r.Rest, r.err()
}

// events returns the buffered records of an aggregate that does not fold.
func (s *sessions) events() *eventBuffer { return s.arrivals.columns[0].(*eventBuffer) }

// buffer keeps rows as they are until the batch ends.
func (s *sessions) buffer(c *record.Chunk, rows record.Rows) {
	t := s.arrivals
	buffered := s.events()
	t.keys.Pack(c, rows, s.By)
	for n, group := range t.locate() {
		i := int(rows[n])
		at := s.batch.stamp(c, i, s.Time)
		flags := bit(isSet(c, i, s.Rules.Ends), stops)
		flags |= bit(!isSet(c, i, s.Rules.Joins), opens)
		flags |= bit(s.batch.AllowsLate(c, i), allowsLate)
		head := appendEventHead(s.scratch[:0], &at, flags)
		s.scratch = c.AppendFields(head, i, s.Rules.Kept)
		binary.LittleEndian.PutUint32(s.scratch[len(head)-4:], uint32(len(s.scratch)-len(head)))
		buffered.add(int(group), &record.Value{Text: s.scratch}, nil)
	}
}

// A buffered record has some of these flags:
//
//	stamp | flags (1) | the size of the rest (4, little-endian) | its Rules.Kept fields
const (
	stops      = 1 << iota // it meets close.when
	opens                  // it can open a session
	allowsLate             // see Batch.AllowsLate
	spilled                // it is no record, and stands for those that were spilled
)

// appendEventHead appends the start of a buffered record, with a size of 0.
func appendEventHead(dst []byte, at *stamp, flags byte) []byte {
	return append(at.append(dst), flags, 0, 0, 0, 0)
}

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

// isSet reports whether a bool field of a row is true. The field -1 never is.
func isSet(c *record.Chunk, row, field int) bool {
	return field >= 0 && c.Vectors[field].Tags[row] == record.TagBool && c.Vectors[field].Numbers()[row] != 0
}

// event is a buffered record, read back.
type event struct {
	at     stamp
	flags  byte
	fields []byte
	packed []byte // all of it
}

// readEvents appends the records in packed, which they point into. It reports whether more were spilled.
func readEvents(dst []event, packed []byte) (_ []event, more bool, err error) {
	r := newReader(packed)
	for len(r.Rest) > 0 {
		from := r.Rest
		e := event{at: r.stamp()}
		head := r.Take(5)
		if r.Damaged {
			break
		}
		e.flags = head[0]
		e.fields = r.Take(uint64(binary.LittleEndian.Uint32(head[1:])))
		e.packed = from[:len(from)-len(r.Rest)]
		if e.flags&stops != 0 {
			e.at.rank |= endsSession
		}
		if e.flags&spilled != 0 {
			more = true
		} else {
			dst = append(dst, e)
		}
	}
	return dst, more, r.err()
}
