package correction

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// The fates, from the one that says most about a record with several.
const (
	rejected  = "rejected"
	accepted  = "accepted"
	duplicate = "duplicate"
	filtered  = "filtered"
	backedOut = "backed_out"
)

// Found is an input record, and what became of it in one batch.
type Found struct {
	Batch  uint64 `json:"batch"`
	File   string `json:"file"`
	Line   int64  `json:"line"`
	Raw    string `json:"raw"`
	Fate   string `json:"fate" jsonschema:"accepted, filtered, rejected, duplicate or backed_out"`
	Reason string `json:"reason"`

	// Conflict means that it is a duplicate which differs from the record kept.
	Conflict bool `json:"conflict,omitempty"`

	// Kept means that it is the one that counts, among the records with a duplicate's key.
	Kept bool `json:"kept,omitempty"`

	// DuplicateOf is the file that its own is a copy of, if that is why it is a duplicate.
	DuplicateOf string `json:"duplicate_of,omitempty"`

	// Outcomes has each of its ways, where routes, branches or explode have given it several.
	Outcomes []Outcome `json:"outcomes,omitempty"`
}

// Outcome is the end of one of a record's ways.
type Outcome struct {
	Branch string `json:"branch,omitempty"`
	Fate   string `json:"fate"`
	Reason string `json:"reason"`

	Conflict bool `json:"conflict,omitempty"`

	counted  bool   // by an aggregate, which may yet turn it away
	original string // of its file
}

func (f *Found) add(o Outcome) { f.Outcomes = append(f.Outcomes, o) }

// reject puts an outcome in the place of what the record was thought to have had in its branch.
func (f *Found) reject(o Outcome) {
	for _, is := range []func(Outcome) bool{
		func(was Outcome) bool { return was.Fate == rejected && !was.counted },
		func(was Outcome) bool { return was.counted && was.Fate == accepted },
	} {
		i := slices.IndexFunc(f.Outcomes, func(was Outcome) bool { return was.Branch == o.Branch && is(was) })
		if i >= 0 {
			f.Outcomes[i] = o
			return
		}
	}
	f.add(o)
}

// conclude sums up the outcomes.
func (f *Found) conclude() {
	slices.SortStableFunc(f.Outcomes, func(a, b Outcome) int {
		return cmp.Or(cmp.Compare(a.Branch, b.Branch), cmp.Compare(a.Reason, b.Reason))
	})
	for _, fate := range []string{rejected, accepted, duplicate, filtered, backedOut} {
		var reasons []string
		for _, o := range f.Outcomes {
			if o.Fate == fate {
				reasons = append(reasons, strings.TrimPrefix(o.Branch+": "+o.Reason, ": "))
			}
		}
		if reasons != nil {
			f.Fate, f.Reason = fate, strings.Join(slices.Compact(reasons), "; ")
			break
		}
	}
	if len(f.Outcomes) == 1 {
		f.Outcomes = nil
	}
}

// addOutcome enters what a segment has made of a record, unless that goes on.
func (f *finder) addOutcome(found *Found, s *plan.Segment, o steps.Outcome) {
	switch o.Fate {
	case tally.Filtered:
		reason := "a step has dropped it"
		if o.Reason != nil {
			reason = o.Reason.Error()
		}
		found.add(Outcome{Branch: s.Branch, Fate: filtered, Reason: reason})
	case tally.Rejected:
		found.add(Outcome{Branch: s.Branch, Fate: rejected, Reason: f.text(o.Reason.Error())})
	case tally.Duplicate:
		reason := whyDuplicate(s, f.batch.plan.Stages[s.RunsIn].Dedup)
		found.add(Outcome{Branch: s.Branch, Fate: duplicate, Reason: reason})
	default:
	}
}

func whyDuplicate(s *plan.Segment, d *plan.Dedup) string {
	var names []string
	for _, slot := range d.Slots {
		names = append(names, s.Columns[slot].Name)
	}
	return "the record that counts has the same " + cmp.Or(strings.Join(names, ", "), "fields")
}

// addListed adds what the reject logs know of some records of the batch.
func (f *finder) addListed(records map[record.Origin]*Found) error {
	rejects, err := f.view(f.Topics.Rejects(), 0)
	if err != nil {
		return err
	}
	duplicates, err := f.view(f.Topics.Duplicates(), 0)
	if err != nil {
		return err
	}
	only := func(add func(*Found, *catalog.Listed)) func(*catalog.Listed) error {
		return func(r *catalog.Listed) error {
			if input := r.Input(); input != nil && records[*input] != nil {
				add(records[*input], r)
			}
			return nil
		}
	}
	filter := catalog.Filter{Batch: f.batch.number}
	if _, err := f.catalog.Rejects(rejects).Walk(filter, catalog.Walk{}, only(f.addReject)); err != nil {
		return err
	}
	filter.Conflicts = true
	_, err = f.catalog.Duplicates(duplicates).Walk(filter, catalog.Walk{}, only(func(found *Found, r *catalog.Listed) {
		for i, o := range found.Outcomes {
			if o.Fate == duplicate && o.Branch == r.Branch() {
				found.Outcomes[i].Reason += ", and differs from it"
				found.Conflict, found.Outcomes[i].Conflict = true, true
			}
		}
	}))
	return err
}

// isRestated reports whether a reject is a late record that a correction has counted in an earlier batch.
func isRestated(r *catalog.Listed) bool {
	return r.Resolution.State == catalog.Replayed && r.Resolution.Batch < r.Batch.Number
}

func (f *finder) addReject(found *Found, r *catalog.Listed) {
	o := Outcome{Branch: r.Branch(), Fate: rejected, counted: true}
	switch state := r.Resolution; {
	case isRestated(r):
		o.Fate, o.counted = accepted, false
		o.Reason = fmt.Sprint("it came late, and has corrected its row in batch ", state.Batch)
	case state.State == catalog.Replayed:
		o.Reason = fmt.Sprintf("%s [%s, replayed in batch %d]", f.text(r.Reason), r.ID(), state.Batch)
	default:
		o.Reason = fmt.Sprintf("%s [%s, %s]", f.text(r.Reason), r.ID(), strings.ReplaceAll(state.State, "_", " "))
	}
	found.reject(o)
}
