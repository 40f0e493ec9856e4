package correction

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
)

// Find visits the input records that meet some conditions, in the order that they were collected.
func Find(ctx context.Context, config Config, q Query, visit func(*Found) error) (covered Coverage, err error) {
	if len(q.Where) == 0 && record.NewMention(q.Text) == nil && q.Duplicate == nil {
		return covered, mistake("say which records, as FIELD=VALUE")
	}
	err = searching(ctx, config, q, true, func(s *search) error {
		f := s.newFinder(visit)
		defer func() { covered = f.covered }()
		if q.Duplicate != nil {
			return f.findKept(ctx)
		}
		batches, err := s.kept()
		if err != nil || len(batches) == 0 {
			return err
		}
		if err := f.prepare(batches); err != nil {
			return err
		}
		if len(q.Where) == 0 {
			f.pickerFor = f.byText
		}
		var names []string
		for _, c := range s.conditions {
			names = append(names, c.name)
		}
		if err := s.retrace(ctx, batches[0].Number, s.last, f, names...); err != nil {
			return err
		}
		return cmp.Or(f.endBatch(), f.checkFields())
	})
	return covered, err
}

// finder is the tracer that follows the records which meet the conditions.
type finder struct {
	*search
	visit   func(*Found) error
	covered Coverage

	pickerFor func(*tracedBatch) (picker, error)

	// holders has the records with a duplicate's key, and whether dedup let each through.
	holders map[spot]bool

	// whole means that all records must run, with the state, as others bear on the fates of those that are wanted.
	whole       bool
	lostRejects map[uint64]bool // the batches whose rejects have expired

	has     map[string]bool // the conditions that some file has a column for
	columns []string        // of all files

	mu      sync.Mutex
	batch   *tracedBatch
	skipped map[int]Outcome // of all records in some of its files
	records map[record.Origin]*Found
	spent   int
	failure error
}

func (s *search) newFinder(visit func(*Found) error) *finder {
	f := &finder{search: s, visit: visit, has: map[string]bool{}, lostRejects: map[uint64]bool{}, covered: s.coverage()}
	f.pickerFor = f.byConditions
	return f
}

func (f *finder) prepare(batches []*catalog.Batch) error {
	for _, b := range batches {
		planned, err := f.planOf(b)
		if err != nil {
			return err
		}
		f.lostRejects[b.Number] = b.Rejects == nil && b.Counts.Rejected+b.RejectedRows() > 0
		f.whole = f.whole || f.lostRejects[b.Number] || slices.ContainsFunc(planned.Stages, isLaterDedup)
	}
	return nil
}

func isLaterDedup(s plan.Stage) bool { return s.Dedup != nil }

func (f *finder) needsState() bool { return f.whole }

// adjust has the files read that do not count, for as long as they are there.
func (f *finder) adjust(_ uint64, r *collector.Recipe) {
	f.failure = cmp.Or(f.failure, f.endBatch())
	f.skipped = map[int]Outcome{}
	named := map[string]int{}
	for _, file := range r.Files {
		named[file.Name]++
	}
	for i, file := range r.Files {
		if file.Withdrawn && named[file.Name] > 1 { // a batch reads one text under each name
			continue
		}
		if file.Withdrawn {
			f.skipped[i] = Outcome{Fate: backedOut, Reason: "its file was backed out, or replaced"}
		} else if file.DuplicateOf != "" {
			reason := "its file is a duplicate of " + file.DuplicateOf
			f.skipped[i] = Outcome{Fate: duplicate, Reason: reason, original: file.DuplicateOf}
		}
		if f.isSkipped(i) { // so that it takes over no decisions
			file.Amended = catalog.Amended{}
		}
		file.Withdrawn, file.DuplicateOf = false, ""
	}
	r.Missing = func(file *catalog.File, why error) {
		if !f.isSkipped(slices.Index(r.Files, file)) {
			f.covered.Missing = append(f.covered.Missing, why.Error())
		}
	}
}

func (f *finder) isSkipped(file int) bool { return f.skipped[file].Fate != "" }

func (f *finder) begin(b *tracedBatch, sieve *collector.Sieve) error {
	f.batch, f.records, f.spent = b, map[record.Origin]*Found{}, 0
	p, err := f.pickerFor(b)
	f.sift(b, p, sieve)
	return cmp.Or(err, f.failure)
}

// mentionsAll is the test for a record that cannot be parsed. What is hidden could be guessed by it.
func (f *finder) mentionsAll(text []byte) bool {
	lacks := func(c condition) bool { return c.text == "" || !bytes.Contains(text, []byte(c.text)) }
	return !f.Hide && !slices.ContainsFunc(f.conditions, lacks)
}

// hidesField reports whether a search by some field of a batch's input could show what is hidden.
func (f *finder) hidesField(b *tracedBatch, name string) bool {
	if !f.Hide {
		return false
	}
	marked := f.catalog.Head.Sensitive
	slot, column := b.plan.FieldNamed(name)
	isSensitive, known := f.Plan.IsSensitive(name, marked)
	if slot < len(b.plan.Fields) {
		alike, _ := f.Plan.IsSensitive(b.plan.Fields[slot].From, marked)
		isSensitive = isSensitive || alike
	} else if !known {
		isSensitive = true
	}
	return isSensitive || column.Sensitive || f.wasSensitive(name, b.plan)
}

func (f *finder) matchesIn(b *tracedBatch) (all []plan.Match, _ error) {
	for _, c := range f.conditions {
		if f.hidesField(b, c.name) {
			return nil, ErrSensitive
		}
		slot, column := b.plan.FieldNamed(c.name)
		value, err := c.parse(column)
		if err != nil {
			return nil, err
		}
		all = append(all, plan.Match{Slot: slot, Value: value})
		f.noteColumn(c, slot, b)
	}
	return all, nil
}

func (f *finder) noteColumn(c condition, slot int, b *tracedBatch) {
	for _, file := range b.files {
		if file.Layout == nil {
			continue
		}
		columns := slices.DeleteFunc(slices.Clone(file.Layout.Columns), func(name string) bool {
			return slices.Contains(file.Layout.Absent, name)
		})
		isAdded := slot < len(b.plan.Fields) && b.plan.Fields[slot].Optional && b.plan.Fields[slot].From == c.name
		f.has[c.name] = f.has[c.name] || !isAdded || parse.Find(columns, c.name) >= 0
		f.columns = slices.Compact(slices.Sorted(slices.Values(append(f.columns, columns...))))
	}
}

func (f *finder) checkFields() error {
	for _, c := range f.conditions {
		if has, looked := f.has[c.name]; looked && !has {
			return errNoField("the input has", c.name, f.columns)
		}
	}
	return f.failure
}

// see takes a record from the collector.
func (f *finder) see(r *collector.Seen) (goesOn bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = cmp.Or(f.failure, f.spend(&f.spent, 500+len(r.Text)))
	if f.failure != nil {
		return false
	}
	b := f.batch
	found := &Found{
		Batch: b.number, File: b.files[r.Origin.File].Name, Line: r.Origin.Line, Raw: f.text(string(r.Text)),
	}
	found.Kept = f.holders[spot{b.number, r.Origin}]
	f.records[r.Origin] = found
	switch {
	case f.isSkipped(r.Origin.File):
		found.add(f.skipped[r.Origin.File])
		found.DuplicateOf = f.skipped[r.Origin.File].original
	case b.duplicates[r.Origin]:
		found.add(Outcome{Fate: duplicate, Reason: whyDuplicate(b.plan.Segments[0], b.plan.Dedup)})
	default:
		f.addOutcome(found, b.plan.Segments[0], r.Outcome)
		return true
	}
	return false
}

// note adds to the fate of a wanted record, unless it has been through a balance, which needs all records.
func (f *finder) note(from worker.Trail, segment int, add func(*Found)) {
	p := f.batch.plan
	isPassed := func(s plan.Stage) bool { return s.Balance != nil && p.Leads(s.Begins, segment) }
	if from.Made != nil || !p.Segments[segment].OfInput() || slices.ContainsFunc(p.Stages, isPassed) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if found := f.records[recordOf(from).Origin]; found != nil {
		add(found)
	}
}

// Entering implements worker.Tracer.
func (f *finder) Entering(stage *plan.Stage, from worker.Trail, row []record.Value) {
	f.note(from, stage.Segment, func(found *Found) {
		s := f.batch.plan.Segments[stage.Segment]
		var key []string
		for _, slot := range stage.By() {
			c := s.Columns[slot]
			key = append(key, c.Name+"="+newCell(c.Name, &row[slot], f.hides(c.Name, c.Sensitive, f.batch.plan)).Text)
		}
		name := strings.ReplaceAll(stage.Name[strings.LastIndexByte(stage.Name, '/')+1:], "-", " ")
		reason := strings.TrimSuffix(fmt.Sprintf("counted in %s under %s", name, strings.Join(key, " ")), " under ")
		found.add(Outcome{Branch: s.Branch, Fate: accepted, Reason: reason, counted: true})
	})
}

// TurnedAway implements worker.Tracer. The reject log has the reason, unless that has expired.
func (f *finder) TurnedAway(stage *plan.Stage, from worker.Trail, _ []record.Value) {
	if f.lostRejects[from.Batch] {
		f.note(from, stage.Segment, func(found *Found) {
			branch := f.batch.plan.Segments[stage.Segment].Branch
			found.reject(Outcome{Branch: branch, Fate: rejected, Reason: "the aggregate could not take it"})
		})
	}
}

// Made implements worker.Tracer.
func (f *finder) Made(*plan.Stage, []record.Value, time.Time, time.Time) any { return true }

// Rejected implements worker.Tracer.
func (f *finder) Rejected(worker.Trail, []byte) {}

// Replayed implements worker.Tracer.
func (f *finder) Replayed(*plan.Segment, []byte) any { return nil }

// Balanced implements worker.Tracer.
func (f *finder) Balanced(*plan.Stage, []record.Value) any { return true }

// Took implements worker.Tracer.
func (f *finder) Took(segment *plan.Segment, from worker.Trail, _ []lookup.Row, outcome steps.Outcome) {
	f.note(from, segment.Index, func(found *Found) { f.addOutcome(found, segment, outcome) })
}

// Written implements worker.Tracer.
func (f *finder) Written(output int, from worker.Trail, _ []byte) {
	if p := f.batch.plan; output < len(p.Outputs) {
		o := p.Outputs[output]
		f.note(from, o.Segment, func(found *Found) {
			found.add(Outcome{Branch: p.Segments[o.Segment].Branch, Fate: accepted, Reason: "written to " + o.Place()})
		})
	}
}

// endBatch visits the records of the batch that has run, if one has.
func (f *finder) endBatch() error {
	if len(f.records) == 0 || f.failure != nil {
		return f.failure
	}
	records := f.records
	f.records = nil
	if err := f.addListed(records); err != nil {
		return err
	}
	for _, origin := range slices.SortedFunc(maps.Keys(records), record.Origin.Compare) {
		records[origin].conclude()
		if err := f.visit(records[origin]); err != nil {
			return err
		}
	}
	return nil
}
