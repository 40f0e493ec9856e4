package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/plan/signature"
	"example.com/weir/internal/record"
	"example.com/weir/partition"
)

// Identity stands for what a stage's stored state means. It is zero if nothing outlives a batch.
type Identity = signature.Identity

// Levels starts the Counters in the Identity of an aggregate that has time_weighted.
const Levels = signature.Levels

// Homes has, by a stage's name, the name that its state is stored under, where that is another.
// So a stage that moves into a branch, or whose branch is renamed, keeps its state.
type Homes map[string]string

// findMeanings works out what the stored state of each stage means, and what records are dated by.
func (p *planner) findMeanings() {
	facts := p.facts()
	for i, s := range p.Stages {
		if s.Aggregate != nil || s.Balance != nil || s.Dedup != nil {
			p.Stages[i].Identity = facts.Identity(s.Segment)
		}
	}
	if slot := p.Dating.Slot; slot >= len(p.Fields) {
		p.Dating.Meaning = facts.InputMeaning(slot)
	} else if slot >= 0 {
		p.Dating.Meaning = reading(p.Fields[slot])
	}
}

// Stateful returns the stages that keep state between batches, besides the keys of Plan.Dedup.
func (p *Plan) Stateful() (stages []*Stage) {
	for i := range p.Stages {
		if p.Stages[i].Identity.Key != "" {
			stages = append(stages, &p.Stages[i])
		}
	}
	return stages
}

// KeySpace returns where a stage keeps its state.
func (s *Stage) KeySpace(homes Homes) aggregate.KeySpace {
	number, name, hash := signature.KeySpace(s.HomeIn(homes), s.Identity)
	return aggregate.KeySpace{Number: number, Name: name, Hash: hash}
}

// HomeIn returns the name that the stage's state is stored under.
func (s *Stage) HomeIn(homes Homes) string { return cmp.Or(homes[s.Name], s.Name) }

// Describe names a stage that keeps state to people.
func Describe(name string) string {
	text := strings.ReplaceAll(path.Base(name), "-", " ")
	if branch := BranchOf(name); branch != "" {
		text += " of the branch " + branch
	}
	return text
}

// ParseKey reads the first few values of a key with some columns. It reports false if no key can start with them.
func ParseKey(texts []string, by []Column) (key []record.Value, ok bool) {
	if len(texts) > len(by) {
		return nil, false
	}
	key = make([]record.Value, len(texts))
	for i, text := range texts {
		if key[i], ok = by[i].Parse(text); !ok {
			return nil, false
		}
	}
	return key, true
}

// Parse reads a value as an operator would type it. It reports false for one that the column cannot have.
func (c Column) Parse(text string) (v record.Value, ok bool) {
	parser := record.Parser{Type: c.Type, Zone: c.zone}
	err := parser.Parse([]byte(text), &v)
	return v, err == nil
}

// By returns the slots that a stage's aggregate or balance has a group for each value of.
func (s *Stage) By() []int {
	if s.Balance != nil {
		return s.Balance.By
	}
	return s.Aggregate.By
}

// BucketOf returns the bucket of the group whose By slots have some values.
func (s *Stage) BucketOf(by []record.Value) partition.Bucket {
	var fields []int // the stage's key, within the group's
	for _, slot := range s.Key {
		fields = append(fields, slices.Index(s.By(), slot))
	}
	return partition.BucketOf(record.AppendKey(nil, by, fields))
}
