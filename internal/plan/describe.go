package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Describe shows the plan to its author.
func (p *Plan) Describe(topics Topics) string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-9s%s\n", label, fmt.Sprintf(format, args...))
	}
	line("workflow", "%s, in %d partitions", p.Name, p.Partition.MaxScaleFactor)
	line("collect", "%s, as %s", p.Collect.From, cmp.Or(p.Collect.Kind, "each file's extension says"))
	for i, s := range p.Stages {
		line(fmt.Sprintf("stage %d", i+1), "topic %s, %s", topics.Stage(i), p.describeRoute(s))
		if i == 0 && p.Dedup != nil {
			age := "arrival"
			if p.Dedup.TimeField >= 0 {
				age = p.Fields[p.Dedup.TimeField].Name
			}
			line("", "dedup on %s, kept %s from %s", s.list(p.Dedup.Fields, "all fields"), Duration(p.Dedup.Keep), age)
		}
		if s.Aggregate != nil {
			var values []string
			for _, call := range s.Aggregate.Values {
				argument := ""
				if call.Field >= 0 {
					argument = s.Input[call.Field].Name
				}
				values = append(values, fmt.Sprintf("%s = %s(%s)", call.Name, call.Function, argument))
			}
			line("", "aggregate by %s: %s", s.list(s.Aggregate.By, "nothing"), strings.Join(values, ", "))
		}
	}
	line("forward", "to %s, as %s", p.Forward.To, p.Forward.Kind)
	line("also", "topics %s{ledger,reports,state,rejects,backlog}", topics.prefix())
	for _, note := range p.Notes {
		line("note", "%s", note)
	}
	return b.String()
}

func (p *Plan) describeRoute(s Stage) string {
	switch {
	case s.Route == ByOrigin:
		return "spread evenly"
	case s.Route == ByFingerprint:
		return "keyed by " + s.list(p.Dedup.Fields, "all fields")
	}
	return "keyed by " + s.list(s.Key, "nothing, so in one partition")
}

func (s Stage) list(fields []int, ifNone string) string {
	var names []string
	for _, i := range fields {
		names = append(names, s.Input[i].Name)
	}
	return cmp.Or(strings.Join(names, ", "), ifNone)
}

// Duration writes a duration as a workflow file would.
func Duration(d time.Duration) string {
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d%unit.length == 0 {
			return fmt.Sprint(int64(d/unit.length), unit.name)
		}
	}
	return d.String()
}
