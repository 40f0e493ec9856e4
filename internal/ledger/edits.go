package ledger

import (
	"cmp"
	"fmt"
	"strings"

	"example.com/weir/internal/plan"
	"example.com/weir/profiles"
)

// CheckEdits refuses a workflow file that would misread what is stored.
func (l *Ledger) CheckEdits(p *plan.Plan) error {
	at := profiles.Position{File: p.File}
	if was, now := l.Settings.Dedup, p.DedupIdentity(); was != "" && now != "" && was != now {
		wayOut := "undo the change, or give the workflow a new name to start afresh"
		if by := l.Settings.DedupBy; p.DedupIdentityBy(by) == was {
			wayOut = fmt.Sprintf("to keep them where they are, set `partition: {id_fields: [%s]}`", strings.Join(by, ", "))
		}
		return at.Errorf("the stored dedup keys are %s, and this file asks for dedup %s, so old duplicates would pass; %s", was, now, wayOut)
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
		if was.Counters != "" && now.Counters != "" && (was.Key != now.Key || was.Counters != now.Counters) {
			return at.Errorf("aggregate %d has billed delta of %s, %s, and this file asks for delta of %s, %s, so counters would be billed "+
				"again from 0; undo the change, or give the workflow a new name to start afresh", i+1, was.Counters, was.Key, now.Counters, now.Key)
		}
		if held := l.Head.Held.Sessions; i < len(held) && held[i] > 0 && (was.Key != now.Key || was.Values != now.Values) {
			return at.Errorf("aggregate %d has open sessions (%d) %s, and this file has it %s; "+
				"close them with `weir flush` and the file as it was, and then make the change", i+1, held[i], describe(was), describe(now))
		}
	}
	return nil
}

func describe(id plan.Identity) string {
	if id.Key == "" {
		return "gone, or closing with each batch"
	}
	return fmt.Sprintf("%s, holding %s", id.Key, cmp.Or(id.Values, "nothing"))
}

// NoteIdentities records what the steps of a batch are about to store.
func (l *Ledger) NoteIdentities(p *plan.Plan) {
	s := &l.Settings
	if p.Dedup != nil {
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
