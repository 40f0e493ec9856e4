package signature

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
)

// This file is version 1 of the encoding, and it is frozen. Its texts look like English,
// but every byte of them is stored or hashed, and releases have stored data with them.
//
// A new fact may add to a text only when a workflow uses it, as Parameter and Gauge do, so
// that all other workflows keep theirs. Any other change needs a version 2 beside this
// one, and a migration of what is stored.

// Digest stands for all that a batch under way depends on: what frames carry, what the
// steps do with it, and how the output is written.
func (p *Plan) Digest() string {
	// These are all of built-in types, so no String method has a say.
	facts := []any{p.DedupIdentity(), p.KeepsRaw, p.ListsDuplicates, p.ForwardsRejects, p.ForwardsDuplicates}
	for i, s := range p.Segments {
		e := p.encoder(i)
		facts = append(facts, e.layout(), e.steps(), s.DedupAt, e.totals())
		if s.Aggregate != nil {
			facts = append(facts, e.aggregate())
		}
		if s.Name != "" {
			facts = append(facts, s.Name)
		}
		if s.Balance != nil || s.Dedup != nil {
			facts = append(facts, p.Identity(i).Counters)
		}
	}
	for _, s := range p.Stages {
		facts = append(facts, s.Route, s.Key, s.Carry)
	}
	for _, o := range p.Outputs {
		var columns []string
		for _, c := range o.Columns {
			columns = append(columns, fmt.Sprintf("{%s %d}", c.Name, c.Slot))
		}
		facts = append(facts, columns, o.Slots)
		if o.Topic != "" {
			facts = append(facts, o.Topic)
		}
	}
	for _, d := range p.Destinations {
		facts = append(facts, d.Extension, d.Delimiter, d.Spreadsheet, d.Kafka, d.Queue)
		if d.PerBatch {
			facts = append(facts, "for the batch")
		}
	}
	return hash(facts...)
}

func hash(facts ...any) string { return fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprint(facts...))) }

// DedupIdentity encodes what the stored dedup keys mean and where they are. If it
// changed, old duplicates would pass unnoticed. It is empty with no dedup.
func (p *Plan) DedupIdentity() string {
	if p.Dedup == nil {
		return ""
	}
	return p.encoder(0).dedup(p.Dedup)
}

func (e *encoder) dedup(d *Dedup) string {
	identity := "on all fields"
	if len(d.Key) > 0 {
		identity = "on " + e.meaning(d.Key...)
	} else if len(d.Altered) > 0 {
		identity += ", with " + e.meaning(d.Altered...)
	}
	if len(d.PartitionedBy) > 0 {
		identity += ", partitioned by " + e.meaning(d.PartitionedBy...)
	}
	if d.ByRecordTime {
		return identity + ", aged by record time"
	}
	return identity + ", aged by arrival"
}

// Identity encodes what the state of the step that ends a segment means.
func (p *Plan) Identity(segment int) (id Identity) {
	e := p.encoder(segment)
	if d := e.segment.Dedup; d != nil {
		return Identity{Key: e.dedup(d), Counters: e.dedup(d)}
	}
	if b := e.segment.Balance; b != nil {
		return e.balance(b)
	}
	a := e.segment.Aggregate
	if a.Rules == nil {
		return id
	}
	id.Key = "by " + e.meaning(a.By...)
	if len(a.PartitionedBy) < len(a.By) {
		id.Key += ", partitioned by " + e.meaning(a.PartitionedBy...)
	}
	if a.Rules.KeyPerWindow {
		id.Key += ", with no when, idle or delta"
	}
	id.Values = e.storedValues()
	var counters, levels []int
	for _, v := range a.Values {
		switch v.Function {
		case "delta":
			counters = append(counters, v.Slot)
		case "time_weighted":
			levels = append(levels, v.Slot)
		}
	}
	if levels != nil {
		id.Counters = Levels + e.meaning(levels...) + ", "
	}
	if counters != nil {
		id.Counters += e.meaning(counters...) + ", "
	}
	if id.Counters != "" {
		id.Counters += id.Key
	}
	return id
}

// Levels starts the Counters of an aggregate that has time_weighted.
const Levels = "levels of "

// balance leaves out the amount's formula, as storedValues does.
func (e *encoder) balance(b *Balance) (id Identity) {
	id.Key = "by " + cmp.Or(e.meaning(b.By...), "nothing")
	if b.Window != nil {
		id.Key += ", in windows of " + e.window(b.Window) + " by " + record.Fold(e.name(b.Time))
	}
	id.Counters = "of " + cmp.Or(record.Fold(e.name(b.Amount)), "a formula") + ", " + id.Key
	return id
}

// LoseCounters changes Counters so that no plan's will match it again, as a rescale has left them behind.
func (id *Identity) LoseCounters() {
	const lost = " (until a rescale with a file that left it out)"
	id.Counters = strings.TrimSuffix(id.Counters, lost) + lost
}

// KeySpace returns what the state of a stage is stored under, given the name that it was first stored by.
// An aggregate that is in no branch goes by its number, and any other stage by its name.
func KeySpace(home string, id Identity) (number uint8, name string, hash uint32) {
	digits, _ := strings.CutPrefix(home, "aggregate-")
	if n, err := strconv.ParseUint(digits, 10, 8); err == nil {
		return uint8(n), "", uint32(xxh3.HashString(fmt.Sprintf("%d%s", n-1, id.Key)))
	}
	return 0, home, uint32(xxh3.HashString(home + " " + id.Key))
}

// InputMeaning encodes what a slot of an input row holds.
func (p *Plan) InputMeaning(slot int) string { return p.encoder(0).meaning(slot) }

// Encode returns a text that two fields share if they read any cell as the same value.
func (f Field) Encode() string {
	t := f.Type
	if t == record.Int {
		t = record.Decimal // they compare alike
	}
	return fmt.Sprintf("%q %s %d %q %s %d", f.From, t.StoredName(), f.ImpliedPlaces, f.Layout, f.Zone, f.RepeatedHour)
}

// ID names the basis in stored dedup keys. It is never 0.
func (b Basis) ID() uint32 {
	return uint32(xxh3.HashString(fmt.Sprintf("%q %t %q", b.Readings, b.Others, b.Except))) | 1
}

// encoder encodes the facts of one segment.
type encoder struct {
	segment  *Segment
	formulas []string // by slot
}

func (p *Plan) encoder(segment int) *encoder {
	e := &encoder{segment: &p.Segments[segment]}
	e.formulas = make([]string, len(e.segment.Columns))
	for slot, c := range e.segment.Columns { // a formula reads only earlier slots
		if c.Formula != nil {
			e.formulas[slot] = c.Formula.encodeFormula(e)
		}
	}
	return e
}

func (e *encoder) name(slot int) string { return e.segment.Columns[slot].Name }

func (e *encoder) label(slot int) string { return cmp.Or(e.name(slot), e.formulas[slot]) }

func (e *encoder) labels(slots []int) string {
	var labels []string
	for _, slot := range slots {
		labels = append(labels, e.label(slot))
	}
	return cmp.Or(strings.Join(labels, ", "), "nothing")
}

// meaning encodes the name, the type and the formula of some slots.
func (e *encoder) meaning(slots ...int) string {
	var all []string
	for _, slot := range slots {
		c := e.segment.Columns[slot]
		text := fmt.Sprintf("%s (%s) = %s", record.Fold(c.Name), c.Type.StoredName(), e.formulas[slot])
		all = append(all, strings.TrimSpace(strings.TrimSuffix(text, " = ")))
	}
	return strings.Join(all, ", ")
}

func (e *encoder) layout() (all []string) {
	for slot, c := range e.segment.Columns {
		all = append(all, fmt.Sprintf("{%s %s %t %s}", c.Name, c.Type.StoredName(), c.Sensitive, e.formulas[slot]))
	}
	return all
}

func (e *encoder) steps() (all []string) {
	for _, s := range e.segment.Steps {
		all = append(all, s.encodeStep(e))
	}
	return all
}

func (e *encoder) totals() (all []string) {
	for _, t := range e.segment.Totals {
		all = append(all, fmt.Sprintf("{%d %d}", t.In, t.Out))
	}
	return all
}

func (f Filter) encodeStep(*encoder) string { return "filter " + f.Condition }

func (v Validate) encodeStep(*encoder) string { return "validate " + v.Condition }

func (m Map) encodeStep(*encoder) string {
	return fmt.Sprintf("map %s = %s (%s)", m.Name, m.Expression, m.Type.StoredName())
}

func (r Route) encodeStep(*encoder) string {
	rows := strings.Replace("rows where "+r.Condition, "rows where true", "every row", 1)
	if r.Copy {
		rows = "a copy of " + rows
	}
	to := r.To
	if r.Topic != "" {
		to = "the topic " + r.Topic
	}
	return fmt.Sprintf("route %s to %s, as %s", rows, to, r.Extension)
}

func (l Lookup) encodeStep(e *encoder) string {
	missing := "reject"
	if l.KeepMissing {
		missing = "go on"
	}
	adds := cmp.Or(strings.Join(l.Adds, ", "), "a row")
	return fmt.Sprintf("lookup %s in %s, or else %s", adds, l.encodeSearch(e), missing)
}

func (l Lookup) encodeSearch(e *encoder) string {
	var by []string
	for _, m := range l.Match {
		by = append(by, m.Column+" = "+e.label(m.Slot))
	}
	if l.Prefix != nil {
		by = append(by, "the longest "+l.Prefix.Column+" of "+e.label(l.Prefix.Slot))
	}
	if l.Range != nil {
		by = append(by, fmt.Sprintf("%s within %q", e.label(l.Range.Slot), l.Range.Bounds))
	}
	return l.File + " by " + strings.Join(by, " and ")
}

func (k RecordKind) encodeStep(e *encoder) string {
	text := fmt.Sprintf("take records where %s by %s", k.Condition, e.labels(k.By))
	if !k.Opens {
		text += ", into open sessions only"
	}
	return text
}

func (n Named) encodeStep(*encoder) string {
	settings := strings.TrimPrefix(fmt.Sprint(n.Settings), "map") // in the order of their keys
	return strings.TrimSuffix(n.Name+" "+settings, " []")
}

func (n Named) encodeFormula(e *encoder) string {
	return Expression{Text: n.encodeStep(e), Reads: n.Reads}.encodeFormula(e)
}

func (l LookedUp) encodeFormula(e *encoder) string {
	return l.Column + " in " + l.Lookup.encodeSearch(e)
}

func (f FunctionState) encodeFormula(e *encoder) string { return e.label(f.Of) }

// encodeFormula follows the expression down to the fields of the input.
func (x Expression) encodeFormula(e *encoder) string {
	var inputs []string
	for _, slot := range slices.Sorted(slices.Values(x.Reads)) {
		if e.formulas[slot] != "" {
			inputs = append(inputs, e.name(slot)+" = "+e.formulas[slot])
		}
	}
	if len(inputs) == 0 {
		return x.Text
	}
	where := strings.Join(inputs, ", ")
	if len(where) >= 200 { // each level can repeat those below it
		where = "#" + hash(inputs)
	}
	return x.Text + ", where " + where
}

// aggregate encodes all of the segment's aggregate that a batch under way depends on.
func (e *encoder) aggregate() []string {
	a := e.segment.Aggregate
	var values []string
	for _, v := range a.Values {
		argument := ""
		if v.Slot >= 0 {
			argument = e.label(v.Slot)
		}
		if v.Parameter != "" {
			argument += ", " + v.Parameter
		}
		value := fmt.Sprintf("%s = %s(%s)", v.Name, v.Function, argument)
		if v.Gauge {
			value += " as a gauge"
		}
		values = append(values, value)
	}
	lines := []string{fmt.Sprintf("by %s: %s", e.labels(a.By), strings.Join(values, ", "))}
	if r := a.Rules; r != nil && (r.Window != nil || r.When >= 0 || r.Idle > 0 || r.Timeout > 0) {
		lines = append(lines, "closing "+strings.Join(e.closeRules(), ", "))
	}
	return lines
}

func (e *encoder) closeRules() (rules []string) {
	a := e.segment.Aggregate
	r := a.Rules
	if r.Window != nil {
		rules = append(rules, "with each window of "+e.window(r.Window))
	}
	if r.Manual {
		rules = append(rules, "by hand")
	}
	if r.When >= 0 {
		rules = append(rules, "when "+e.label(r.When))
	}
	if r.Idle > 0 {
		rules = append(rules, "after "+encodeDuration(r.Idle)+" idle")
	}
	if r.Timeout > 0 {
		rules = append(rules, "after "+encodeDuration(r.Timeout)+" by the clock")
	}
	if r.Grace > 0 {
		rules = append(rules, "with "+encodeDuration(r.Grace)+" of grace")
	}
	if a.Time >= 0 {
		late := "is rejected"
		if r.EmitLate {
			late = "makes a further row"
		}
		rules = append(rules, "by the time in "+e.label(a.Time)+"; a late record "+late)
	}
	return rules
}

// storedValues encodes what an open session of the segment's aggregate holds.
func (e *encoder) storedValues() string {
	a := e.segment.Aggregate
	var values []string
	for _, v := range a.Values {
		if v.Function == "close_reason" { // which stores nothing
			continue
		}
		argument := ""
		if v.Slot >= 0 { // not its formula: a new price applies from now on, but another field is another unit
			argument = strings.TrimSpace(record.Fold(e.name(v.Slot)) + " " + v.Type.StoredName())
		}
		values = append(values, fmt.Sprintf("%s = %s(%s)", record.Fold(v.Name), v.Function, argument))
	}
	text := strings.Join(values, ", ")
	if a.Time >= 0 {
		text += ", timed by " + record.Fold(e.name(a.Time))
	}
	if a.Rules.Window != nil {
		text += ", in windows of " + e.window(a.Rules.Window)
	}
	for _, i := range a.Rules.Totals {
		text += ", with the control total " + record.Fold(a.Values[i].Name)
	}
	return text
}

const day = 24 * time.Hour

func (e *encoder) window(w *Window) string {
	switch {
	case w.AnchorSlot >= 0:
		return w.encode() + " from " + e.label(w.AnchorSlot)
	case !w.Anchor.IsZero():
		return w.encode() + " from " + w.Anchor.UTC().Format(time.RFC3339Nano)
	}
	return w.encode()
}

func (w *Window) encode() string {
	switch {
	case w.Months > 0:
		return fmt.Sprintf("%dmo in %s", w.Months, w.Zone)
	case w.Length%day == 0:
		return fmt.Sprintf("%dd in %s", w.Length/day, w.Zone)
	}
	return w.Length.String() + " in " + w.Zone
}

func encodeDuration(d time.Duration) string {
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
