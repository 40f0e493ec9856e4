package aggregate

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
)

const noArrivals = -1

// workspace is the memory that one key after another is settled in.
type workspace struct {
	spec         Spec
	entry        entry
	columns      columns // for the values, and then those of the repeaters
	groups       int
	counters     []*counter
	implied      []impliedCounter
	typedCounter bool              // see hasTypedCounter
	retyped      map[uint32]uint32 // see typedFields
	input        []record.Value
	output       []record.Value

	packed    []byte
	committed []byte // room for the values that a commit will keep
}

func newWorkspace(spec Spec) workspace {
	w := workspace{
		spec:    spec,
		columns: newColumns(spec.Values),
		input:   make([]record.Value, slices.Max(append([]int{0}, spec.Rules.Kept...))+1),
	}
	for _, c := range w.columns {
		if c, ok := c.(*counter); ok {
			c.timed = spec.Time >= 0
			w.counters = append(w.counters, c)
		}
	}
	w.addImpliedCounters()
	w.typedCounter, w.retyped = spec.hasTypedCounter(), typedFields(spec)
	width := len(spec.By) + len(spec.Values)
	if spec.Rules.Window != nil {
		width += 2
	}
	w.output = make([]record.Value, width)
	return w
}

func (w *workspace) newGroup() int {
	w.columns.grow()
	w.groups++
	return w.groups - 1
}

func (w *workspace) dropGroups() {
	for _, c := range w.columns {
		c.empty()
	}
	w.groups = 0
}

// restore takes a stored session's values into a group.
func (w *workspace) restore(group int, values []byte) error {
	own := len(w.spec.Values)
	rest, err := w.columns[:own].merge(group, values)
	for i := own; err == nil && len(rest) > 0 && i < len(w.columns); i++ { // a session stored in version 1 has no more
		rest, err = w.columns[i].merge(group, rest)
	}
	return err
}

// load reads an entry, and gives each of its sessions a group.
func (w *workspace) load(stored []byte, horizon time.Time) error {
	w.dropGroups()
	e := &w.entry
	err := e.read(stored)
	e.upgrade(w.spec.Rules, horizon)
	e.billing.retype(w.retyped)
	e.billing.attach(w.counters)
	for i := 0; err == nil && i < len(e.open); i++ {
		e.open[i].group = w.newGroup()
		err = w.restore(e.open[i].group, e.open[i].values)
	}
	return err
}

// row returns a session's row, which is valid until the next. It bills the counters.
func (w *workspace) row(key []byte, s *session, reason string) (row []record.Value, flaw, err error) {
	spec, billing := &w.spec, &w.entry.billing
	by := len(spec.By)
	if spec.Rules.Window != nil {
		w.output[by], w.output[by+1] = record.TimeValue(s.window.start), record.TimeValue(s.window.end)
	}
	for _, c := range w.columns {
		if c, ok := c.(*closeReason); ok {
			c.reason = reason
		}
	}
	values := w.output[len(w.output)-len(spec.Values):]
	flaw = w.columns[:len(values)].results(spec.Values, s.group, values)
	flaw = cmp.Or(w.withholdRepeats(s, values), flaw)
	w.noteRow(billing, s)
	return w.output, flaw, unpackKey(key[entryKeyStart:], w.output[:by])
}

// updateKeys settles some ascending keys, each with its group of arrivals if there are any.
func (s *sessions) updateKeys(w table.Writer, keys [][]byte, groups []int) error {
	next := 0
	settle := func(stored []byte) error {
		arrivals := noArrivals
		next++
		if groups != nil {
			arrivals = groups[next-1]
		}
		return s.updateKey(w, keys[next-1], stored, arrivals)
	}
	err := s.state.Pick(keys, func(key, stored []byte) error {
		for !bytes.Equal(keys[next], key) {
			if err := settle(nil); err != nil {
				return err
			}
		}
		return settle(stored)
	})
	for err == nil && next < len(keys) {
		err = settle(nil)
	}
	return err
}

// updateKey brings one key to the end of the batch: it takes in the table's group of
// arrivals, closes what is due, and writes back the rest. It keeps the key.
func (s *sessions) updateKey(w table.Writer, key, stored []byte, arrivals int) error {
	if err := s.load(stored, s.before.Horizon); err != nil {
		return err
	}
	s.tallyOpen(-1)
	var err error
	switch {
	case arrivals == noArrivals:
	case s.folds:
		err = s.fold(key, arrivals)
	default:
		err = s.mergeSessions(w, key, arrivals)
	}
	if err == nil {
		err = s.closeDue(key)
	}
	if err != nil {
		return err
	}
	s.tallyOpen(1)
	s.save(w, key, stored)
	return nil
}

// tallyOpen enters the entry's open sessions in the outcome, or takes them out.
func (s *sessions) tallyOpen(sign int64) {
	o := s.batch.Outcome
	o.Opened += sign * int64(len(s.entry.open))
	if o.Amounts == nil {
		o.Amounts = make([]tally.Amount, len(s.Rules.Totals))
	}
	for i, value := range s.Rules.Totals {
		for _, open := range s.entry.open {
			if total := s.columns[value].(*exactSum).total(open.group); sign > 0 {
				o.Amounts[i].Take(&total)
			} else {
				o.Amounts[i].GiveBack(&total)
			}
		}
	}
}

// fold adds a group of the table to the one session that its key can have.
func (s *sessions) fold(key []byte, arrivals int) error {
	e := &s.entry
	if len(e.open) == 0 {
		r := reader{rest: key[entryKeyStart:]}
		for range s.By {
			r.value()
		}
		window := span{r.time(), r.time()}
		late := s.Rules.Window != nil && !s.before.Horizon.Before(window.end)
		e.open = append(e.open, session{window: window, since: s.end.Since, late: late, group: s.newGroup()})
	}
	e.arrived = s.batch.Clock
	e.open[0].since = min(e.open[0].since, s.end.Since)
	s.packed = s.arrivals.columns.save(s.packed[:0], arrivals)
	_, err := s.columns.merge(e.open[0].group, s.packed)
	return err
}

// isDue reports whether a session closes in this batch by its own records.
func (s *sessions) isDue(open *session) bool {
	// With no grace an end is final at once, even one dated ahead of the clock.
	if open.late || (open.stopped && s.Rules.Grace == 0) {
		return true
	}
	at, reason := s.Rules.due(open)
	return reason != "" && !at.After(s.now[recordTimer])
}

// closeDue emits sessions in order. One that is due takes all earlier ones with
// it, so that counters are billed in order and nothing open is behind entry.closed.
func (s *sessions) closeDue(key []byte) error {
	e, rules := &s.entry, s.Rules
	due := 0
	for i := range e.open {
		if s.isDue(&e.open[i]) {
			due = i + 1
		}
	}
	var rest string
	switch {
	case !rules.StaysOpen():
		rest = closedByBatch
	case rules.Timeout > 0 && !e.arrived.After(s.now[timeoutTimer]):
		rest = closedByTimeout
	case s.end.Flush:
		rest = closedByFlush
	}
	return s.closeFirst(key, due, rest)
}

// closeFirst emits the sessions that are due, and then the rest if there is a reason for those.
func (s *sessions) closeFirst(key []byte, due int, rest string) error {
	e, rules := &s.entry, s.Rules
	closed := 0
	for ; closed < due || (rest != "" && closed < len(e.open)); closed++ {
		session, reason := &e.open[closed], rest
		if session.late {
			reason = closedLate
		} else if closed < due {
			_, reason = rules.due(session)
		}
		if (reason == closedByWhen || reason == closedByIdle) && s.Time >= 0 {
			e.closed = session.last
		}
		e.touched, s.batch.Outcome.Since = s.batch.Clock, min(cmp.Or(s.batch.Outcome.Since, session.since), session.since)
		row, flaw, err := s.row(key, session, reason)
		if err == nil {
			err = s.batch.Emit(row, flaw)
		}
		if err != nil {
			return err
		}
	}
	e.open = slices.Delete(e.open, 0, closed)
	return nil
}

func (s *sessions) save(w table.Writer, key, stored []byte) {
	e := &s.entry
	running := e.billing.running(s.Rules)
	if len(e.open) == 0 && !running && (!e.remembers() || !e.touched.After(s.now[forgetTimer])) {
		if len(stored) > 0 {
			w.Delete(key)
		}
		return
	}
	var wanted [timerKinds]time.Time
	s.packed = s.packed[:0]
	for i := range e.open {
		start := len(s.packed)
		s.packed = s.columns.save(s.packed, e.open[i].group)
		e.open[i].values = s.packed[start:]
		if at, reason := s.Rules.due(&e.open[i]); reason != "" && (wanted[recordTimer].IsZero() || at.Before(wanted[recordTimer])) {
			wanted[recordTimer] = at
		}
	}
	switch {
	case len(e.open) == 0 && running:
		e.arrived = time.Time{}
	case len(e.open) == 0:
		wanted[forgetTimer], e.arrived = e.touched, time.Time{}
	case s.Rules.Timeout > 0:
		wanted[timeoutTimer] = e.arrived
	}
	for kind, at := range wanted {
		set := &e.timers[kind]
		if !set.After(s.now[kind]) || (s.end.Flush && kind != forgetTimer) {
			*set = time.Time{} // it rings in this batch
		}
		if !at.IsZero() && (set.IsZero() || at.Before(*set)) {
			*set = at
			s.timers.add(kind, at, key[entryKeyStart:])
		}
	}
	s.scratch = e.append(s.scratch[:0])
	if !bytes.Equal(s.scratch, stored) {
		if cap(s.committed) < len(s.scratch) {
			s.committed = make([]byte, 0, max(len(s.scratch), 16<<10))
		}
		s.committed = append(s.committed, s.scratch...)
		w.Put(key, slices.Clip(s.committed))
		s.committed = s.committed[len(s.committed):]
	}
}
