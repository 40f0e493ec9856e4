package correction

import (
	"cmp"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
)

// What operators have decided on rejects holds when their batches are run again:
//
//   - One that was written off or repaired is held: it is rejected again, even if it would now pass.
//   - One that was replayed is replayed again in the same batch, with any repair, if it is still a reject.
//   - A settled row whose figures have changed is held as an open reject. Only a write-off outlasts a rerun.

// story is the decisions on one record or row, in order. It goes on through the replays in which that failed again.
type story []*catalog.Decision

// decisions is all the stories that a pass may meet.
type decisions struct {
	// ofRecords has those of records, and of rows that come from one, by the file that first brought it and its line.
	ofRecords map[catalog.Place]map[int64]story

	// ofRows has those of the rows that an aggregate has made, by each batch that rejected the row.
	ofRows map[uint64][]*story

	// orphans has those whose files no longer count, by the text of their records. A new version may have the same.
	orphans map[uint64][]story

	// fromFeeders has those of them that bind, by their feeder's batch, and doubts the records that are like them.
	fromFeeders map[string][]story
	doubts      map[catalog.Place]map[int64]*catalog.Decision

	// due has the rejects that are yet to be replayed, by the batch that does so.
	due map[uint64][]dueReplay
}

type dueReplay struct {
	reject   *catalog.Listed
	decision *catalog.Decision
}

// loadDecisions reads those that were made since some batch began.
func (a *amendment) loadDecisions(first uint64) (*decisions, error) {
	d := &decisions{
		ofRecords: map[catalog.Place]map[int64]story{}, ofRows: map[uint64][]*story{},
		orphans: map[uint64][]story{}, due: map[uint64][]dueReplay{},
		fromFeeders: map[string][]story{}, doubts: map[catalog.Place]map[int64]*catalog.Decision{},
	}
	batches, err := a.catalog.Batches(first)
	if err != nil {
		return nil, err
	}
	byRoot := map[catalog.Root]map[int64]story{}
	rows := map[rowKey]*story{}
	for _, b := range batches {
		made, err := history.LoadAll[catalog.Decision](a.history, b.Number, history.Acts, b.History)
		if err != nil {
			return nil, err
		}
		for _, decision := range made {
			if decision.Root == nil {
				d.addOnRow(decision, rows)
				continue
			}
			if byRoot[*decision.Root] == nil {
				byRoot[*decision.Root] = map[int64]story{}
			}
			byRoot[*decision.Root][decision.Line] = append(byRoot[*decision.Root][decision.Line], decision)
		}
	}
	for root, lines := range byRoot {
		if err := d.addOnRecords(a, root, lines); err != nil {
			return nil, err
		}
	}
	return d, nil
}

type rowKey struct {
	batch, sum uint64
	branch     string
}

// addOnRow takes the stories so far, by where their rows were last rejected or may next be.
func (d *decisions) addOnRow(decision *catalog.Decision, rows map[rowKey]*story) {
	key := rowKey{decision.Of, decision.Sum, plan.BranchOf(decision.Place)}
	s := cmp.Or(rows[key], &story{})
	rows[key], *s = s, append(*s, decision)
	if len(*s) == 1 || (*s)[len(*s)-2].Of != decision.Of {
		d.ofRows[decision.Of] = append(d.ofRows[decision.Of], s)
	}
	if decision.State == catalog.Replayed {
		key.batch = decision.Batch
		if decision.Corrected != nil {
			key.sum = xxh3.Hash(decision.Corrected)
		}
		rows[key] = s
	}
}

func (d *decisions) addOnRecords(a *amendment, root catalog.Root, lines map[int64]story) error {
	counts, name := true, ""
	if root.Batch <= a.last && a.catalog.Head.HasHistory(root.Batch) {
		files, err := a.filesOf(root.Batch)
		if err != nil {
			return err
		}
		f := files[root.Index]
		name = chain.FirstName(f.Name)
		counts = !f.Withdrawn && (!f.HasVersions() || f.Hash == root.Hash)
	}
	if counts {
		d.ofRecords[root.Place] = lines
		return nil
	}
	for _, line := range slices.Sorted(maps.Keys(lines)) {
		s := lines[line]
		if !s[0].IsRow {
			d.orphans[s[0].Sum] = append(d.orphans[s[0].Sum], s)
		}
		if s[0].Text != nil && slices.ContainsFunc(s, binds) {
			d.fromFeeders[name] = append(d.fromFeeders[name], s)
		}
	}
	return nil
}

// adopt gives orphans to the records of a new version that have their text.
func (d *decisions) adopt(c *collector.Collector, at catalog.Place, f *catalog.File) error {
	if len(d.orphans) == 0 || !f.HasVersions() || f.Withdrawn {
		return nil
	}
	if d.ofRecords[at] == nil {
		d.ofRecords[at] = map[int64]story{}
	}
	var sought []*lookalike
	for _, s := range d.fromFeeders[chain.FirstName(f.Name)] {
		sought = append(sought, &lookalike{decision: s[slices.IndexFunc(s, binds)], fields: fieldsOf(s[0].Text)})
	}
	adopted := map[*catalog.Decision]bool{}
	err := c.EachRecord(f, func(line int64, text []byte) {
		sum := xxh3.Hash(text)
		if len(d.orphans[sum]) > 0 {
			for _, decision := range d.orphans[sum][0] {
				adopted[decision] = true
			}
			d.ofRecords[at][line] = slices.Concat(d.orphans[sum][0], d.ofRecords[at][line])
			d.orphans[sum] = d.orphans[sum][1:]
		}
		if sought != nil {
			fields := fieldsOf(text)
			for _, l := range sought {
				l.consider(line, fields)
			}
		}
	})
	d.doubts[at] = map[int64]*catalog.Decision{}
	for _, l := range sought {
		if l.alike > 0 && !adopted[l.decision] {
			d.doubts[at][l.line] = l.doubt()
		}
	}
	return err
}

// binds reports whether a decision holds its reject, whatever would now become of that.
func binds(d *catalog.Decision) bool { return d.State == catalog.WrittenOff || d.Corrected != nil }

// holder adds the holds of one batch to its script and its sieve.
type holder struct {
	plan    *plan.Plan
	placeOf func(*catalog.Decision) string
	script  *worker.Script
	sieve   *collector.Sieve
}

func (d *decisions) hold(batch uint64, files []*catalog.File, h holder) {
	for index, f := range files {
		if f.Late {
			continue
		}
		for line, doubt := range d.doubts[catalog.Place{Batch: batch, Index: index}] {
			h.add(doubt, worker.Subject{Origin: record.Origin{File: index, Line: line}})
		}
		for line, s := range d.ofRecords[f.RootAt(catalog.Place{Batch: batch, Index: index}).Place] {
			for _, decision := range s {
				// In a later batch it is the repair that is replayed.
				if binds(decision) && (f.Root == nil || batch <= decision.Of) {
					h.add(decision, worker.Subject{Origin: record.Origin{File: index, Line: line}, Row: decision.Key})
				}
			}
		}
	}
	for _, s := range d.ofRows[batch] {
		here := (*s)[slices.IndexFunc(*s, func(decision *catalog.Decision) bool { return decision.Of == batch })]
		if slices.ContainsFunc(*s, func(later *catalog.Decision) bool { return binds(later) && later.Of >= batch }) {
			h.add(here, worker.Subject{Row: here.Key})
		}
	}
}

func (h holder) add(d *catalog.Decision, subject worker.Subject) {
	segment := h.plan.Segments[0]
	if place := h.placeOf(d); place != "" {
		var err error
		if segment, err = h.plan.Resume(place, d.IsRow); err != nil {
			return // nothing comes that way any more
		}
	}
	if !d.IsRow {
		subject.Row = 0
	}

	// All that an aggregate rejects has been copied by the routes before it.
	spot := worker.Spot{Segment: segment.Index}
	spot.ByAggregate = d.Flags&rejectlog.Copied != 0 && segment.Into != nil && segment.OfInput()
	if spot == (worker.Spot{}) {
		h.sieve.Holds[subject.Origin] = d.Reason
		return
	}
	h.sieve.Whole = h.sieve.Whole || spot.Segment == 0
	if h.script.Holds[spot] == nil {
		h.script.Holds[spot] = map[worker.Subject]*worker.Hold{}
	}
	h.script.Holds[spot][subject] = &worker.Hold{Reason: d.Reason, Flags: d.Flags}
}

// concern reports whether any story may be of a reject in a batch.
func (d *decisions) concern(batch uint64) bool { return len(d.ofRecords) > 0 || d.ofRows[batch] != nil }

// on returns the decision that now stands on a reject of a batch that has been run again, or nil.
// It keeps for later one that is to be replayed.
func (d *decisions) on(
	r *catalog.Listed, rowKey uint64, placeOf func(*catalog.Decision) string,
) (standing *catalog.Decision) {
	batch := r.Batch.Number
	for _, decision := range d.storyOf(r, rowKey) {
		if decision.IsRow != r.IsRow || plan.BranchOf(placeOf(decision)) != r.Branch() {
			continue
		}
		if isOfTable := plan.KindOf(r.Place) == plan.Table; isOfTable != (plan.KindOf(decision.Place) == plan.Table) ||
			(isOfTable && placeOf(decision) != r.Place) { // as several tables may refuse one row
			continue
		}
		switch {
		case decision.State != catalog.Replayed:
			standing = decision
		case decision.Batch > batch:
			d.due[decision.Batch] = append(d.due[decision.Batch], dueReplay{keep(r), decision})
			return nil
		case r.Batch.Begin.Replay: // and so this reject has come of it
			standing = nil
		}
		if decision.State == catalog.WrittenOff {
			break
		}
	}
	return standing
}

func (d *decisions) storyOf(r *catalog.Listed, rowKey uint64) story {
	sum := xxh3.Hash(r.Raw)
	for _, isOfIt := range []func(*catalog.Decision) bool{
		func(decision *catalog.Decision) bool { return !decision.IsRow || decision.Sum == sum },
		func(decision *catalog.Decision) bool {
			return decision.Key == rowKey && (decision.Corrected == nil || decision.State == catalog.WrittenOff)
		},
	} {
		if s := d.storyWith(r, isOfIt); len(s) > 0 {
			return s
		}
	}
	return nil
}

func (d *decisions) storyWith(r *catalog.Listed, isOfIt func(*catalog.Decision) bool) story {
	if input := r.Input(); input != nil {
		root := r.Source.RootAt(catalog.Place{Batch: r.Batch.Number, Index: input.File})
		ofLine := slices.Clone(d.ofRecords[root.Place][input.Line])
		return slices.DeleteFunc(ofLine, func(decision *catalog.Decision) bool { return !isOfIt(decision) })
	}
	for _, s := range slices.Backward(d.ofRows[r.Batch.Number]) {
		if slices.ContainsFunc(*s, isOfIt) {
			return *s
		}
	}
	return nil
}

// keep returns a copy that outlasts a listing.
func keep(r *catalog.Listed) *catalog.Listed {
	kept := *r
	kept.Raw, kept.Claimed = slices.Clone(r.Raw), slices.Clone(r.Claimed)
	return &kept
}
