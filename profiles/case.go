package profiles

import (
	"time"

	"example.com/weir/internal/record"
)

// Case is a test of a workflow: what happens to it, from no state at all. Its paths are from the working directory.
type Case struct {
	// Workflows is the files of a chain, each after those that feed it. None means the one under test.
	Workflows []string
	Batches   []CaseBatch
}

// CaseBatch is one run of each workflow.
type CaseBatch struct {
	At    Position
	Clock time.Time // zero means that of the batch before
	Input []string
	// References has files that stand in from now on for those of lookups and tiers, by the workflow's names for them.
	References map[string]string
	// These follow the input, in this order.
	Replay bool
	Close  string // the time to close through
	Flush  bool
}

// LoadCase reads the file of a test case. Its error holds one *Error for each mistake.
func LoadCase(path string) (*Case, error) {
	r := newReader(path)
	top, err := r.readYAML(path)
	if err != nil {
		return nil, err
	}
	c := &Case{}
	top.read(keys{
		"workflows": func(n node) { c.Workflows = each(n, node.file) },
		"batches":   func(n node) { c.Batches = each(n, node.caseBatch) },
	}, "batches")
	return c, r.mistakes()
}

func (n node) caseBatch() CaseBatch {
	b := CaseBatch{At: n.at, References: map[string]string{}}
	n.read(keys{
		"clock": func(n node) {
			var clock record.Value
			if err := (&record.Parser{Type: record.Timestamp}).Parse([]byte(n.text()), &clock); err != nil {
				n.failf("%v", err)
			}
			b.Clock = clock.Time()
		},
		"input":      func(n node) { b.Input = each(n, node.file) },
		"references": func(n node) { n.pairs(func(name string, file node) { b.References[name] = file.file() }) },
		"replay":     func(n node) { b.Replay = n.bool() },
		"close":      func(n node) { b.Close = n.text() },
		"flush":      func(n node) { b.Flush = n.bool() },
	})
	return b
}
