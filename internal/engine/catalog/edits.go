package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/profiles"
)

// CheckEdits refuses a workflow file that would misread what is stored.
func (l *Catalog) CheckEdits(p *plan.Plan) error {
	at := profiles.Position{File: p.File}
	if was, now := l.Settings.Dedup, p.DedupIdentity(); was != "" && now != "" && was != now {
		wayOut := "undo the change, or " + byRerun
		if by := l.Settings.DedupBy; p.DedupIdentityBy(by) == was {
			wayOut = fmt.Sprintf("to keep them where they are, set `partition: {id_fields: [%s]}`",
				strings.Join(by, ", "))
		}
		return at.Errorf(
			"the stored dedup keys are %s, and this file asks for dedup %s, so old duplicates would pass; %s",
			was, now, wayOut)
	}
	if err := l.CheckUnfinished(p); err != nil {
		return err
	}
	if err := l.checkStates(p); err != nil {
		return at.Errorf("%v", err)
	}
	return nil
}

// byRerun is the way on from any edit that is refused.
const byRerun = "apply it to what has been collected too, with `weir rerun` (try --dry-run first)"

// CheckUnfinished is the part of CheckEdits that holds for a rerun too.
func (l *Catalog) CheckUnfinished(p *plan.Plan) error {
	for _, b := range l.Unfinished() {
		if b.Begin.Digest != p.Digest() {
			return profiles.Position{File: p.File}.Errorf(
				"batch %d was begun with other fields, steps or output format; "+
					"finish it with the file as it was, and then make the change", b.Number)
		}
	}
	return nil
}

// checkStates refuses a plan that would misread or lose what a stage has stored.
func (l *Catalog) checkStates(p *plan.Plan) error {
	heirs, open := l.heirs(p), l.holdings(p).Sessions
	inherited := slices.Collect(maps.Values(heirs))
	arriving := slices.DeleteFunc(l.newStages(p), func(stage *plan.Stage) bool { return heirs[stage.Name] != "" })
	for _, was := range l.states() {
		if slices.Contains(inherited, was.Name) {
			continue
		}
		// A branch may go with what it holds, which is kept for its return, unless this may be a new name for it.
		branch := plan.BranchOf(was.Name)
		if branch != "" && p.Named(branch+"/") == nil {
			i := slices.IndexFunc(arriving, sameKind(was))
			if i >= 0 && !was.Left && (open[was.Name] > 0 || was.Counters != "") {
				return errMayBeRenamed(branch, arriving[i])
			}
			continue
		}
		heir := l.heirOfCounters(p, was, arriving)
		if heir != nil && (heir.Name != was.Name || heir.Identity.Counters != was.Counters) {
			return errCounters(was, heir)
		}
		var now plan.Identity
		if i := slices.IndexFunc(p.Stages, func(s plan.Stage) bool { return s.Name == was.Name }); i >= 0 {
			now = p.Stages[i].Identity
		}
		if open[was.Name] > 0 && (was.Key != now.Key || was.Values != now.Values) {
			return errOpenSessions(was, now, open[was.Name])
		}
	}
	i := slices.IndexFunc(arriving, func(stage *plan.Stage) bool { return stage.Dedup != nil })
	if i >= 0 && l.Settings.Dedup != "" && p.Dedup == nil {
		return fmt.Errorf("the stored dedup keys are of the steps before any branches or explode, and %s "+
			"would not see them, so old duplicates would pass; keep dedup where it was, or %s",
			plan.Describe(arriving[i].Name), byRerun)
	}
	return nil
}

func errMayBeRenamed(branch string, arriving *plan.Stage) error {
	return fmt.Errorf("the branch %s has state and is gone from this file, and %s is new and not the same, "+
		"so it is not clear whether that should go on from the state; make two edits, with a batch between them: "+
		"rename the branch and then change it, or add the new one and then remove the old. Or %s",
		branch, plan.Describe(arriving.Name), byRerun)
}

func sameKind(s State) func(*plan.Stage) bool {
	return func(stage *plan.Stage) bool { return plan.KindOf(stage.Name) == plan.KindOf(s.Name) }
}

// heirOfCounters returns the stage that would go on from the counters, balances or keys of a state, or nil.
// Only one of the same name would find them.
func (l *Catalog) heirOfCounters(p *plan.Plan, was State, arriving []*plan.Stage) *plan.Stage {
	if was.Counters == "" {
		return nil
	}
	var heir *plan.Stage
	for _, stage := range p.Stateful() {
		own, _ := l.stateNamed(stage.Name)
		inPlace := plan.BranchOf(stage.Name) == plan.BranchOf(was.Name) ||
			(!was.Left && slices.Contains(arriving, stage))
		switch {
		case stage.Identity.Counters == "" || !sameKind(was)(stage):
		case stage.Name == was.Name:
			return stage
		case heir == nil && own.Counters == "" && inPlace:
			heir = stage
		}
	}
	return heir
}

func errCounters(was State, heir *plan.Stage) error {
	text := "%s has billed delta of %s, and this file asks %s for delta of %s, so counters would be billed again from 0"
	if strings.HasPrefix(was.Counters, plan.Levels) {
		text = "%s has stored the %s, and this file has %s with %s, so they would begin again from 0"
	}
	switch plan.KindOf(was.Name) {
	case plan.Balanced:
		text = "%s has stored balances %s, and this file has %s %s, so they would begin again from 0"
	case plan.Deduped:
		text = "%s has stored keys %s, and this file has %s %s, so old duplicates would pass"
	default:
	}
	return fmt.Errorf(text+"; undo the change, or %s",
		plan.Describe(was.Name), was.Counters, plan.Describe(heir.Name), heir.Identity.Counters, byRerun)
}

func errOpenSessions(was State, now plan.Identity, open int64) error {
	before := "holding " + cmp.Or(was.Values, "nothing")
	after := "holding " + cmp.Or(now.Values, "nothing")
	if was.Key != now.Key {
		before, after = was.Key, cmp.Or(now.Key, "gone, or closing with each batch")
	}
	return fmt.Errorf("%s has open sessions (%d) %s, and this file has it %s; undo the change, or %s",
		plan.Describe(was.Name), open, before, after, byRerun)
}

// mayHoldKeys reports whether later records may have to match dedup keys, open sessions or counters.
func (l *Catalog) mayHoldKeys() bool {
	hasCounters := slices.ContainsFunc(l.Settings.States, func(s State) bool { return s.Counters != "" })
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
	l.noteStates(p)
}
