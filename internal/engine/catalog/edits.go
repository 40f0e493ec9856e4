package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/profiles"
)

// CheckEdits refuses a workflow file that would misread what is stored.
func (l *Catalog) CheckEdits(p *plan.Plan) error {
	at := profiles.Position{File: p.File}
	if was, now := l.Settings.Dedup, p.DedupIdentity(); was != "" && now != "" && was != now {
		wayOut := "undo the change, or give the workflow a new name to start afresh"
		if by := l.Settings.DedupBy; p.DedupIdentityBy(by) == was {
			wayOut = fmt.Sprintf("to keep them where they are, set `partition: {id_fields: [%s]}`",
				strings.Join(by, ", "))
		}
		return at.Errorf(
			"the stored dedup keys are %s, and this file asks for dedup %s, so old duplicates would pass; %s",
			was, now, wayOut)
	}
	for _, b := range l.Unfinished() {
		if b.Begin.Digest != p.Digest() {
			return at.Errorf("batch %d was begun with other fields, steps or output format; "+
				"finish it with the file as it was, and then make the change", b.Number)
		}
	}
	identities := append(p.Identities(), make([]plan.Identity, len(l.Settings.Aggregates))...)
	for i, was := range l.Settings.Aggregates {
		now := identities[i]
		if j := l.heirOfCounters(i, identities); j >= 0 && (j != i || was.Counters != now.Counters) {
			return at.Errorf("aggregate %d has billed delta of %s, and this file asks aggregate %d for delta of %s, "+
				"so counters would be billed again from 0; "+
				"undo the change, or give the workflow a new name to start afresh",
				i+1, was.Counters, j+1, identities[j].Counters)
		}
		held := l.Head.Held.Sessions
		if i < len(held) && held[i] > 0 && (was.Key != now.Key || was.Values != now.Values) {
			before := "holding " + cmp.Or(was.Values, "nothing")
			after := "holding " + cmp.Or(now.Values, "nothing")
			if was.Key != now.Key {
				before, after = was.Key, cmp.Or(now.Key, "gone, or closing with each batch")
			}
			return at.Errorf("aggregate %d has open sessions (%d) %s, and this file has it %s; "+
				"close them with `weir flush` and the file as it was, and then make the change",
				i+1, held[i], before, after)
		}
	}
	return nil
}

// heirOfCounters returns the aggregate that would go on billing what aggregate i has
// billed by delta, or -1. State is kept by position, so only i itself would find it.
func (l *Catalog) heirOfCounters(i int, now []plan.Identity) int {
	was := l.Settings.Aggregates
	if was[i].Counters == "" {
		return -1
	}
	if now[i].Counters != "" {
		return i
	}
	for j, id := range now {
		if id.Counters != "" && (j >= len(was) || was[j].Counters == "") {
			return j
		}
	}
	return -1
}

// NoteRescale records that only the counters in the plan have been carried over.
func (l *Catalog) NoteRescale(p *plan.Plan) {
	now := append(p.Identities(), make([]plan.Identity, len(l.Settings.Aggregates))...)
	for i, was := range l.Settings.Aggregates {
		if was.Counters != "" && now[i].Counters == "" {
			l.Settings.Aggregates[i].LoseCounters()
		}
	}
}

// mayHoldKeys reports whether later records may have to match dedup keys, open sessions or counters.
func (l *Catalog) mayHoldKeys() bool {
	hasCounters := slices.ContainsFunc(l.Settings.Aggregates, func(id plan.Identity) bool { return id.Counters != "" })
	return l.Settings.Dedup != "" || hasCounters || l.Head.Held.Count() > 0 || len(l.Unfinished()) > 0
}

// NoteIdentities records what the steps of a batch are about to store.
func (l *Catalog) NoteIdentities(p *plan.Plan) {
	s := &l.Settings
	if !l.mayHoldKeys() {
		s.TrimmedKeys, s.TrimmedLookups = !p.Collect.KeepSpaces, true
	}
	if p.Dedup != nil {
		s.ShortNumerals = s.ShortNumerals || s.Dedup == ""
		s.Dedup, s.DedupBy = p.DedupIdentity(), p.DedupPlace()
	}
	// A step or a counter that is left out for a while finds its state again.
	for i, now := range p.Identities() {
		if i == len(s.Aggregates) {
			s.Aggregates = append(s.Aggregates, now)
		} else if now.Key != "" {
			now.Counters = cmp.Or(now.Counters, s.Aggregates[i].Counters)
			s.Aggregates[i] = now
		}
	}
}
