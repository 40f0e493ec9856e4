// Package plan turns a workflow's steps into stages.
//
// A stage is the work between two topics. Its key is always a part of the fields
// of each step in it, so the records that a step must see together reach the same
// partition whatever the workflow file prefers.
package plan

import (
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// Plan is a workflow, ready to run.
//
// A row is a slice of values. An input row holds Fields, then the dedup key,
// then any columns that pass through. An aggregate makes rows of a new shape.
type Plan struct {
	*profiles.Workflow
	Fields []profiles.Field // declared, or else mentioned by a step and read as text
	Dedup  *Dedup           // runs in the first stage
	Stages []Stage
	// Output is the last aggregate's columns. With none, input rows are the output.
	Output []Column
	Notes  []string // what the author might not expect
}

// Dedup is the dedup step, over an input row.
type Dedup struct {
	Fields    []int // empty means all, also those that pass through
	Keep      time.Duration
	TimeField int // -1 means by arrival
}

// Stage is one pass over a topic.
type Stage struct {
	// Input is the shape of the rows sent here, short of columns that pass through.
	Input []Column
	Route Route
	Key   []int
	// Carry is the fields that travel. The rest arrive as null.
	Carry     []int
	Aggregate *aggregate.Spec
}

// Route is how a row finds its partition.
type Route uint8

// The routes.
const (
	ByKey         Route = iota // the hash of the stage's Key
	ByFingerprint              // the hash of all the dedup fields
	ByOrigin                   // any even spread will do
)

// Column is a named, typed place in a row.
type Column struct {
	Name string
	Type record.Type
}

// WithPartitions returns the plan for another number of partitions.
func (p *Plan) WithPartitions(n int) *Plan {
	plan, workflow := *p, *p.Workflow
	workflow.Partition.MaxScaleFactor, plan.Workflow = n, &workflow
	return &plan
}

// KeySlot is where an input row holds its dedup key.
func (p *Plan) KeySlot() int { return len(p.Fields) }

// FirstExtra is where the columns that pass through begin in an input row.
func (p *Plan) FirstExtra() int { return len(p.Fields) + 1 }

// ReadsAllColumns reports whether columns that no step mentions matter.
func (p *Plan) ReadsAllColumns() bool {
	return p.Output == nil || (p.Dedup != nil && len(p.Dedup.Fields) == 0)
}

// Carried returns the fields that travel to a stage, in a batch with that many
// columns passing through.
func (p *Plan) Carried(stage, extras int) []int {
	carry := p.Stages[stage].Carry
	if p.Output == nil {
		carry = carry[:len(carry):len(carry)]
		for i := range extras {
			carry = append(carry, p.FirstExtra()+i)
		}
	}
	return carry
}
