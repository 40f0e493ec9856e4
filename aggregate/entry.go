package aggregate

import (
	"time"

	"example.com/weir/internal/base/codec"
)

// An entry is stored under 's', the aggregate's space, its key's hash and its key.
const (
	entryPrefixBytes = 1 + 4
	entryKeyStart    = entryPrefixBytes + 4
)

// Version 1 ends after the open sessions.
var entryFormat = codec.Format{Name: "a session", Version: 2}

// entry is all that is known of one key.
type entry struct {
	version byte      // that it was stored in
	arrived time.Time // the clock of its last record's batch
	closed  time.Time // the last record of its last session that when or idle closed
	touched time.Time // the clock when it last closed a session
	timers  [timerKinds]time.Time
	billing billing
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
	for _, at := range e.timers {
		dst = appendTime(dst, at)
	}
	dst = appendInt(dst, len(e.billing.billed))
	for i := range e.billing.billed {
		dst = e.billing.billed[i].append(dst)
	}
	dst = appendInt(dst, len(e.open))
	for i := range e.open {
		s := &e.open[i]
		dst = appendTime(appendTime(appendTime(appendTime(dst, s.window.start), s.window.end), s.first), s.last)
		dst = appendBytes(appendInt(appendBool(dst, s.stopped), s.since), s.values)
	}
	dst = appendInt(appendTime(dst, e.billing.ended), len(e.billing.shown))
	for i := range e.billing.shown {
		shown := &e.billing.shown[i]
		dst = shown.append(appendInt(dst, int64(shown.field)))
	}
	return dst
}

// read points into data. With none, the entry is a new one.
func (e *entry) read(data []byte) error {
	*e = entry{billing: billing{billed: e.billing.billed[:0], shown: e.billing.shown[:0]}, open: e.open[:0]}
	if len(data) == 0 {
		return nil
	}
	e.version = data[0]
	data, err := entryFormat.Open(data)
	if err != nil {
		return err
	}
	r := reader{rest: data}
	e.arrived, e.closed, e.touched = r.time(), r.time(), r.time()
	for kind := range e.timers {
		e.timers[kind] = r.time()
	}
	for n := r.int(); n > 0 && r.err == nil; n-- {
		e.billing.billed = append(e.billing.billed, r.reading())
	}
	for n := r.int(); n > 0 && r.err == nil; n-- {
		e.open = append(e.open, session{
			window:  span{r.time(), r.time()},
			first:   r.time(),
			last:    r.time(),
			stopped: r.bool(),
			since:   uint64(r.int()),
			values:  r.bytes(),
		})
	}
	if e.version == 1 {
		return r.err
	}
	e.billing.ended = r.time()
	for n := r.int(); n > 0 && r.err == nil; n-- {
		e.billing.shown = append(e.billing.shown, shownValue{uint32(r.int()), r.reading()})
	}
	return r.err
}

// upgrade works out whether `when` closed the last session, which version 1 does not
// say. Where idle may have, the counters go on: that bills nothing twice.
func (e *entry) upgrade(rules *Rules, horizon time.Time) {
	mayBeIdle := rules.Idle > 0 && horizon.After(e.closed.Add(rules.Idle))
	if e.version == 1 && rules.Ends >= 0 && !mayBeIdle {
		e.billing.ended = e.closed
	}
}

// remembers reports whether the entry matters even with nothing open.
func (e *entry) remembers() bool {
	return !e.closed.IsZero() || len(e.billing.billed) > 0 || len(e.billing.shown) > 0
}
