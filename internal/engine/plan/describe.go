package plan

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/weir/internal/record"
)

// Describe shows the plan to its author.
func (p *Plan) Describe(topics Topics) string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-9s%s\n", label, fmt.Sprintf(format, args...))
	}
	line("workflow", "%s, in %d partitions", p.Name, p.Partition.MaxScaleFactor)
	for _, box := range p.Diagram(topics) {
		label, text := box.Kind, box.Text
		switch box.Kind {
		case "topic":
			label = fmt.Sprint("stage ", box.Index+1)
			text = "topic " + text
		case "dedup", "aggregate":
			label, text = "", box.Kind+" "+strings.ReplaceAll(text, "\n", "\n           ")
		}
		line(label, "%s", text)
		for _, step := range box.Steps {
			line("", "%s", step)
		}
	}
	line("also", "topics %s{ledger,reports,state,rejects,duplicates,backlog}", topics.prefix())
	for _, note := range p.Notes {
		line("note", "%s", note)
	}
	return b.String()
}

func (s *Segment) describeAggregate() []string {
	var values, closes []string
	for _, call := range s.Into.Values {
		argument := ""
		if call.Field >= 0 {
			argument = s.label(call.Field)
		}
		if call.Wrap.Type != record.Null {
			argument += ", " + call.Wrap.String()
		}
		value := fmt.Sprintf("%s = %s(%s)", call.Name, call.Function, argument)
		if call.Gauge {
			value += " as a gauge"
		}
		values = append(values, value)
	}
	lines := []string{fmt.Sprintf("by %s: %s", s.list(s.Into.By, "nothing"), strings.Join(values, ", "))}
	r := s.Into.Rules
	if r == nil || !r.StaysOpen() {
		return lines
	}
	if r.Window != nil {
		closes = append(closes, "with each window of "+r.Window.String())
	}
	if r.Ends >= 0 {
		closes = append(closes, "when "+s.label(r.Ends))
	}
	for _, rule := range []struct {
		text   string
		length time.Duration
	}{{"after %s idle", r.Idle}, {"after %s by the clock", r.Timeout}, {"with %s of grace", r.Grace}} {
		if rule.length > 0 {
			closes = append(closes, fmt.Sprintf(rule.text, spellDuration(rule.length)))
		}
	}
	if s.Into.Time >= 0 {
		closes = append(closes, fmt.Sprintf("by the time in %s; a late record %s", s.label(s.Into.Time), map[bool]string{true: "makes a further row", false: "is rejected"}[r.EmitLate]))
	}
	return append(lines, "closing "+strings.Join(closes, ", "))
}

func (p *Plan) describeRoute(s Stage) string {
	switch s.Route {
	case ByOrigin:
		return "spread evenly"
	case ByFingerprint:
		return "keyed by " + p.Segments[0].list(p.Dedup.Slots, "all fields")
	}
	return "keyed by " + p.Segments[s.Segment].list(s.Key, "nothing, so in one partition")
}

func (s *Segment) label(slot int) string {
	return cmp.Or(s.Columns[slot].Name, s.Columns[slot].formula)
}

func (s *Segment) list(slots []int, ifNone string) string {
	var labels []string
	for _, slot := range slots {
		labels = append(labels, s.label(slot))
	}
	return cmp.Or(strings.Join(labels, ", "), ifNone)
}

// spellDuration writes a duration as a workflow file would.
func spellDuration(d time.Duration) string {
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
