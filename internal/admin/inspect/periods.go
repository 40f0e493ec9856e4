package inspect

import (
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
)

// Period is how many windows of an aggregate are open with one start and end. Sessions have neither.
type Period struct {
	Aggregate int       `json:"aggregate" jsonschema:"from 1, as the audit lists them"`
	Branch    string    `json:"branch,omitempty"`
	Start     time.Time `json:"start,omitzero"`
	End       time.Time `json:"end,omitzero"`
	Zone      string    `json:"zone,omitempty" jsonschema:"of its windows"`
	Manual    bool      `json:"manual,omitempty" jsonschema:"only a close ends them, and no flush"`
	Open      int       `json:"open"`
}

// Periods counts open sessions and windows. The zero value has none.
type Periods struct {
	List  []Period
	index map[Period]int
}

// Add counts some more.
func (p *Periods) Add(more Period) {
	key := more
	key.Start, key.End, key.Open = key.Start.UTC(), key.End.UTC(), 0
	at, found := p.index[key]
	if !found {
		if p.index == nil {
			p.index = map[Period]int{}
		}
		at, p.index[key], p.List = len(p.List), len(p.List), append(p.List, key)
	}
	p.List[at].Open += more.Open
}

// periodOf takes the row that a session would make. A window's start and end follow its key.
func periodOf(row []record.Value, spec *aggregate.Spec, hidden []bool) Period {
	p := Period{Manual: spec.Rules.Manual, Open: 1}
	if at := len(spec.By); spec.Rules.Window != nil && !hidden[at] {
		p.Start, p.End = row[at].Time(), row[at+1].Time()
		p.Zone = spec.Rules.Window.Zone.String()
	}
	return p
}
