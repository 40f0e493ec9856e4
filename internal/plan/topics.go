package plan

import (
	"fmt"

	"example.com/weir/internal/txlog"
)

// Topics names a workflow's topics.
type Topics struct {
	Prefix string // ends in a dot
}

// TopicsOf returns the topics of the workflow with that name.
func TopicsOf(prefix, workflow string) Topics { return Topics{prefix + "." + workflow + "."} }

// Ledger is the collector's table: settings, known files and batches.
func (t Topics) Ledger() string { return t.Prefix + "ledger" }

// Reports is the stream on which partitions tell the ledger that a batch is done.
func (t Topics) Reports() string { return t.Prefix + "reports" }

// Rejects is the table of rejected records.
func (t Topics) Rejects() string { return t.Prefix + "rejects" }

// State is the workers' table.
func (t Topics) State() string { return t.Prefix + "state" }

// Stage is the stream that a stage reads, counting from 0.
func (t Topics) Stage(i int) string {
	if i == 0 {
		return t.Prefix + "inbox"
	}
	return fmt.Sprintf("%sstage-%d", t.Prefix, i+1)
}

// Group is the workers' consumer group.
func (t Topics) Group() string { return t.Prefix + "workers" }

// All lists the topics of a plan with that many stages.
func (t Topics) All(stages int) []txlog.Topic {
	all := []txlog.Topic{
		{Name: t.Ledger(), Table: true}, {Name: t.State(), Table: true}, {Name: t.Rejects(), Table: true}, {Name: t.Reports()},
	}
	for i := range stages {
		all = append(all, txlog.Topic{Name: t.Stage(i)})
	}
	return all
}
