package aggregate

import (
	"encoding/binary"
	"time"

	"example.com/weir/internal/stored"
)

// An entry is stored under 's', the aggregate's space, its key's hash and its key.
const (
	entryPrefix      = 's'
	entryPrefixBytes = 1 + 4
	entryKeyStart    = entryPrefixBytes + 4
)

var entryFormat = stored.Format{Name: "a session", Version: 1}

func (r *Rules) prefix(dst []byte, kind byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, kind), r.Space)
}

func (r *Rules) entryKey(key []byte) []byte {
	return r.appendEntryKey(make([]byte, 0, entryKeyStart+len(key)), key)
}

func (r *Rules) appendEntryKey(dst, key []byte) []byte {
	return append(binary.BigEndian.AppendUint32(r.prefix(dst, entryPrefix), hashKey(key)), key...)
}

// entry is all that is known of one key.
type entry struct {
	arrived time.Time // the clock of its last record's batch
	closed  time.Time // the last record of its last session that when or idle closed
	touched time.Time // the clock when it last closed a session
	alarms  [alarmKinds]time.Time
	billed  []reading // for each delta
	open    []session // in order
}

// session is one row in the making: a session, a window, or a session's part in a window.
type session struct {
	window      span
	first, last time.Time
	stopped     bool
	since       uint64 // the earliest batch behind it
	values      []byte // as columns save them

	// These are not stored.
	late  bool
	group int
}

func (e *entry) append(dst []byte) []byte {
	dst = appendTime(appendTime(appendTime(append(dst, entryFormat.Version), e.arrived), e.closed), e.touched)
	for _, at := range e.alarms {
		dst = appendTime(dst, at)
	}
	dst = appendInt(dst, len(e.billed))
	for i := range e.billed {
		dst = e.billed[i].append(dst)
	}
	dst = appendInt(dst, len(e.open))
	for i := range e.open {
		s := &e.open[i]
		dst = appendTime(appendTime(appendTime(appendTime(dst, s.window.start), s.window.end), s.first), s.last)
		dst = appendBytes(appendInt(appendBool(dst, s.stopped), s.since), s.values)
	}
	return dst
}

// read points into data. With none, the entry is a new one.
func (e *entry) read(data []byte) error {
	if *e = (entry{billed: e.billed[:0], open: e.open[:0]}); len(data) == 0 {
		return nil
	}
	data, err := entryFormat.Open(data)
	if err != nil {
		return err
	}
	r := reader{rest: data}
	e.arrived, e.closed, e.touched = r.time(), r.time(), r.time()
	for kind := range e.alarms {
		e.alarms[kind] = r.time()
	}
	for n := r.int(); n > 0 && r.err == nil; n-- {
		e.billed = append(e.billed, r.reading())
	}
	for n := r.int(); n > 0 && r.err == nil; n-- {
		e.open = append(e.open, session{
			window: span{r.time(), r.time()}, first: r.time(), last: r.time(), stopped: r.bool(), since: uint64(r.int()), values: r.bytes(),
		})
	}
	return r.err
}

// remembers reports whether the entry matters even with nothing open.
func (e *entry) remembers() bool { return !e.closed.IsZero() || len(e.billed) > 0 }
