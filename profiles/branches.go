package profiles

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Branches can hold branches, to this depth.
const maxBranchDepth = 3

// Branch is steps and a destination of their own, which get every record that the steps before them let through.
type Branch struct {
	Name    string
	At      Position
	When    *Ref   // nil means all
	Steps   []Step // the key dedup is the first
	Forward Forward
	// Digest is of all that is written for it but its name, its forward and its own branches.
	Digest string
}

// EndInBranches reports whether the last of some steps is branches, so that no forward follows them.
func EndInBranches(steps []Step) bool { return len(steps) > 0 && steps[len(steps)-1].Branches != nil }

func (n node) branches() (all []Branch) {
	if n.branchDepth == maxBranchDepth {
		n.failf("branches can be nested %d deep", maxBranchDepth)
		return nil
	}
	if n.shape != nil && n.branchDepth > 0 { // the schema lets anything pass here, or it would be vast
		return nil
	}
	n.branchDepth++
	defer func() { n.branchDepth-- }()
	n.pairs(func(name string, value node) {
		if !validName.MatchString(name) {
			value.failf("%q is not a valid name; use up to 64 letters, digits, - and _", name)
		}
		all = append(all, value.branch(name))
	})
	if all == nil {
		n.failf("needs at least one branch: its name, with its steps and forward indented below it")
	}
	return all
}

func (n node) branch(name string) Branch {
	b := Branch{Name: name, At: n.at}
	var dedup []Step
	n.readEndingInForward(&b.Steps, &b.Forward, keys{
		"when":  func(n node) { b.When = new(n.expression()) },
		"dedup": func(n node) { dedup = []Step{{At: n.at, Dedup: n.orProfile("dedup").dedup()}} },
	})
	b.Steps = append(dedup, b.Steps...)
	written := sha256.New()
	for _, item := range slices.Concat(n.itemsOf("when"), n.itemsOf("dedup"), n.itemsOf("steps")) {
		var value any
		if !item.isBranches() && item.yaml.Decode(&value) == nil {
			fmt.Fprintf(written, "%q\n", value)
		}
	}
	b.Digest = fmt.Sprintf("%.8x", written.Sum(nil))
	return b
}

// readEndingInForward reads a workflow or a branch, whose steps end in either a forward or branches.
func (n node) readEndingInForward(steps *[]Step, to *Forward, known keys, required ...string) {
	var forward *node
	known["steps"] = func(n node) { *steps = n.steps() }
	known["forward"] = func(n node) { *to, forward = n.forward(keys{}), &n }
	if n.shape == nil && !n.hasBranches() {
		required = append(required, "forward")
	}
	n.read(known, required...)
	if forward != nil && EndInBranches(*steps) {
		forward.failf("each branch has its own forward, so leave this one out; " +
			"to keep the records as they are, add a branch with no steps")
	}
}

// hasBranches looks ahead, at the steps as they are written.
func (n node) hasBranches() bool {
	return slices.ContainsFunc(n.itemsOf("steps"), node.isBranches)
}

func (n node) isBranches() bool { return n.yaml.Kind == yaml.MappingNode && n.has("branches") }

// eachStep visits some steps, and those of their branches.
func eachStep(steps []Step, visit func(Step)) {
	for _, step := range steps {
		visit(step)
		for _, branch := range step.Branches {
			eachStep(branch.Steps, visit)
		}
	}
}

// firstWithManifests returns the first destination of a branch that is files, or else a table, or else none.
func firstWithManifests(steps []Step) (first Forward) {
	eachStep(steps, func(step Step) {
		for _, b := range step.Branches {
			isFirst := first.To == ""
			if (isFirst && b.Forward.IsTable()) || ((isFirst || first.IsTable()) && b.Forward.IsFiles()) {
				first = b.Forward
			}
		}
	})
	return first
}
