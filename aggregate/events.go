package aggregate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
)

var errUnmatched = errors.New("unmatched: no session is open for this record, and its kind cannot open one")

const chunkBytes = 64 << 10

// events is a column that keeps each group's records as they are. They lie in chunks,
// as they came, and each links to its group's one before.
type events struct {
	chunks    [][]byte
	heldBytes int
	links     []link
	last      []int32 // by group: an index in links, plus 1
	joined    []byte
	ahead     []int32
	touched   byte // keeps prefetch from being optimised away
}

type link struct{ before, chunk, start, end int32 }

func (e *events) grow()                             { e.last = grown(e.last) }
func (e *events) empty()                            { *e = events{} }
func (e *events) sizeBytes() int                    { return 4*cap(e.last) + 16*cap(e.links) + e.heldBytes }
func (e *events) save(dst []byte, group int) []byte { return appendBytes(dst, e.of(group)) }
func (e *events) result(int) (record.Value, error)  { return record.Value{}, nil }

func (e *events) add(group int, v *record.Value, _ *stamp) {
	n := len(e.chunks) - 1
	if n < 0 || cap(e.chunks[n])-len(e.chunks[n]) < len(v.Text) {
		size := max(len(v.Text), min(e.heldBytes, chunkBytes))
		e.chunks, e.heldBytes, n = append(e.chunks, make([]byte, 0, size)), e.heldBytes+size, n+1
	}
	start := len(e.chunks[n])
	e.chunks[n] = append(e.chunks[n], v.Text...)
	e.links = append(withRoom(e.links, 1), link{e.last[group], int32(n), int32(start), int32(len(e.chunks[n]))})
	e.last[group] = int32(len(e.links))
}

// prefetch brings in the records of some groups. No load waits for another of its pass.
func (e *events) prefetch(groups []int) {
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
func (e *events) of(group int) []byte {
	e.joined = e.joined[:0]
	for at := e.last[group]; at > 0; at = e.links[at-1].before {
		l := e.links[at-1]
		e.joined = append(e.joined, e.chunks[l.chunk][l.start:l.end]...)
	}
	return e.joined
}

func (e *events) merge(group int, src []byte) ([]byte, error) {
	r := reader{rest: src}
	e.add(group, &record.Value{Text: r.bytes()}, nil)
	return r.rest, r.err
}

// gather keeps rows until the batch ends.
func (s *sessions) gather(rows [][]record.Value, origins []record.Origin) {
	t, held := s.table, s.table.columns[0].(*events)
	for _, row := range rows {
		t.keys = record.AppendKey(t.keys, row, s.By)
		t.endKey()
	}
	for i, group := range t.locate() {
		row := rows[i]
		at := s.batch.stamp(row, s.Time, origins[i])
		flags := bit(isSet(row, s.Rules.Ends), stops) | bit(!isSet(row, s.Rules.Joins), opens) | bit(s.Rules.EmitLate || s.batch.Excused(row), excused)
		event := append(at.append(s.event[:0]), flags, 0, 0, 0, 0)
		s.event = record.AppendFields(event, row, s.Rules.Kept)
		binary.LittleEndian.PutUint32(s.event[len(event)-4:], uint32(len(s.event)-len(event)))
		held.add(group, &record.Value{Text: s.event}, nil)
	}
}

// A gathered record is its stamp, a byte of these flags, four bytes of size, and its kept fields.
const (
	stops = 1 << iota
	opens
	excused
)

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func isSet(row []record.Value, field int) bool { return field >= 0 && row[field].N != 0 }

// part is a stored session, or one record as the shortest of sessions.
type part struct {
	session
	opens  bool
	at     stamp
	fields []byte // of a record
	stored bool
}

// weave joins a key's records and its open sessions into sessions, in order of time.
func (s *sessions) weave(e *entry, arrivals int) error {
	s.parts = s.parts[:0]
	for _, open := range e.open {
		s.parts = append(s.parts, part{session: open, opens: true, stored: true})
	}
	if err := s.readEvents(e, s.table.columns[0].(*events).of(arrivals)); err != nil {
		return err
	}
	s.order = s.order[:0]
	for i := range s.parts {
		s.order = append(s.order, &s.parts[i])
	}
	slices.SortFunc(s.order, func(a, b *part) int {
		if a.late != b.late {
			return map[bool]int{true: -1, false: 1}[a.late]
		}
		return a.first.Compare(b.first)
	})
	e.open = e.open[:0]
	for parts := s.order; len(parts) > 0; {
		whole, opens, n := parts[0].session, parts[0].opens, 1
		for ; n < len(parts) && parts[n].late == whole.late && s.Rules.continues(&whole, &parts[n].session); n++ {
			next := parts[n]
			if next.last.After(whole.last) {
				whole.last = next.last
			}
			whole.stopped, whole.since, opens = whole.stopped || next.stopped, min(whole.since, next.since), opens || next.opens
		}
		if err := s.join(e, whole, parts[:n], opens || whole.late); err != nil {
			return err
		}
		parts = parts[n:]
	}
	return nil
}

// readEvents adds a part for each record, but for those that it rejects as late.
func (s *sessions) readEvents(e *entry, packed []byte) error {
	r := reader{rest: packed}
	for len(r.rest) > 0 {
		s.parts = append(s.parts, part{})
		p := &s.parts[len(s.parts)-1]
		p.at = r.stamp()
		head := r.take(5)
		if r.err != nil {
			break
		}
		flags, t := head[0], p.at.time
		p.stopped, p.opens, p.fields = flags&stops != 0, flags&opens != 0, r.take(int64(binary.LittleEndian.Uint32(head[1:])))
		p.first, p.last, p.window, p.since = t, t, s.windowOf(t), s.end.Since
		reason := s.lateForWindow(t, p.window)
		if reason == nil && !e.closed.IsZero() && !t.After(e.closed) {
			reason = fmt.Errorf("late: dated %s, and its session ended at %s and has closed; replay it as a further row, or see close.grace",
				record.TimeValue(t), record.TimeValue(e.closed))
		}
		if p.late = reason != nil; p.late && flags&excused == 0 {
			if err := s.reject(p, reason); err != nil {
				return err
			}
			s.parts = s.parts[:len(s.parts)-1]
		}
	}
	return r.err
}

// join gives a session a group, and takes its parts into that.
func (s *sessions) join(e *entry, whole session, parts []*part, opened bool) (err error) {
	if !opened {
		for i := 0; err == nil && i < len(parts); i++ {
			err = s.reject(parts[i], errUnmatched)
		}
		return err
	}
	whole.group = s.newGroup()
	e.open = append(e.open, whole)
	for i := 0; err == nil && i < len(parts); i++ {
		p := parts[i]
		if p.stored {
			_, err = s.columns.merge(whole.group, p.values)
			continue
		}
		e.arrived, err = s.batch.Clock, s.unpack(p.fields)
		for j, c := range s.columns {
			if field := s.Values[j].Field; field < 0 {
				c.add(whole.group, nil, &p.at)
			} else if v := &s.input[field]; v.Type != record.Null {
				c.add(whole.group, v, &p.at)
			}
		}
	}
	return err
}

func (s *sessions) unpack(fields []byte) (err error) {
	_, err = record.UnpackFields(fields, s.input, s.Rules.Kept)
	return err
}

func (s *sessions) reject(p *part, reason error) error {
	if err := s.unpack(p.fields); err != nil {
		return err
	}
	return s.batch.Reject(p.at.origin, s.input, reason, p.late)
}
