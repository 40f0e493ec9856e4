package plan

import (
	"math"
	"slices"
	"strings"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// A row's routes are bits in its frame.Verdict.
const maxOutputs = 50

// Output is a place that rows go to.
type Output struct {
	profiles.Forward
	Segment int
	Label   string // tells it from the others, in the names of files and in what is stored
	Copy    bool   // its rows also go on to later steps
	Totals  []Flow // with Out as this output sees it
	Slots   []int  // of Forward.Fields
	Order   []int  // the slots that rows are sorted by, before their origins, with `files: batch`
	// Account is that of its branch in Plan.Accounts, or -1.
	Account int
	// Table is the segment that its rows go through if it is to a table, and otherwise 0.
	Table int

	columns       []frame.Column // if it passes columns through, only those that the plan knows of
	segment       *Segment
	named         []frame.Column
	firstComputed int   // slot
	totalSlots    []int // by audit.totals
}

// PassesThrough reports whether the output has all the input's columns, whatever they are.
func (o *Output) PassesThrough() bool { return o.segment.ofInput && o.Columns == nil }

// topicName returns the inter-workflow topic that the rows go to, if they do.
func (o *Output) topicName() string {
	if o.Topic == nil {
		return ""
	}
	return o.Topic.Topic
}

// reads returns the slots that the output needs of a row.
func (o *Output) reads() []int {
	slots := slices.Clone(o.Slots)
	for _, c := range o.columns {
		slots = append(slots, c.Slot)
	}
	return slots
}

// IsRoute reports whether it is that of a route, and no forward.
func (o *Output) IsRoute() bool { return o.Label != branchLabel(o.segment.Branch) }

// ShowIn sends the output to one text file for each partition in a local folder.
func (o *Output) ShowIn(dir string) {
	shown := profiles.Forward{
		To:           dir,
		Columns:      o.Columns,
		Kind:         o.Kind,
		Delimiter:    o.Delimiter,
		Spreadsheet:  o.Spreadsheet,
		PerBatch:     o.PerBatch,
		MaxFileBytes: math.MaxInt64,
	}
	if o.Kind == "parquet" {
		shown.Kind = "csv"
	}
	o.Forward, o.Slots = shown, nil
}

// Encoder writes the output's rows, in a batch whose files have the input columns.
func (o *Output) Encoder(input []frame.Column) *encode.Encoder {
	return o.segment.encoder(o.Forward, o.columnsWith(input))
}

// columnsWith returns the output's columns, in a batch whose files have the input columns.
func (o *Output) columnsWith(input []frame.Column) []frame.Column {
	if !o.PassesThrough() {
		return o.columns
	}
	columns := slices.DeleteFunc(slices.Clone(input), func(c frame.Column) bool {
		return slices.Contains(o.segment.replaced, c.Slot)
	})
	for _, c := range o.columns {
		if c.Slot >= o.firstComputed { // a step computes it
			columns = rebind(columns, c)
		}
	}
	return columns
}

// encoder writes some columns of the segment's rows. One that passes through is text.
func (s *Segment) encoder(to profiles.Forward, columns []frame.Column) *encode.Encoder {
	typed := make([]encode.Column, len(columns))
	for i, c := range columns {
		typed[i] = encode.Column{Name: c.Name, Slot: c.Slot, Type: record.String}
		if c.Slot < len(s.Columns) {
			typed[i].Type = s.Columns[c.Slot].Type
		}
	}
	return encode.New(to, typed)
}

// output plans an output of the rows as they are at this step.
func (p *planner) output(to profiles.Forward, at profiles.Position) (*Output, error) {
	s := p.segment
	o := &Output{Forward: to, Segment: s.Index, Label: branchLabel(s.Branch), Order: s.order, segment: s}
	o.Account = slices.Index(p.Accounts, s.Branch+"/")
	o.named = slices.Clone(s.named)
	o.firstComputed, o.totalSlots = p.Segments[0].Given, p.totalSlots()
	if to.Columns == nil {
		o.columns = slices.Clone(p.segment.named)
	}
	for _, ref := range to.Columns {
		slot, _, err := p.field(ref)
		if err != nil {
			return nil, err
		}
		o.columns = append(o.columns, frame.Column{Name: ref.Name, Slot: slot})
	}
	if err := p.findOutputFields(o); err != nil {
		return nil, err
	}
	if !s.ofInput { // its rows have no origin
		o.Order = union(slices.Clone(o.Order), slotsOf(o.columns)...)
	}
	s.reads = union(union(s.reads, o.reads()...), o.Order...)
	s.needsExtras = s.needsExtras || o.PassesThrough()
	if topic := o.topicName(); topic != "" {
		if from := p.Collect.Topic; from != nil && from.Topic == topic {
			return nil, at.Errorf("a workflow cannot forward to the topic that it collects from")
		}
		sharesTopic := func(other *Output) bool { return other != nil && other.topicName() == topic }
		if slices.ContainsFunc(p.Outputs, sharesTopic) {
			return nil, at.Errorf("two outputs forward to the topic %s; "+
				"give each a topic of its own, or make them one output", topic)
		}
	}
	if len(p.Outputs) > maxOutputs {
		return nil, at.Errorf("a workflow can have at most %d routes and branches", maxOutputs)
	}
	return o, nil
}

// forward plans where the rows go that reach the end of the steps.
func (p *planner) forward(to profiles.Forward, at profiles.Position) error {
	p.endSegment("")
	o, err := p.output(to, at)
	if err != nil {
		return err
	}
	s := p.segment
	o.Totals = slices.Clone(s.Totals)
	if p.Outputs[0] == nil {
		p.Outputs[0], s.Output = o, 0
	} else {
		p.Outputs, s.Output = append(p.Outputs, o), len(p.Outputs)
	}
	p.checkFit(o)
	return nil
}

// The labels of the outputs that list rejects and duplicates.
const (
	RejectsLabel    = "rejects"
	DuplicatesLabel = "duplicates"
)

func branchLabel(branch string) string { return strings.ReplaceAll(branch, "/", "-") }

// checkLabels refuses branches whose files could have the names of another output's.
func (p *Plan) checkLabels() error {
	taken := map[string]bool{RejectsLabel: p.Rejects.Forward != nil, DuplicatesLabel: p.Duplicates.Forward != nil}
	for _, o := range p.Outputs {
		label := strings.ToLower(o.Label) // as some file systems have it
		if taken[label] {
			return profiles.Position{File: p.File}.Errorf(
				"two outputs would both have %q in the names of their files; give the branch another name", o.Label)
		}
		taken[label] = true
	}
	return nil
}

// findOutputFields finds the slots that go into the names of an output's files, its keys or its jobs' times.
func (p *planner) findOutputFields(o *Output) error {
	for _, ref := range o.Fields() {
		slot, t, err := p.field(ref)
		if err != nil {
			return err
		}
		o.Slots = append(o.Slots, slot)
		if t == record.Timestamp {
			continue
		}
		if o.Jobs != nil && o.Jobs.RunAt != nil && ref == *o.Jobs.RunAt {
			return ref.At.Errorf("run_at: %s is a %s; give it the type timestamp", ref.Name, t)
		}
		hasLayout := func(part profiles.NamePart) bool {
			return part.Kind == "field" && part.Text == ref.Name && part.Layout != ""
		}
		if o.Name != nil && slices.ContainsFunc(o.Name.Parts, hasLayout) {
			return ref.At.Errorf("name: a layout is for a timestamp, and %s is a %s", ref.Name, t)
		}
	}
	return nil
}

// Destinations returns the settings of all that rows, rejects and duplicates go to.
func (p *Plan) Destinations() (all []*profiles.Forward) {
	for _, o := range p.Outputs {
		all = append(all, &o.Forward)
	}
	all = append(all, p.Rejects.Forward, p.Duplicates.Forward)
	return slices.DeleteFunc(all, func(to *profiles.Forward) bool { return to == nil })
}

// CheckDestinations refuses what would lead to a name being used twice, or to messages going round.
func (p *Plan) CheckDestinations() error {
	from := p.Collect.Remote
	for _, to := range p.Destinations() {
		if to.Name != nil && !to.PerBatch && !to.Name.Has("partition") && p.Partition.MaxScaleFactor > 1 {
			return to.Name.At.Errorf("name: each partition counts its own {seq}, " +
				"so add {partition} or `files: batch`, or set partition.max_scale_factor to 1")
		}
		if to.IsKafka() && from != nil && from.Root == to.Remote.Root && from.Path == to.Remote.Path {
			at := profiles.Position{File: p.File}
			return at.Errorf("a workflow cannot forward to the topic that it collects from")
		}
		if to.IsTable() && from.IsDatabase() && from.Root+from.Path+"/"+from.Table == to.To {
			at := profiles.Position{File: p.File}
			return at.Errorf("a workflow cannot forward to the table that it collects from")
		}
	}
	return nil
}

// Folders returns each place that the workflow writes to, as its file spells it.
func (p *Plan) Folders() []string {
	folders := []string{p.Audit.Manifests}
	for _, to := range p.Destinations() {
		folders = append(folders, to.To)
	}
	return slices.DeleteFunc(folders, func(folder string) bool { return folder == "" })
}
