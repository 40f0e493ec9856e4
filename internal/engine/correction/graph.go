package correction

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
)

// graph is the tracer that notes which records and rows go into which, up to the rows that are wanted.
type graph struct {
	*search
	*stretch

	// narrow means that the conditions pick the records, so that all of those can be kept in detail.
	// Otherwise that is done for the wanted ones, once a first run has found them.
	narrow bool
	wanted map[spot]bool
	plans  []*plan.Plan

	mu       sync.Mutex
	batch    *tracedBatch
	keys     map[*plan.Stage][][]plan.Match // of which a row must have one, to matter
	open     map[group][]*entry
	levels   map[group]*entry   // the last reading
	waiting  map[group][]*made  // for a balance
	rejected map[string][]*made // by their text
	uses     map[spot][]use     // in this batch
	texts    map[spot]string
	names    map[uint64][]string // of files
	spent    int
	failure  error
}

// group is a key of an aggregate, by where that keeps its state.
type group struct{ home, key string }

// entry is a record, or an earlier aggregate's row, as it has entered an aggregate.
type entry struct {
	spot
	made *made
	at   time.Time

	// In detail:
	arguments map[string]argument // by the name of the value
	used      []lookup.Row
}

// argument is what an entry gives to a value. If it is a value of the entry's made, of is which, and otherwise -1.
type argument struct {
	record.Value
	of int
}

// made is an aggregate's row.
type made struct {
	calls      []call
	values     []record.Value // by call
	firstValue int            // slot
	start, end time.Time      // of any window
	entries    []*entry
	level      *entry // that has held when the window began
	uses       []use
	partial    bool // records from before history may be in it
}

// use is a reference row that a step of some segment has taken.
type use struct {
	segment int
	lookup.Row
}

const entryBytes, argumentBytes = 100, 100

func newGraph(s *search, of *stretch) (*graph, error) {
	g := &graph{search: s, stretch: of, narrow: true}
	for number := of.first; number <= of.last; number++ {
		b, err := s.batch(number)
		if err != nil {
			return nil, err
		}
		planned, err := s.planOf(b)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(g.plans, planned) {
			g.plans = append(g.plans, planned)
			lists := g.needed(planned, planned.Segments[0], 0)
			g.narrow = g.narrow && lists != nil && !slices.ContainsFunc(lists, isEmpty)
		}
	}
	g.narrow = g.narrow && len(g.plans) == 1 // as an edit can give a key another name
	return g, nil
}

func isEmpty(matches []plan.Match) bool { return len(matches) == 0 }

// needed returns what a row must have at the end of a segment, for each wanted output that it can reach from there
// by way of another.
func (g *graph) needed(p *plan.Plan, at *plan.Segment, via int) (lists [][]plan.Match) {
	for _, o := range p.Outputs {
		isWanted := func(row *wantedRow) bool { return row.output.Label == o.Label }
		if !p.Leads(via, o.Segment) || (len(g.plans) == 1 && !slices.ContainsFunc(g.rows, isWanted)) {
			continue
		}
		var matches []plan.Match
		for _, c := range g.conditions {
			slot, column := o.ColumnNamed(c.name)
			if value, ok := column.Parse(c.text); ok && slot >= 0 && len(g.plans) == 1 {
				matches = append(matches, plan.Match{Slot: slot, Value: value})
			}
		}
		lists = append(lists, p.Behind(at, p.Segments[o.Segment], matches))
	}
	return lists
}

// run takes the stretch through once, and leaves each wanted row with its shares.
func (g *graph) run(ctx context.Context) error {
	g.open, g.levels, g.waiting = map[group][]*entry{}, map[group]*entry{}, map[group][]*made{}
	g.rejected = map[string][]*made{}
	g.texts, g.names, g.spent = map[spot]string{}, map[uint64][]string{}, 0
	for _, row := range g.rows {
		row.found, row.shares, row.made = false, nil, nil
	}
	if err := cmp.Or(g.retrace(ctx, g.first, g.last, g), g.failure); err != nil {
		return err
	}
	if i := slices.IndexFunc(g.rows, func(row *wantedRow) bool { return !row.found }); i >= 0 {
		return errNotRemade(g.rows[i])
	}
	return nil
}

// focus has the next run keep to the records that the last has found.
func (g *graph) focus() {
	g.wanted = map[spot]bool{}
	for _, row := range g.rows {
		for _, part := range row.shares {
			g.wanted[spot{part.batch, record.Origin{File: part.File, Line: part.Line}}] = true
		}
	}
}

func (g *graph) inDetail(at spot) bool { return g.narrow || g.wanted[at] }

func (g *graph) needsState() bool {
	return slices.ContainsFunc(g.plans, func(p *plan.Plan) bool { return p.Stateful() != nil })
}

func (g *graph) adjust(uint64, *collector.Recipe) {}

func (g *graph) begin(b *tracedBatch, sieve *collector.Sieve) error {
	g.batch, g.uses, g.keys = b, map[spot][]use{}, map[*plan.Stage][][]plan.Match{}
	p := b.plan
	for i := range p.Stages {
		if stage := &p.Stages[i]; stage.Aggregate != nil || stage.Balance != nil {
			g.keys[stage] = g.needed(p, p.Segments[stage.Segment], stage.Begins)
		}
	}
	for _, f := range b.files {
		g.names[b.number] = append(g.names[b.number], f.Name)
	}
	for _, claims := range b.late {
		for _, c := range claims {
			g.texts[recordOf(worker.Trail{Batch: b.number, Origin: c.Origin})] = string(c.Late.Raw)
		}
	}

	lists := [][]plan.Match{nil}
	if g.narrow {
		lists = g.needed(p, p.Segments[0], 0)
	}
	sieve.Pick = func(picked record.Rows, c *record.Chunk, _ [][]byte, _ record.Rows) record.Rows {
		isDuplicate := func(i uint16) bool { return b.duplicates[c.Origin(int(i))] }
		return slices.DeleteFunc(having(picked, c, lists), isDuplicate)
	}
	sieve.Wants = func(origin record.Origin) bool { return g.inDetail(spot{b.number, origin}) }
	sieve.Seen = func(r *collector.Seen) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		at := spot{b.number, r.Origin}
		if !g.take(entryBytes + len(r.Text)) {
			return false
		}
		g.texts[at] = string(r.Text)
		g.uses[at] = g.addUses(nil, 0, r.Used)
		return true
	}
	return g.failure
}

// take reports whether there is room for so much more.
func (g *graph) take(bytes int) bool {
	g.failure = cmp.Or(g.failure, g.spend(&g.spent, bytes))
	return g.failure == nil
}

func (g *graph) addUses(uses []use, segment int, used []lookup.Row) []use {
	for _, row := range used {
		row.Values = cloneRow(row.Values)
		uses = append(uses, use{segment, row})
		g.take(entryBytes + 64*len(row.Values))
	}
	return uses
}

// usedBy returns the reference rows that a row has taken on its way to the end of a segment.
func (g *graph) usedBy(from worker.Trail, segment int) (used []lookup.Row) {
	uses := g.uses[recordOf(from)]
	if m, isMade := from.Made.(*made); isMade {
		uses = m.uses
	} else if from.Origin.Part > 0 {
		uses = slices.Concat(uses, g.uses[spot{from.Batch, from.Origin}])
	}
	for _, u := range uses {
		if g.batch.plan.Leads(u.segment, segment) {
			used = append(used, u.Row)
		}
	}
	return used
}

func (g *graph) groupOf(stage *plan.Stage, row []record.Value, by []int) group {
	return group{stage.HomeIn(g.batch.homes), string(record.AppendKey(nil, row, by))}
}

// Entering implements worker.Tracer.
func (g *graph) Entering(stage *plan.Stage, from worker.Trail, row []record.Value) {
	m, isMade := from.Made.(*made)
	matters := slices.ContainsFunc(g.keys[stage], func(all []plan.Match) bool { return plan.Matches(row, all) })
	if !matters || (!isMade && from.Origin.Line > 0 && g.wanted != nil && !g.wanted[recordOf(from)]) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if stage.Balance != nil {
		if isMade && g.take(entryBytes) {
			key := g.groupOf(stage, row, stage.Carry)
			g.waiting[key] = append(g.waiting[key], m)
		}
		return
	}
	if !g.take(entryBytes) {
		return
	}
	spec, e := stage.Aggregate, &entry{spot: spot{from.Batch, from.Origin}, made: m}
	if spec.Time >= 0 {
		e.at = row[spec.Time].Time()
	}
	if g.narrow || g.wanted != nil {
		e.arguments, e.used = argumentsOf(spec.Values, row, m), g.usedBy(from, stage.Segment)
		g.take(argumentBytes * len(e.arguments))
	}
	key := g.groupOf(stage, row, spec.By)
	g.open[key] = append(g.open[key], e)
}

// TurnedAway implements worker.Tracer.
func (g *graph) TurnedAway(stage *plan.Stage, from worker.Trail, row []record.Value) {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := g.groupOf(stage, row, stage.Aggregate.By)
	for i, e := range slices.Backward(g.open[key]) {
		if e.spot == (spot{from.Batch, from.Origin}) {
			g.open[key] = slices.Delete(g.open[key], i, i+1)
			return
		}
	}
}

// Made implements worker.Tracer.
func (g *graph) Made(stage *plan.Stage, row []record.Value, first, last time.Time) any {
	spec, after := stage.Aggregate, g.batch.plan.Segments[stage.Begins]
	var by []int
	for i := range spec.By {
		by = append(by, i)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	key := g.groupOf(stage, row, by)
	m := &made{firstValue: after.Given - len(spec.Values), level: g.levels[key]}
	m.values = cloneRow(row[m.firstValue:after.Given])
	for i, c := range spec.Values {
		m.calls = append(m.calls, call{Call: c, sensitive: after.Columns[m.firstValue+i].Sensitive})
	}
	if spec.Rules != nil && spec.Rules.Window != nil {
		m.start, m.end = row[len(by)].Time(), row[len(by)+1].Time()
	}
	m.partial = spec.Rules != nil && g.first > 1 && g.first == g.catalog.Head.HistoryFrom

	isSession := spec.Rules != nil && !spec.Folds() && spec.Time >= 0
	left := slices.DeleteFunc(g.open[key], func(e *entry) bool {
		if (!m.end.IsZero() && (e.at.Before(m.start) || !e.at.Before(m.end))) ||
			(isSession && (e.at.Before(first) || e.at.After(last))) {
			return false
		}
		m.entries = append(m.entries, e)
		return true
	})
	g.open[key] = left
	if len(left) == 0 {
		delete(g.open, key)
	}
	for _, e := range m.entries {
		g.spent -= entryBytes + argumentBytes*len(e.arguments) // most are now let go
	}
	slices.SortFunc(m.entries, compareEntries)
	if spec.Uses("time_weighted") && len(m.entries) > 0 {
		g.levels[key] = m.entries[len(m.entries)-1]
	}
	return m
}

func compareEntries(a, b *entry) int {
	if order := a.at.Compare(b.at); order != 0 {
		return order
	}
	if a.made != nil && b.made != nil && len(a.made.entries) > 0 && len(b.made.entries) > 0 {
		return compareEntries(a.made.entries[0], b.made.entries[0])
	}
	return cmp.Or(cmp.Compare(a.batch, b.batch), a.Compare(b.Origin))
}

// Balanced implements worker.Tracer.
func (g *graph) Balanced(stage *plan.Stage, row []record.Value) any {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := g.groupOf(stage, row, stage.Carry)
	if len(g.waiting[key]) == 0 {
		return &made{}
	}
	m := g.waiting[key][0]
	g.waiting[key] = g.waiting[key][1:]
	if len(g.waiting[key]) == 0 {
		delete(g.waiting, key)
	}
	return m
}

// Rejected implements worker.Tracer.
func (g *graph) Rejected(from worker.Trail, text []byte) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if m, isMade := from.Made.(*made); isMade && m.entries != nil && g.take(len(text)+entryBytes*len(m.entries)) {
		g.rejected[string(text)] = append(g.rejected[string(text)], m)
	}
}

// Replayed implements worker.Tracer.
func (g *graph) Replayed(segment *plan.Segment, text []byte) any {
	g.mu.Lock()
	defer g.mu.Unlock()
	alike := g.rejected[string(text)]
	if len(alike) == 0 {
		return nil
	}
	m := alike[0]
	g.rejected[string(text)] = alike[1:]
	m.uses = slices.DeleteFunc(m.uses, func(u use) bool { return g.batch.plan.Leads(segment.Index, u.segment) })
	return m
}

// Took implements worker.Tracer.
func (g *graph) Took(segment *plan.Segment, from worker.Trail, used []lookup.Row, _ steps.Outcome) {
	if len(used) == 0 || (!g.narrow && g.wanted == nil) {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if m, isMade := from.Made.(*made); isMade && (m.entries != nil || m.level != nil) {
		m.uses = g.addUses(m.uses, segment.Index, used)
	} else if at := (spot{from.Batch, from.Origin}); !isMade && g.inDetail(recordOf(from)) {
		g.uses[at] = g.addUses(g.uses[at], segment.Index, used)
	}
}

// Written implements worker.Tracer.
func (g *graph) Written(output int, from worker.Trail, stored []byte) {
	alike := g.byEntry[rowEntry{from.Batch, string(stored)}]
	if alike == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(alike, func(row *wantedRow) bool { return !row.found })
	if i < 0 {
		return
	}
	row := alike[i]
	row.made, _ = from.Made.(*made)
	whole := entry{spot: spot{from.Batch, from.Origin}, made: row.made}
	whole.used = g.usedBy(from, g.batch.plan.Outputs[output].Segment)
	row.found, row.shares = true, whole.shares()
	g.take(argumentBytes * len(row.shares) * len(row.values))
}
