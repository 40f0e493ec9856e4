package aggregate

import (
	"time"

	"example.com/weir/internal/base/codec"
)

// An entry is stored in the fields of encoding.go. Version 1 ends after the sessions.
//
//	version (1) | time arrived | time closed | time touched | time of each kind of timer
//	int n | n readings that were billed
//	int n | n sessions: time window start | time window end | time first | time last |
//	                    bool stopped | int since | bytes values
//	time ended
//	int n | n values that were shown: int field | reading
//	up to the end, drops that were billed: int counter | reading before | reading after
var entryFormat = codec.Format{Name: "a session", Version: 2}

// entry is all that is known of one key.
type entry struct {
	version byte                  // that it was stored in, or 0 for a new key
	arrived time.Time             // the clock of its last record's batch
	closed  time.Time             // the last record of its last session that when or idle closed
	touched time.Time             // the clock when it last closed a session
	timers  [timerKinds]time.Time // the earliest of each kind that is set for it
	billing billing
	open    []session // in order
}

// session is one row in the making: a session, a window, or what a session has in one window.
type session struct {
	window      span
	first, last time.Time // of its records
	stopped     bool      // a record has met close.when
	since       uint64    // the earliest batch behind it
	values      []byte    // as columns save them

	// These are not stored.
	late  bool // its records are, so it closes at once as a further row
	group int  // that has its values in the workspace
}

func (e *entry) append(dst []byte) []byte {
	dst = append(dst, entryFormat.Version)
	dst = appendTime(dst, e.arrived)
	dst = appendTime(dst, e.closed)
	dst = appendTime(dst, e.touched)
	for _, at := range e.timers {
		dst = appendTime(dst, at)
	}
	dst = codec.AppendInt(dst, len(e.billing.billed))
	for i := range e.billing.billed {
		dst = e.billing.billed[i].append(dst)
	}
	dst = codec.AppendInt(dst, len(e.open))
	for i := range e.open {
		dst = e.open[i].append(dst)
	}
	dst = appendTime(dst, e.billing.ended)
	dst = codec.AppendInt(dst, len(e.billing.shown))
	for i := range e.billing.shown {
		shown := &e.billing.shown[i]
		dst = codec.AppendInt(dst, int64(shown.field))
		dst = shown.append(dst)
	}
	for i := range e.billing.drops {
		d := &e.billing.drops[i]
		dst = codec.AppendInt(dst, d.counter)
		dst = d.before.append(dst)
		dst = d.after.append(dst)
	}
	return dst
}

func (s *session) append(dst []byte) []byte {
	dst = s.window.append(dst)
	dst = appendTime(dst, s.first)
	dst = appendTime(dst, s.last)
	dst = codec.AppendBool(dst, s.stopped)
	dst = codec.AppendInt(dst, s.since)
	return codec.AppendBytes(dst, s.values)
}

// read replaces e with a stored entry, which then points into data. With no data, it is that of a new key.
func (e *entry) read(data []byte) error {
	b := &e.billing
	*e = entry{billing: billing{billed: b.billed[:0], drops: b.drops[:0], shown: b.shown[:0]}, open: e.open[:0]}
	if len(data) == 0 {
		return nil
	}
	e.version = data[0]
	data, err := entryFormat.Open(data)
	if err != nil {
		return err
	}
	r := newReader(data)
	e.arrived = r.time()
	e.closed = r.time()
	e.touched = r.time()
	for kind := range e.timers {
		e.timers[kind] = r.time()
	}
	for n := r.Int(); n > 0 && !r.Damaged; n-- {
		e.billing.billed = append(e.billing.billed, r.reading())
	}
	for n := r.Int(); n > 0 && !r.Damaged; n-- {
		e.open = append(e.open, session{
			window:  r.span(),
			first:   r.time(),
			last:    r.time(),
			stopped: r.Bool(),
			since:   uint64(r.Int()),
			values:  r.Bytes(),
		})
	}
	if e.version == 1 {
		return r.err()
	}
	e.billing.ended = r.time()
	for n := r.Int(); n > 0 && !r.Damaged; n-- {
		e.billing.shown = append(e.billing.shown, shownValue{field: uint32(r.Int()), reading: r.reading()})
	}
	for len(r.Rest) > 0 && !r.Damaged {
		b.drops = append(b.drops, drop{counter: int(r.Int()), before: r.reading(), after: r.reading()})
	}
	return r.err()
}

// upgrade works out whether `when` closed the last session, which version 1 does not
// say. Where idle may have, the counters go on: that bills nothing twice.
func (e *entry) upgrade(rules *Rules, horizon time.Time) {
	mayBeIdle := rules.Idle > 0 && horizon.After(e.closed.Add(rules.Idle))
	if e.version == 1 && rules.Ends >= 0 && !mayBeIdle {
		e.billing.ended = e.closed
	}
}

// remembers reports whether the entry matters even with nothing open, to tell a late record or to follow a counter.
func (e *entry) remembers() bool {
	return !e.closed.IsZero() || len(e.billing.billed) > 0 || len(e.billing.shown) > 0
}
