package catalog

import (
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/engine/plan"
)

// State and rejects are stored by the names of segments. Two edits change those names and nothing else:
// renaming a branch, and moving steps into a branch or out of one. This file recognises them.

// Rename is the segments and branches that had new names from a batch on.
type Rename struct {
	Batch uint64            `json:"batch"`
	Names map[string]string `json:"names"` // by the old one. That of a branch ends in a slash
}

// pairs returns, by each of some that leave, the one that arrives and is alike, where neither has another match.
func pairs(leaving, arriving []string, alike func(was, now string) bool) map[string]string {
	paired := map[string]string{}
	for _, was := range leaving {
		matches := slices.DeleteFunc(slices.Clone(arriving), func(now string) bool { return !alike(was, now) })
		isRival := func(other string) bool { return other != was && alike(other, matches[0]) }
		if len(matches) == 1 && !slices.ContainsFunc(leaving, isRival) {
			paired[was] = matches[0]
		}
	}
	return paired
}

// renamedBranches has the new name of each branch that a plan has just as it was written, under another.
func (l *Catalog) renamedBranches(p *plan.Plan) map[string]string {
	before, after := l.Settings.Branches, p.BranchDigests
	onlyIn := func(some, others map[string]string) []string {
		return slices.DeleteFunc(slices.Collect(maps.Keys(some)), func(name string) bool { return others[name] != "" })
	}
	alike := func(was, now string) bool { return before[was] == after[now] }
	return pairs(onlyIn(before, after), onlyIn(after, before), alike)
}

// heirs has, for each new stage that takes over the state of one that is leaving, the name of that one.
func (l *Catalog) heirs(p *plan.Plan) map[string]string {
	var leaving, arriving []string
	identities := map[string]plan.Identity{}
	for _, s := range l.states() {
		if !s.Left && p.Named(s.Name) == nil {
			leaving, identities[s.Name] = append(leaving, s.Name), s.Identity
		}
	}
	for _, stage := range l.newStages(p) {
		arriving, identities[stage.Name] = append(arriving, stage.Name), stage.Identity
	}
	renamed, open := l.renamedBranches(p), l.holdings(p).Sessions
	alike := func(was, now string) bool {
		from, to := plan.BranchOf(was), plan.BranchOf(now)
		moved := from != to && (plan.IsWithin(from, to) || plan.IsWithin(to, from))
		a, b := identities[was], identities[now]
		if open[was] == 0 { // so its values are free to change
			a.Values = b.Values
		}
		return a == b && plan.KindOf(was) == plan.KindOf(now) && (moved || (to != "" && renamed[from] == to))
	}
	heirs := map[string]string{}
	for was, now := range pairs(leaving, arriving, alike) {
		heirs[now] = was
	}
	return heirs
}

// withRenames returns those that there have been, and any that a plan would make with the next batch.
func (l *Catalog) withRenames(p *plan.Plan, batch uint64) []Rename {
	names := map[string]string{}
	for was, now := range l.renamedBranches(p) {
		names[was+"/"] = now + "/"
	}
	for now, was := range l.heirs(p) {
		names[was] = now
	}
	if len(names) == 0 {
		return l.Settings.Renames
	}
	return append(slices.Clone(l.Settings.Renames), Rename{batch, names})
}

// Places returns what gives the name, in a plan, of the segment where a reject goes on.
func (l *Catalog) Places(p *plan.Plan) func(*Listed) string {
	nameNow := l.NamesIn(p)
	return func(reject *Listed) string { return nameNow(reject.Place, reject.Batch.Number) }
}

// NamesIn returns what gives the name, in a plan, of a segment of an earlier batch.
func (l *Catalog) NamesIn(p *plan.Plan) func(place string, batch uint64) string {
	renames := l.withRenames(p, l.Head.Batch+1)
	return func(place string, batch uint64) string {
		for _, r := range renames {
			branch := plan.BranchOf(place) + "/"
			switch {
			case r.Batch <= batch:
			case r.Names[place] != "":
				place = r.Names[place]
			case r.Names[branch] != "":
				place = r.Names[branch] + strings.TrimPrefix(place, branch)
			}
		}
		return place
	}
}
