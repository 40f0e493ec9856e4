package correction

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps/lookup"
)

// Explanation is a row as it now stands, and the records behind it.
type Explanation struct {
	Output string `json:"output" jsonschema:"its destination"`
	Batch  uint64 `json:"batch"`
	Row    []Cell `json:"row"`

	// Sums is what the records add up to: the last aggregate's values, before any later step has changed them.
	Sums    []Cell         `json:"sums,omitempty"`
	Records []Contribution `json:"records"`

	Corrections []RowCorrection `json:"corrections,omitempty" jsonschema:"if the row was asked for by its id"`
}

// Contribution is a record's part in a row.
type Contribution struct {
	Batch uint64 `json:"batch,omitempty" jsonschema:"that counts it"`
	File  string `json:"file"`
	Line  int64  `json:"line"`
	Raw   string `json:"raw"`

	// Note says what it is, if it is no record of the row's own time.
	Note string `json:"note,omitempty"`

	// Added is its share of each value that adds up, and Offered what it gave to each of the others, such as a max.
	Added      []Cell         `json:"added,omitempty"`
	Offered    []Cell         `json:"offered,omitempty"`
	References []ReferenceRow `json:"references,omitempty"`
}

// ReferenceRow is a row of a reference file, as the batch had it, in the columns that a step reads.
type ReferenceRow struct {
	File string `json:"file"`
	Row  []Cell `json:"row"`
}

// wantedRow is a stored row that meets the conditions.
type wantedRow struct {
	batch  *catalog.Batch
	output history.Output
	values []record.Value
	shares []share // once it has come out again
	made   *made
	found  bool
}

// stretch is some batches to run again, and the rows that are wanted of them.
type stretch struct {
	first, last uint64
	rows        []*wantedRow
	byEntry     map[rowEntry][]*wantedRow
}

type rowEntry struct {
	batch uint64
	entry string
}

// Explain visits the rows that meet some conditions, by batch.
func Explain(
	ctx context.Context, config Config, q Query, visit func(*Explanation) error,
) (covered Coverage, err error) {
	if len(q.Where) == 0 && q.Row == "" {
		return covered, mistake("say which rows, as FIELD=VALUE")
	}
	err = searching(ctx, config, q, true, func(s *search) error {
		covered = s.coverage()
		if q.Row != "" {
			s.conditions = nil
			return s.explainRow(ctx, visit)
		}
		stretches, err := s.findStretches()
		for i := 0; err == nil && i < len(stretches); i++ {
			err = s.explain(ctx, stretches[i], visit)
		}
		return err
	})
	return covered, err
}

// findStretches looks through the stored rows.
func (s *search) findStretches() (all []*stretch, _ error) {
	batches, err := s.kept()
	if err != nil {
		return nil, err
	}
	f := rowFinder{search: s}
	for _, t := range s.targets.all {
		f.consider(t.today)
	}
	for _, b := range batches {
		next := s.newStretch(b)
		if err := f.findIn(b, next); err != nil {
			return nil, err
		}
		if next.rows == nil {
			continue
		}
		for len(all) > 0 && all[len(all)-1].last+1 >= next.first {
			next.absorb(all[len(all)-1])
			all = all[:len(all)-1]
		}
		all = append(all, next)
	}
	return all, f.check()
}

// newStretch returns the batches that are behind one's rows.
func (s *search) newStretch(b *catalog.Batch) *stretch {
	first := max(b.Since, s.catalog.Head.HistoryFrom)
	return &stretch{first: first, last: b.Number, byEntry: map[rowEntry][]*wantedRow{}}
}

func (s *stretch) absorb(earlier *stretch) {
	for entry, rows := range s.byEntry {
		earlier.byEntry[entry] = rows
	}
	s.first, s.rows, s.byEntry = min(s.first, earlier.first), append(earlier.rows, s.rows...), earlier.byEntry
}

// rowFinder applies the conditions to stored rows.
type rowFinder struct {
	*search
	names  []string // of all outputs' columns
	suited bool     // some output has all the fields
	spent  int
}

// consider reports whether some columns have all the fields of the conditions.
func (f *rowFinder) consider(columns []history.Column) bool {
	for _, name := range namesOf(columns) {
		if !slices.Contains(f.names, name) {
			f.names = append(f.names, name)
		}
	}
	suits := !slices.ContainsFunc(f.conditions, func(c condition) bool { return indexOf(columns, c.name) < 0 })
	f.suited = f.suited || suits
	return suits
}

func (f *rowFinder) check() error {
	if f.suited {
		return nil
	}
	for _, c := range f.conditions {
		if !slices.ContainsFunc(f.names, func(name string) bool { return record.Fold(name) == record.Fold(c.name) }) {
			return errNoField("the rows have", c.name, f.names)
		}
	}
	return mistake("no output has all of those fields")
}

func (f *rowFinder) findIn(b *catalog.Batch, into *stretch) error {
	if b.History[history.Rows] == nil {
		return nil
	}
	journal, err := journalOf(f.history, b)
	if err != nil {
		return err
	}
	planned, err := f.planOf(b)
	if err != nil {
		return err
	}
	wanted := make([][]plan.Match, len(journal.Outputs))
	for i, t := range f.targets.of(b.Number, journal.Outputs) {
		if o := journal.Outputs[i]; !o.Listing && cmp.Or(f.picked, t) == t && f.consider(published(o)) {
			if wanted[i], err = f.matchesIn(b, o, planned.Outputs[i]); err != nil {
				return err
			}
		}
	}
	var row []record.Value
	err = f.history.Each(b.Number, history.Rows, b.History, func(entry []byte) error {
		output, packed, err := history.SplitRow(entry, len(wanted))
		lacksText := func(m plan.Match) bool {
			return m.Value.Type == record.String && !bytes.Contains(packed, m.Value.Text)
		}
		if err != nil || wanted[output] == nil || slices.ContainsFunc(wanted[output], lacksText) {
			return err
		}
		if f.Row != "" && f.Row != f.rowID(b.Number, entry) {
			return nil
		}
		o := journal.Outputs[output]
		row = slices.Grow(row[:0], len(o.Columns)+len(o.Fields))[:len(o.Columns)+len(o.Fields)]
		if err := unpack(packed, row); err != nil || !plan.Matches(row, wanted[output]) {
			return err
		}
		w, key := &wantedRow{batch: b, output: o, values: cloneRow(row)}, rowEntry{b.Number, string(entry)}
		into.rows, into.byEntry[key] = append(into.rows, w), append(into.byEntry[key], w)
		if hasLevels(planned, planned.Outputs[output]) { // whose last reading may be of any time
			into.first = f.catalog.Head.HistoryFrom
		}
		return f.spend(&f.spent, 200+2*len(entry)+40*len(row))
	})
	slices.SortFunc(into.rows, func(a, b *wantedRow) int {
		return cmp.Or(cmp.Compare(a.output.Place, b.output.Place),
			bytes.Compare(appendSortKey(nil, a.values), appendSortKey(nil, b.values)))
	})
	return err
}

// matchesIn returns the conditions by their places in a stored row.
func (f *rowFinder) matchesIn(b *catalog.Batch, o history.Output, planned *plan.Output) (all []plan.Match, _ error) {
	stored := slices.Concat(o.Columns, o.Fields)
	all = []plan.Match{}
	for _, c := range f.conditions {
		at := indexOf(stored, c.name)
		if f.hides(stored[at].Name, stored[at].Sensitive, f.planOrNil(b)) {
			return nil, ErrSensitive
		}
		_, column := planned.ColumnNamed(stored[at].Name)
		value, err := c.parse(column)
		if err != nil {
			return nil, err
		}
		all = append(all, plan.Match{Slot: at, Value: value})
	}
	return all, nil
}

func hasLevels(p *plan.Plan, o *plan.Output) bool {
	return slices.ContainsFunc(p.Stages, func(s plan.Stage) bool {
		return s.Aggregate != nil && s.Aggregate.Uses("time_weighted") && p.Leads(s.Begins, o.Segment)
	})
}

// explain runs a stretch again. Unless the conditions pick its records, it first has to learn which those are.
func (s *search) explain(ctx context.Context, of *stretch, visit func(*Explanation) error) error {
	g, err := newGraph(s, of)
	if err != nil {
		return err
	}
	if !g.narrow {
		if err := g.run(ctx); err != nil {
			return err
		}
		g.focus()
	}
	if err := g.run(ctx); err != nil {
		return err
	}
	for _, row := range of.rows {
		if err := visit(g.explanationOf(row)); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) explanationOf(row *wantedRow) *Explanation {
	e := &Explanation{Output: row.output.Place, Batch: row.batch.Number, Records: []Contribution{}}
	workflow, stored := g.planOrNil(row.batch), slices.Concat(row.output.Columns, row.output.Fields)
	e.Row = cellsOf(row.output, row.values, g.hiddenIn(stored, row.batch))
	var calls []call
	if row.made != nil {
		calls = row.made.calls
	}
	for i := range calls {
		calls[i].hidden = g.hides(calls[i].Name, calls[i].sensitive, workflow)
		if calls[i].addsUp() {
			e.Sums = append(e.Sums, newCell(calls[i].Name, &row.made.values[i], calls[i].hidden))
		}
	}
	for _, part := range row.shares {
		e.Records = append(e.Records, g.contributionOf(part, calls))
	}
	return e
}

func (g *graph) contributionOf(part share, calls []call) Contribution {
	c := Contribution{Note: part.note}
	if part.batch > 0 {
		c.Batch, c.File, c.Line = part.batch, g.names[part.batch][part.File], part.Line
		c.Raw = g.text(g.texts[spot{part.batch, record.Origin{File: part.File, Line: part.Line}}])
	}
	for i, call := range calls {
		switch v := &part.values[i]; {
		case v.Type == record.Null:
		case call.addsUp():
			c.Added = append(c.Added, newCell(call.Name, v, call.hidden))
		default:
			c.Offered = append(c.Offered, newCell(call.Name, v, call.hidden))
		}
	}
	for _, used := range part.used {
		c.References = append(c.References, g.referenceRow(used))
	}
	return c
}

// referenceRow hides all values or none, as a row that was found tells of what it was found by.
func (g *graph) referenceRow(used lookup.Row) ReferenceRow {
	r := ReferenceRow{File: used.File}
	for i, name := range used.Columns {
		r.Row = append(r.Row, newCell(name, &used.Values[i], g.Hide))
	}
	return r
}

func errNotRemade(row *wantedRow) error {
	return fmt.Errorf("batch %d does not give its row for %s again; if a registered step has changed since, "+
		"`weir rerun --dry-run` shows how the rows differ", row.batch.Number, row.output.Place)
}

func cloneRow(row []record.Value) []record.Value {
	row = slices.Clone(row)
	for i := range row {
		row[i].Text = slices.Clone(row[i].Text)
	}
	return row
}
