package plan

import (
	"maps"
	"path"
	"slices"

	"example.com/weir/profiles"
)

// Each branch has an output, and most have a stage.
const maxBranches = 32

// branches plans a step that hands every row to each of some branches.
func (p *planner) branches(all []profiles.Branch) error {
	p.endSegment(Branched)
	fork := p.line
	for _, b := range all {
		if len(p.Branches()) == maxBranches {
			return b.At.Errorf("a workflow can have at most %d branches", maxBranches)
		}
		p.line = fork
		p.expressions, p.totals, p.counts = maps.Clone(fork.expressions), slices.Clone(fork.totals), map[Kind]int{}
		p.routed = false // a branch's dedup is for that branch alone
		if err := p.branch(b); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) branch(b profiles.Branch) error {
	outer := p.segment.Branch
	p.continueShape(Branched, path.Join(outer, b.Name))
	if p.BranchDigests == nil {
		p.BranchDigests = map[string]string{}
	}
	p.BranchDigests[p.segment.Branch] = p.BranchDigests[outer] + b.Digest
	p.endGiven()
	for i := range p.totals {
		if t := &p.totals[i]; t.account >= 0 {
			t.account, t.begins = p.openTotal(i), true
		}
	}
	if b.When != nil {
		if err := p.filter("when", *b.When); err != nil {
			return err
		}
	}
	return p.steps(b.Steps, b.Forward, b.At)
}
