package plan

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
)

// Digest stands for all that a batch in flight depends on: what frames carry,
// what the stages do with it, and how the output is written. Collector and
// workers must agree on it from the start of a batch to its end.
func (p *Plan) Digest() string {
	text := fmt.Sprint(p.DedupIdentity(), p.Output, p.Forward.Kind, p.Forward.Delimiter)
	if p.Dedup != nil {
		text += fmt.Sprint(p.Dedup.TimeField)
	}
	for _, s := range p.Stages {
		text += fmt.Sprint(s.Input, s.Route, s.Key, s.Carry)
		if s.Aggregate != nil {
			text += fmt.Sprint(*s.Aggregate)
		}
	}
	return fmt.Sprintf("%016x", xxh3.HashString(text))
}

// DedupIdentity spells out what the stored dedup keys mean and where they are.
// If it changed, old duplicates would pass unnoticed. It is empty with no dedup.
func (p *Plan) DedupIdentity() string {
	if p.Dedup == nil {
		return ""
	}
	typed := func(fields []int) string {
		var parts []string
		for _, i := range fields {
			parts = append(parts, fmt.Sprintf("%s (%s)", record.Fold(p.Fields[i].Name), p.Fields[i].Type))
		}
		return strings.Join(parts, ", ")
	}
	identity := "on " + typed(p.Dedup.Fields)
	if len(p.Dedup.Fields) == 0 {
		var altered []int
		for i, f := range p.Fields {
			if f.Type != record.String || record.Fold(f.From) != record.Fold(f.Name) {
				altered = append(altered, i)
			}
		}
		p.sortByName(altered)
		identity = strings.TrimSuffix("on all fields, with "+typed(altered), ", with ")
	}
	if first := p.Stages[0]; first.Route == ByKey {
		identity += ", partitioned by " + typed(first.Key)
	}
	if p.Dedup.TimeField >= 0 {
		return identity + ", aged by record time"
	}
	return identity + ", aged by arrival"
}
