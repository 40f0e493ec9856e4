package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/record"
)

var errUnmatched = errors.New("unmatched: no session is open for this record, and its kind cannot open one")

// events is a column that keeps each group's records as they are.
type events struct {
	packed    [][]byte
	heldBytes int
}

func (e *events) grow()                             { e.packed = append(e.packed, nil) }
func (e *events) empty()                            { *e = events{} }
func (e *events) sizeBytes() int                    { return 24*cap(e.packed) + e.heldBytes }
func (e *events) save(dst []byte, group int) []byte { return appendBytes(dst, e.packed[group]) }
func (e *events) result(int) (record.Value, error)  { return record.Value{}, nil }

func (e *events) add(group int, v *record.Value, _ *stamp) {
	e.heldBytes -= cap(e.packed[group])
	e.packed[group] = append(e.packed[group], v.Text...)
	e.heldBytes += cap(e.packed[group])
}

func (e *events) merge(group int, src []byte) ([]byte, error) {
	r := reader{rest: src}
	e.add(group, &record.Value{Text: r.bytes()}, nil)
	return r.rest, r.err
}

// gather keeps rows until the batch ends.
func (s *sessions) gather(rows [][]record.Value, origins []record.Origin) {
	t := s.table
	for _, row := range rows {
		t.keys = record.AppendKey(t.keys, row, s.By)
		t.endKey()
	}
	for i, group := range t.locate() {
		row := rows[i]
		at := s.batch.stamp(row, s.Time, origins[i])
		s.packed = s.packed[:0]
		for _, field := range s.Rules.Kept {
			s.packed = row[field].Pack(s.packed)
		}
		s.event = appendBool(appendBool(at.append(s.event[:0]), isSet(row, s.Rules.Ends)), !isSet(row, s.Rules.Joins))
		s.event = appendBytes(appendBool(s.event, s.Rules.EmitLate || s.batch.Excused(row)), s.packed)
		t.columns[0].add(group, &record.Value{Text: s.event}, nil)
	}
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
func (s *sessions) weave(e *entry, packed []byte) error {
	s.parts = s.parts[:0]
	for _, open := range e.open {
		s.parts = append(s.parts, part{session: open, opens: true, stored: true})
	}
	if err := s.readEvents(e, packed); err != nil {
		return err
	}
	slices.SortFunc(s.parts, func(a, b part) int {
		if a.late != b.late {
			return map[bool]int{true: -1, false: 1}[a.late]
		}
		return a.first.Compare(b.first)
	})
	e.open = e.open[:0]
	for parts := s.parts; len(parts) > 0; {
		whole, opens, n := parts[0].session, parts[0].opens, 1
		for ; n < len(parts) && parts[n].late == whole.late && s.Rules.continues(&whole, &parts[n].session); n++ {
			next := &parts[n]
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
		p := part{at: r.stamp()}
		p.stopped, p.opens = r.bool(), r.bool()
		excused, t := r.bool(), p.at.time
		p.fields, p.first, p.last, p.window, p.since = r.bytes(), t, t, s.windowOf(t), s.end.Since
		reason := s.lateForWindow(t, p.window)
		if reason == nil && !e.closed.IsZero() && !t.After(e.closed) {
			reason = fmt.Errorf("late: dated %s, and its session ended at %s and has closed; replay it as a further row, or see close.grace",
				record.TimeValue(t), record.TimeValue(e.closed))
		}
		if p.late = reason != nil; !p.late || excused {
			s.parts = append(s.parts, p)
		} else if err := s.reject(&p, reason); err != nil {
			return err
		}
	}
	return r.err
}

// join gives a session a group, and takes its parts into that.
func (s *sessions) join(e *entry, whole session, parts []part, opened bool) (err error) {
	if !opened {
		for i := 0; err == nil && i < len(parts); i++ {
			err = s.reject(&parts[i], errUnmatched)
		}
		return err
	}
	whole.group = s.newGroup()
	e.open = append(e.open, whole)
	for i := 0; err == nil && i < len(parts); i++ {
		p := &parts[i]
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
	for i := 0; err == nil && i < len(s.Rules.Kept); i++ {
		fields, err = s.input[s.Rules.Kept[i]].Unpack(fields)
	}
	return err
}

func (s *sessions) reject(p *part, reason error) error {
	if err := s.unpack(p.fields); err != nil {
		return err
	}
	return s.batch.Reject(p.at.origin, s.input, reason, p.late)
}
