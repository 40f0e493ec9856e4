package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/aggregate"
	"example.com/weir/internal/record"
)

// Describe shows the plan to its author.
func (p *Plan) Describe(topics Topics) string {
	var b strings.Builder
	indent := ""
	line := func(label, text string) { fmt.Fprintf(&b, "%s%-9s%s\n", indent, label, text) }

	line("workflow", fmt.Sprintf("%s, in %d partitions", p.Name, p.Partition.MaxScaleFactor))
	for _, box := range p.Diagram(topics) {
		indent = ""
		if box.Branch != "" {
			indent = strings.Repeat("  ", 1+strings.Count(box.Branch, "/"))
		}
		switch box.Kind {
		case "branch":
			indent = indent[2:]
			line(box.Kind, box.Text)
			indent += "  "
		case "topic":
			line(fmt.Sprint("stage ", box.Index+1), "topic "+box.Text)
		case "dedup", "aggregate", "balance", "explode":
			line("", box.Kind+" "+strings.ReplaceAll(box.Text, "\n", "\n           "+indent))
		default:
			line(box.Kind, box.Text)
		}
		for _, step := range box.Steps {
			line("", step)
		}
	}
	indent = ""
	line("also", "topics "+topics.prefix()+"{state,history,shuffle}, and with one partition each "+
		topics.prefix()+"{ledger,reports,rejects,duplicates,backlog,readers}")
	for _, note := range p.Notes {
		line("note", note)
	}
	return b.String()
}

func (p *Plan) describeSource(topics Topics) string {
	if p.Collect.Topic != nil {
		return "the topic " + topics.Between(p.Collect.Topic.Topic)
	}
	if from := p.Collect.Remote; from.IsDatabase() {
		return fmt.Sprintf("%s in %s, by %s", from.Label(), p.Collect.From[0], cmp.Or(p.Collect.Cursor, "its key"))
	}
	if p.Collect.SchemaRegistry != nil {
		return p.Collect.From[0] + ", as avro from a schema registry"
	}
	return fmt.Sprintf("%s, as %s", strings.Join(p.Collect.From, ", "),
		cmp.Or(p.Collect.Kind, "each file's extension says"))
}

func (o *Output) describeFormat() string {
	if o.IsTable() {
		return ""
	}
	return ", as " + o.Extension()
}

func (p *Plan) describeRoute(s Stage) string {
	switch {
	case s.Gathers:
		return "in one partition, which writes the rows in order"
	case s.Route == ByOrigin:
		return "spread evenly"
	case s.Route == ByFingerprint:
		return "keyed by " + p.Segments[s.Segment].list(cmp.Or(s.Dedup, p.Dedup).Slots, "all fields")
	}
	return "keyed by " + p.Segments[s.Segment].list(s.Key, "nothing, so in one partition")
}

func (s *Segment) describeDedup(d *Dedup) string {
	since := cmp.Or(d.TimeField.Name, "arrival")
	return fmt.Sprintf("on %s, kept %s from %s", s.list(d.Slots, "all fields"), describeDuration(d.Keep), since)
}

// describeAggregate returns a line for the segment's aggregate, and a second if its groups can stay open.
func (s *Segment) describeAggregate() string {
	var values []string
	for _, call := range s.Into.Values {
		values = append(values, s.describeCall(call))
	}
	text := fmt.Sprintf("by %s: %s", s.list(s.Into.By, "nothing"), strings.Join(values, ", "))
	if r := s.Into.Rules; r != nil && r.StaysOpen() {
		text += "\nclosing " + s.describeRules(r)
	}
	return text
}

func (s *Segment) describeCall(call aggregate.Call) string {
	argument := ""
	if call.Field >= 0 {
		argument = s.label(call.Field)
	}
	if call.Parameter.Type != record.Null {
		argument += ", " + call.Parameter.String()
	}
	text := fmt.Sprintf("%s = %s(%s)", call.Name, call.Function, argument)
	if call.Gauge {
		text += " as a gauge"
	}
	return text
}

func (s *Segment) describeRules(r *aggregate.Rules) string {
	var rules []string
	if r.Window != nil {
		rules = append(rules, "with each window of "+s.describeWindow(r.Window))
	}
	if r.Manual {
		rules = append(rules, "only by `weir close`")
	}
	if r.Ends >= 0 {
		rules = append(rules, "when "+s.label(r.Ends))
	}
	if r.Idle > 0 {
		rules = append(rules, "after "+describeDuration(r.Idle)+" idle")
	}
	if r.Timeout > 0 {
		rules = append(rules, "after "+describeDuration(r.Timeout)+" by the clock")
	}
	if r.Grace > 0 {
		rules = append(rules, "with "+describeDuration(r.Grace)+" of grace")
	}
	if s.Into.Time >= 0 {
		late := "is rejected"
		if r.EmitLate {
			late = "makes a further row"
		}
		if r.RestateLate {
			late = "corrects its row"
		}
		rules = append(rules, "by the time in "+s.label(s.Into.Time)+"; a late record "+late)
	}
	return strings.Join(rules, ", ")
}

// describeFormula follows a computed value's text with the formulas of the slots that it reads.
func (s *Segment) describeFormula(text string, reads []int) string {
	const longest = 200
	var inputs []string
	for _, slot := range slices.Sorted(slices.Values(reads)) {
		if c := s.Columns[slot]; c.description != "" {
			inputs = append(inputs, c.Name+" = "+c.description)
		}
	}
	if len(inputs) == 0 {
		return text
	}
	where := strings.Join(inputs, ", ")
	if len(where) >= longest { // each level can repeat those below it
		where = fmt.Sprintf("#%016x", xxh3.HashString(fmt.Sprint(inputs)))
	}
	return text + ", where " + where
}

// label names a slot to people: by its name, or else by its formula.
func (s *Segment) label(slot int) string {
	return cmp.Or(s.Columns[slot].Name, s.Columns[slot].description)
}

func (s *Segment) labels(slots []int) (labels []string) {
	for _, slot := range slots {
		labels = append(labels, s.label(slot))
	}
	return labels
}

// list joins the labels of some slots.
func (s *Segment) list(slots []int, ifNone string) string {
	return cmp.Or(strings.Join(s.labels(slots), ", "), ifNone)
}

// describeDuration writes a duration as a workflow file would.
func describeDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
