package sessions

import (
	"cmp"
	"slices"
	"time"
)

// The rules of "Counters" in docs/reference/aggregates.md. A record is judged by billing
// the key's sessions as they would be with it, from the start and in full.

// meter is what a key's rows have made of its counter.
type meter struct {
	read    bool // there is a reading
	value   int64
	at      time.Time
	final   bool      // the reading is that of a Stop
	stopped time.Time // the latest Stop
	falls   []fall    // the latest 4
}

// fall is where a billed reading was lower than the one before.
type fall struct {
	from, to     int64
	fromAt, toAt time.Time
}

func (m *meter) noteFall(to int64, at time.Time) {
	if m.read && to < m.value {
		m.falls = slices.Concat(m.falls[max(0, len(m.falls)-3):], []fall{{m.value, to, m.at, at}})
	}
}

// covers reports whether what was billed accounts for an older reading.
func (m *meter) covers(r rules, e numbered) bool {
	i := slices.IndexFunc(m.falls, func(f fall) bool { return !e.time.After(f.toAt) })
	if i < 0 {
		return e.counter <= m.value
	}
	f := m.falls[i]
	if !e.time.After(f.fromAt) {
		return e.counter <= f.from
	}
	wrapped := r.wraps && 2*f.from >= wrapAt
	return e.counter <= f.to || e.counter == f.from || (wrapped && e.counter > f.from)
}

func greatestFirst(s session) session {
	return slices.SortedFunc(slices.Values(s), func(a, b numbered) int {
		return cmp.Or(a.time.Compare(b.time), cmp.Compare(b.counter, a.counter), a.ends-b.ends)
	})
}

func readingsOf(s session) session {
	return slices.DeleteFunc(greatestFirst(s), func(e numbered) bool { return e.counter < 0 })
}

// hasCounter reports whether the aggregate takes the field for one.
func (r rules) hasCounter() bool { return r.delta || (!r.gauge && (r.when || r.idle > 0)) }

// restartsBy reports whether a Stop lies between the reading and a time.
func (m *meter) restartsBy(t time.Time) bool { return !m.at.After(m.stopped) && t.After(m.stopped) }

// runs reports whether the reading must never be forgotten.
func (m *meter) runs(r rules) bool { return m.read && (r.delta || r.when) && m.at.After(m.stopped) }

// bill returns a row's value of counterFunction, or -1 for none, and whether that can be trusted.
func (m *meter) bill(r rules, s session) (value int64, sound bool) {
	if r.delta {
		value, sound = m.grow(r, readingsOf(s))
	} else {
		value, sound = m.show(r, s)
	}
	if r.when && s.has("Stop") && s.last().After(m.stopped) {
		if r.delta && m.read && m.restartsBy(s.last()) { // the session had no reading, so its counter stands at 0
			at := m.stopped.Add(time.Nanosecond)
			m.noteFall(0, at)
			*m = meter{read: true, at: at, falls: m.falls}
		}
		m.stopped = s.last()
	}
	return value, sound
}

func (m *meter) grow(r rules, readings session) (total int64, sound bool) {
	if len(readings) == 0 {
		return -1, true
	}
	sound = true
	for _, e := range readings {
		stop := e.ends == 1
		tie := e.time.Equal(m.at)
		switch {
		case !m.read || m.restartsBy(e.time):
			total += e.counter
		case e.time.Before(m.at):
			sound = sound && m.covers(r, e)
			continue
		case tie && m.final && !stop:
			continue
		case e.counter >= m.value:
			total += e.counter - m.value
		case tie && (m.final || !stop):
			continue
		case 2*e.counter >= m.value:
			sound = false
			continue
		case r.wraps && 2*m.value >= wrapAt:
			total += wrapAt - m.value + e.counter
		default:
			total += e.counter
		}
		m.noteFall(e.counter, e.time)
		m.read = true
		m.value = e.counter
		m.at = e.time
		m.final = stop
	}
	return total, sound
}

// goesOn reports whether a row is a further one of the session that gave the reading.
func (m *meter) goesOn(r rules, s session) bool {
	if r.when {
		return m.read && !m.restartsBy(s[0].time)
	}
	return m.read && s[0].time.Sub(m.at) <= r.idle
}

// show is last or max.
func (m *meter) show(r rules, s session) (value int64, sound bool) {
	readings := slices.DeleteFunc(slices.Clone(s), func(e numbered) bool { return e.counter < 0 })
	if len(readings) == 0 {
		if !r.when && m.goesOn(r, s) && s.last().After(m.at) {
			m.at = s.last()
		}
		return -1, true
	}
	if r.hasCounter() {
		slices.SortStableFunc(readings, func(a, b numbered) int {
			return cmp.Or(a.time.Compare(b.time), a.ends-b.ends, cmp.Compare(a.counter, b.counter))
		})
	}
	first, last := readings[0], readings[len(readings)-1]
	value, at := last.counter, s.last()
	if r.counterFunction() == "max" {
		value = slices.MaxFunc(readings, func(a, b numbered) int { return cmp.Compare(a.counter, b.counter) }).counter
	} else if r.when {
		at = last.time
	}
	beginsAgain := first.time.After(m.at) && 2*first.counter < m.value
	sound = !r.hasCounter() || !m.goesOn(r, s) || m.value == 0 || beginsAgain
	if !at.Before(m.at) {
		m.read, m.value, m.at = true, value, at
	}
	return value, sound
}

// objection returns why a record cannot be added to the parts of a key's sessions, or "".
func (a *aggregator) objection(h *history, known bool, parts []session, e numbered) string {
	if !a.hasCounter() {
		return ""
	}
	// The sessions that have begun by its time are billed, but for one that it joins.
	begun := a.join(h, slices.DeleteFunc(slices.Clone(parts), func(s session) bool { return s[0].time.After(e.time) }))
	var joins session
	if n := len(begun) - 1; n >= 0 && !a.apart(h, begun[n], session{e}) {
		joins, begun = begun[n], begun[:n]
	}
	m := h.meter
	for _, s := range begun {
		if !a.isUnmatched(h, s) {
			m.bill(a.rules, s)
		}
	}
	with := merged(joins, session{e})
	soonAfterStop := m.read && m.restartsBy(e.time) && e.time.Sub(m.stopped) <= time.Hour
	switch {
	case e.time.Sub(a.recordTime) > 24*time.Hour:
		return "an outlier"
	case e.ends == 1 && joins != nil && e.time.Before(joins.last()):
		return "an early end"
	case a.when && !known && !e.time.After(a.memory.forgotten):
		return "too old"
	case e.counter < 0:
		return ""
	case a.when && joins == nil && soonAfterStop && e.counter == m.value && m.value > 0:
		return "resent"
	case !a.delta:
		if earlier := readingsOf(joins); len(earlier) > 0 && !earlier[0].time.After(e.time) {
			return ""
		}
		if _, sound := m.show(a.rules, with); !sound || !e.time.After(h.ended) {
			return "going on"
		}
		return ""
	case e.ends == 1 && m.read && e.time.Before(m.at):
		return "an early end"
	}
	later := slices.DeleteFunc(slices.Clone(parts), func(s session) bool { return !s[0].time.After(e.time) })
	for _, s := range append([]session{with}, a.join(h, later)...) {
		if _, sound := m.bill(a.rules, s); !sound {
			return "a dip"
		}
	}
	return ""
}

// memory follows how far back closed sessions are remembered.
type memory struct {
	clocks, recordTimes []time.Time // of each period: the clock at its start, and record time at its end
	forgotten           time.Time
}

// pass notes a batch. A period is a thirtieth of remember.
func (m *memory) pass(clock, recordTime time.Time, remember time.Duration) {
	if n := len(m.clocks); n == 0 || clock.Sub(m.clocks[n-1]) >= remember/30 {
		m.clocks = append(m.clocks, clock)
		m.recordTimes = append(m.recordTimes, recordTime)
	}
	m.recordTimes[len(m.clocks)-1] = recordTime
	for i, began := range m.clocks {
		if clock.Sub(began) >= remember {
			m.forgotten = m.recordTimes[i]
		}
	}
}
