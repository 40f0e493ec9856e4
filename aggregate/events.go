package aggregate

import (
	"encoding/binary"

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
	joined    []byte
	ahead     []int32
	touched   byte // keeps prefetch from being optimised away
}

type link struct{ before, chunk, start, end int32 }

func (e *eventBuffer) grow()                             { e.last = appendZero(e.last) }
func (e *eventBuffer) empty()                            { *e = eventBuffer{} }
func (e *eventBuffer) sizeBytes() int                    { return 4*cap(e.last) + 16*cap(e.links) + e.heldBytes }
func (e *eventBuffer) save(dst []byte, group int) []byte { return appendBytes(dst, e.of(group)) }
func (e *eventBuffer) result(int) (record.Value, error)  { return record.Value{}, nil }

func (e *eventBuffer) add(group int, v *record.Value, _ *stamp) {
	n := len(e.chunks) - 1
	if n < 0 || cap(e.chunks[n])-len(e.chunks[n]) < len(v.Text) {
		size := max(len(v.Text), min(e.heldBytes, chunkBytes))
		e.chunks = append(e.chunks, make([]byte, 0, size))
		e.heldBytes = e.heldBytes + size
		n = n + 1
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
	r := reader{rest: src}
	e.add(group, &record.Value{Text: r.bytes()}, nil)
	return r.rest, r.err
}

// buffer keeps rows until the batch ends.
func (s *sessions) buffer(rows [][]record.Value, origins []record.Origin) {
	t := s.arrivals
	held := s.arrivals.columns[0].(*eventBuffer)
	for _, row := range rows {
		t.keys = record.AppendKey(t.keys, row, s.By)
		t.endKey()
	}
	for i, group := range t.locate() {
		row := rows[i]
		at := s.batch.stamp(row, s.Time, origins[i])
		flags := bit(isSet(row, s.Rules.Ends), stops) | bit(!isSet(row, s.Rules.Joins), opens) | bit(s.batch.AllowsLate(row), allowsLate)
		head := append(at.append(s.scratch[:0]), flags, 0, 0, 0, 0)
		s.scratch = record.AppendFields(head, row, s.Rules.Kept)
		binary.LittleEndian.PutUint32(s.scratch[len(head)-4:], uint32(len(s.scratch)-len(head)))
		held.add(group, &record.Value{Text: s.scratch}, nil)
	}
}

// A gathered record is its stamp, a byte of these flags, four bytes of size, and its kept fields.
const (
	stops = 1 << iota
	opens
	allowsLate
	spilled // it is no record, and stands for those that were spilled
)

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func isSet(row []record.Value, field int) bool { return field >= 0 && row[field].N != 0 }

// event is a gathered record, read back.
type event struct {
	at     stamp
	flags  byte
	fields []byte
	packed []byte // all of it
}

// readEvents appends the records in packed, which they point into. It also reports whether there are spilled ones.
func readEvents(dst []event, packed []byte) (_ []event, more bool, err error) {
	r := reader{rest: packed}
	for len(r.rest) > 0 {
		from := r.rest
		e := event{at: r.stamp()}
		head := r.take(5)
		if r.err != nil {
			break
		}
		e.flags = head[0]
		e.fields = r.take(int64(binary.LittleEndian.Uint32(head[1:])))
		e.packed = from[:len(from)-len(r.rest)]
		if e.flags&stops != 0 {
			e.at.rank |= endsSession
		}
		if e.flags&spilled != 0 {
			more = true
		} else {
			dst = append(dst, e)
		}
	}
	return dst, more, r.err
}
