package aggregate

import (
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/record"
)

// workspace holds one key at a time: its entry, and its sessions' values as groups of
// some columns. The next key reuses the memory.
type workspace struct {
	spec    Spec
	entry   entry
	columns columns // for the values, and then the first reading of each implied counter
	groups  int     // how many the columns have

	counters     []*counter // the columns of delta
	levels       []*level   // and of time_weighted
	implied      []impliedCounter
	typedCounter bool              // see Spec.hasTypedCounter
	retyped      map[uint32]uint32 // see typedFields

	input  []record.Value // a buffered record, unpacked
	output []record.Value // a session's row

	packed    []byte // scratch for saved values
	committed []byte // free room for the entries that a commit will keep
}

func newWorkspace(spec Spec) workspace {
	lastKept := slices.Max(append([]int{0}, spec.Rules.Kept...))
	width := len(spec.By) + len(spec.Values)
	if spec.Rules.Window != nil {
		width += 2
	}
	w := workspace{
		spec:         spec,
		columns:      newColumns(spec.Values, &words{}),
		typedCounter: spec.hasTypedCounter(),
		retyped:      typedFields(spec),
		input:        make([]record.Value, lastKept+1),
		output:       make([]record.Value, width),
	}
	for _, c := range w.columns {
		switch c := c.(type) {
		case *counter:
			c.timed = spec.Time >= 0
			w.counters = append(w.counters, c)
		case *level:
			c.field = firstLevelField + uint32(len(w.levels))
			w.levels = append(w.levels, c)
		}
	}
	w.addImpliedCounters()
	return w
}

func (w *workspace) newGroup() int {
	w.columns.grow(1)
	w.groups++
	return w.groups - 1
}

func (w *workspace) dropGroups() {
	for _, c := range w.columns {
		c.empty()
	}
	w.groups = 0
}

// load reads a stored entry, or begins a new one, and gives each of its sessions a group.
func (w *workspace) load(stored []byte, horizon time.Time) error {
	w.dropGroups()
	e := &w.entry
	if err := e.read(stored); err != nil {
		return err
	}
	e.upgrade(w.spec.Rules, horizon)
	e.billing.retype(w.retyped)
	e.billing.attach(w.counters)
	for i := range e.open {
		s := &e.open[i]
		s.group = w.newGroup()
		if err := w.restore(s.group, s.values); err != nil {
			return err
		}
	}
	return nil
}

// restore merges a stored session's values into a group.
func (w *workspace) restore(group int, values []byte) error {
	own := len(w.spec.Values)
	rest, err := w.columns[:own].merge(group, values)
	// A session that was stored in version 1 has nothing for implied counters.
	for i := own; err == nil && len(rest) > 0 && i < len(w.columns); i++ {
		rest, err = w.columns[i].merge(group, rest)
	}
	return err
}

// row returns the row of one of the entry's sessions, which is valid until the next.
// It also moves the entry's billing on, so call it once for each session, in order.
func (w *workspace) row(entryKey []byte, s *session, reason string) (row []record.Value, flaw, err error) {
	spec := &w.spec
	by := len(spec.By)
	if spec.Rules.Window != nil {
		w.output[by] = record.TimeValue(s.window.start)
		w.output[by+1] = record.TimeValue(s.window.end)
	}
	for _, c := range w.columns {
		if c, ok := c.(*closeReason); ok {
			c.reason = reason
		}
	}
	if w.levels != nil {
		w.readyLevels(s)
	}
	values := w.output[len(w.output)-len(spec.Values):]
	flaw = w.columns[:len(values)].results(spec.Values, s.group, values)
	flaw = cmp.Or(w.withholdRepeats(s, values), flaw)
	w.noteRow(&w.entry.billing, s)
	w.noteBilledThrough(s.window.end)
	return w.output, flaw, unpackKey(entryKey[entryKeyStart:], w.output[:by])
}

// keep returns a copy of an entry's bytes for a commit. Many copies share one allocation.
func (w *workspace) keep(data []byte) []byte {
	if cap(w.committed) < len(data) {
		w.committed = make([]byte, 0, max(len(data), 16<<10))
	}
	w.committed = append(w.committed, data...)
	kept := slices.Clip(w.committed)
	w.committed = w.committed[len(kept):]
	return kept
}
