package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/profiles"
)

// State is what one stage keeps between batches.
type State struct {
	plan.Identity
	// Name is the stage's. Catalog version 3 has none, and lists aggregates by their numbers.
	Name string `json:"name,omitempty"`
	// Home is the name that it is stored under, if that is another.
	Home string `json:"home,omitempty"`
	Left bool   `json:"left,omitempty"` // the latest batch did not have it
}

// states returns those that there are, with their names.
func (l *Catalog) states() (all []State) {
	for i, s := range l.Settings.States {
		s.Name = cmp.Or(s.Name, plan.AggregateName(i+1))
		if s.Key != "" {
			all = append(all, s)
		}
	}
	return all
}

func (l *Catalog) stateNamed(name string) (State, bool) {
	all := l.states()
	if i := slices.IndexFunc(all, func(s State) bool { return s.Name == name }); i >= 0 {
		return all[i], true
	}
	return State{}, false
}

// newStages returns those of a plan that have stored nothing under their names.
func (l *Catalog) newStages(p *plan.Plan) []*plan.Stage {
	return slices.DeleteFunc(p.Stateful(), func(stage *plan.Stage) bool {
		_, known := l.stateNamed(stage.Name)
		return known
	})
}

// Homes returns where the stages of a plan keep their state.
func (l *Catalog) Homes(p *plan.Plan) (homes plan.Homes) {
	heirs := l.heirs(p)
	for _, stage := range p.Stateful() {
		home := stage.Name
		if s, known := l.stateNamed(cmp.Or(heirs[stage.Name], stage.Name)); known {
			home = cmp.Or(s.Home, s.Name)
		} else {
			for slices.ContainsFunc(l.states(), func(s State) bool { return s.Home == home }) {
				home += "+" // the stage that had this name has taken its state along
			}
		}
		if home == stage.Name {
			continue
		}
		if homes == nil {
			homes = plan.Homes{}
		}
		homes[stage.Name] = home
	}
	return homes
}

// noteStates records what the stages of a batch are about to store.
// A step or a counter that is left out for a while finds its state again.
func (l *Catalog) noteStates(p *plan.Plan) {
	head := &l.Head
	heirs, homes, renames := l.heirs(p), l.Homes(p), l.withRenames(p, head.Batch)
	if len(l.Unfinished()) == 0 { // or else the plan is theirs
		head.Held, head.Parked = l.heldIn(p)
		head.HeldBy = accountsOf(p)
	}
	states := l.states()
	for i := range states {
		states[i].Left = true
	}
	for _, stage := range p.Stateful() {
		now := State{Identity: stage.Identity, Name: stage.Name, Home: homes[stage.Name]}
		was := cmp.Or(heirs[stage.Name], stage.Name)
		if i := slices.IndexFunc(states, func(s State) bool { return s.Name == was }); i >= 0 {
			now.Counters = cmp.Or(now.Counters, states[i].Counters)
			states[i] = now
		} else {
			states = append(states, now)
		}
	}
	l.Settings.Renames, l.Settings.Branches = renames, p.BranchDigests
	l.Settings.States = states
}

// LeftOpen describes the sessions that are open in branches which a plan does not have.
func (l *Catalog) LeftOpen(p *plan.Plan) (warnings []string) {
	_, parked := l.heldIn(p)
	for _, name := range slices.Sorted(maps.Keys(parked.Sessions)) {
		warnings = append(warnings, fmt.Sprintf("the branch %s has left the workflow with open sessions (%d), "+
			"which are kept and not billed; to bill them, "+
			"put it back and run `weir close` or `weir flush` with --branch %[1]s",
			plan.BranchOf(name), parked.Sessions[name]))
	}
	return warnings
}

// CheckRescale refuses to leave behind what is open in a branch that the plan does not have.
func (l *Catalog) CheckRescale(p *plan.Plan) error {
	if left := l.LeftOpen(p); left != nil {
		return profiles.Position{File: p.File}.Errorf("a rescale would lose them: %s", left[0])
	}
	return nil
}

// NoteRescale records that only the counters, balances and keys in the plan have been carried over.
func (l *Catalog) NoteRescale(p *plan.Plan) {
	heirs, states := l.heirs(p), l.states()
	for i, was := range states {
		carried := slices.ContainsFunc(p.Stateful(), func(stage *plan.Stage) bool {
			return cmp.Or(heirs[stage.Name], stage.Name) == was.Name && stage.Identity.Counters != ""
		})
		if was.Counters != "" && !carried {
			states[i].LoseCounters()
		}
	}
	l.Settings.States = states
}
