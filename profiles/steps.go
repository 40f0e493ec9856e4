package profiles

import (
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/record/registry"
)

// Step is one step. Exactly one of the fields after At is set.
type Step struct {
	At         Position
	Filter     *Ref
	Map        []Assignment
	Validate   []Check
	Lookup     *Lookup
	Route      []Route
	Dedup      *Dedup
	Aggregate  *Aggregate
	Balance    *Balance
	Explode    *Explode
	Tiers      *Tiers
	Branches   []Branch
	Registered *Registered
}

// Assignment gives a name the value of an expression.
type Assignment struct {
	Name  string
	Value Ref
}

// Check rejects the records that do not meet a condition.
type Check struct {
	Condition Ref
	Reason    string
}

// Lookup adds fields from the row of a reference file that a record matches.
type Lookup struct {
	File        Ref
	Remote      *Remote      // the table or query that stands for the file, if one does
	Match       []Assignment // the file's columns, and what each must equal
	Prefix      *Assignment  // a column, and the text that it is the longest prefix of
	Range       *Range
	KeepMissing bool
	Format      // whose Fields are those to add
}

// Range picks the row of a reference file with from <= value < to.
type Range struct {
	Value    Ref
	From, To string // columns; with no To, a row holds until the next one's From
	Layout   string // of times in those columns
	Zone     *time.Location
}

// Route sends the records that meet a condition to an output of their own.
type Route struct {
	When *Ref // nil means all
	Copy bool // they also go on
	Forward
}

// Dedup drops records that repeat an earlier one's fields.
type Dedup struct {
	Fields    []Ref // empty means all
	Keep      time.Duration
	KeepIsSet bool
	TimeField Ref // no name means by arrival
	// DatedBy names the timestamp that tells a record too old to check. With no
	// name the plan picks one, unless Undated says to use none.
	DatedBy Ref
	Undated bool
	// AcceptConflicts takes a duplicate that differs from the first record for any other.
	AcceptConflicts bool
	// LastWins has such a duplicate take the place of the record that was kept.
	LastWins bool
}

// Registered is a step that the program has registered.
type Registered struct {
	Name     string
	Settings map[string]string
}

// StepNames lists the built-in steps.
func StepNames() []string {
	return []string{
		"filter", "map", "validate", "lookup", "route", "dedup", "aggregate", "balance", "explode", "tiers", "branches",
	}
}

// FormatNames lists the built-in input formats.
func FormatNames() []string { return slices.Sorted(maps.Keys(formatNames)) }

func (n node) steps() []Step {
	var steps []Step
	for _, item := range n.items() {
		step := Step{At: item.at}
		known := keys{
			"filter":    func(n node) { step.Filter = new(n.expression()) },
			"map":       func(n node) { step.Map = n.assignments() },
			"validate":  func(n node) { step.Validate = each(n, node.check) },
			"lookup":    func(n node) { step.Lookup = n.lookup() },
			"route":     func(n node) { step.Route = each(n, node.route) },
			"dedup":     func(n node) { step.Dedup = n.orProfile("dedup").dedup() },
			"aggregate": func(n node) { step.Aggregate = n.orProfile("aggregate").aggregate() },
			"balance":   func(n node) { step.Balance = n.balance() },
			"explode":   func(n node) { step.Explode = n.explode() },
			"tiers":     func(n node) { step.Tiers = n.tiers() },
			"branches":  func(n node) { step.Branches = n.branches() },
		}
		for _, name := range registry.Steps.Names() {
			known[name] = func(n node) {
				step.Registered = &Registered{name, map[string]string{}}
				n.noteRegistered()
				n.pairs(func(key string, value node) { step.Registered.Settings[key] = value.rawText() })
			}
		}
		item.path = ""
		item.read(known)
		if len(item.yaml.Content) != 2 {
			item.failf("a step has one key, such as dedup or aggregate, with its settings indented below it; " +
				"start each step with `- `")
		}
		if EndInBranches(steps) {
			item.failf("branches is the last step; put this one before it, or in a branch")
		}
		steps = append(steps, step)
	}
	return steps
}

// each reads every item of a list, which must not be empty.
func each[T any](n node, read func(node) T) (all []T) {
	for _, item := range n.items() {
		all = append(all, read(item))
	}
	if len(all) == 0 {
		n.failf("needs settings")
	}
	return all
}

func (n node) expression() Ref {
	n.shape.describe("An expression, such as duration_s / 60 or service != \"test\".")
	// YAML takes `!billable` for a tag, and would drop it unseen.
	if tag := n.yaml.Tag; (strings.HasPrefix(tag, "!") && !strings.HasPrefix(tag, "!!")) || !n.isText() {
		n.failf("put this expression in single quotes, as YAML reads it as something else")
	}
	return n.ref()
}

func (n node) assignments() (all []Assignment) {
	n.pairs(func(name string, value node) { all = append(all, Assignment{name, value.expression()}) })
	if len(all) == 0 {
		n.failf("needs at least one `name: expression`")
	}
	return all
}

func (n node) check() (c Check) {
	n.read(keys{
		"condition": func(n node) { c.Condition = n.expression() },
		"reason":    func(n node) { c.Reason = n.text() },
	}, "condition", "reason")
	return c
}

func (n node) route() (r Route) {
	r.Forward = n.forward(keys{
		"when": func(n node) { r.When = new(n.expression()) },
		"copy": func(n node) { r.Copy = n.bool() },
	})
	return r
}

func (n node) lookup() *Lookup {
	l := n.reference(keys{})
	if !n.has("file") && !n.has("from") {
		n.failf("missing file, or from for a database")
	}
	if l.Match == nil && l.Prefix == nil && l.Range == nil {
		n.failf("needs match, prefix or range, such as `match: {column: field}`")
	}
	return l
}

// reference reads the settings that find rows in a reference file. The keys own are added to those, or replace them.
func (n node) reference(own keys, required ...string) *Lookup {
	l := &Lookup{Format: Format{MaxRecordBytes: defaultMaxRecordBytes}}
	n.readFormatProfile(&l.Format)
	known := formatKeys(&l.Format)
	maps.Copy(known, keys{
		"format":  func(n node) { n.shape.noteFormats(FormatNames()) },
		"file":    func(n node) { l.File = Ref{n.localPath(), n.at} },
		"match":   func(n node) { l.Match = n.assignments() },
		"range":   func(n node) { l.Range = n.valueRange() },
		"missing": func(n node) { l.KeepMissing = n.oneOf("reject", "keep") == "keep" },
		"prefix": func(n node) {
			if all := n.assignments(); len(all) == 1 {
				l.Prefix = &all[0]
			} else {
				n.failf("takes one `column: expression`")
			}
		},
	})
	maps.Copy(known, own)
	finish := n.readQueriedReference(l, known)
	n.read(known, required...)
	finish()
	n.finishFormat(&l.Format)
	return l
}

func (n node) valueRange() *Range {
	r := &Range{}
	n.read(keys{
		"value":  func(n node) { r.Value = n.expression() },
		"from":   func(n node) { r.From = n.text() },
		"to":     func(n node) { r.To = n.text() },
		"layout": func(n node) { r.Layout = n.layout() },
		"zone":   func(n node) { r.Zone = n.zone() },
	}, "value", "from")
	return r
}

func (n node) dedup() *Dedup {
	d := &Dedup{Keep: defaultKeep}
	n.read(keys{
		"fields": func(n node) {
			if n.isText() && strings.EqualFold(n.rawText(), "all") {
				return
			}
			d.Fields = n.refs()
			if len(d.Fields) == 0 {
				n.failf("list at least one field, or write all")
			}
		},
		"keep": func(n node) {
			d.Keep = n.duration(time.Millisecond)
			d.KeepIsSet = true
		},
		"time_field": func(n node) { d.TimeField = n.ref() },
		"conflicts": func(n node) {
			choice := n.oneOf("report", "first", "last")
			d.AcceptConflicts, d.LastWins = choice == "first", choice == "last"
		},
		"dated_by": func(n node) {
			d.DatedBy = n.ref()
			if d.DatedBy.Name == "none" {
				d.DatedBy, d.Undated = Ref{}, true
			}
		},
	}, "fields")
	if d.TimeField.Name != "" && (d.DatedBy.Name != "" || d.Undated) {
		n.failf("time_field dates the records already, so leave out dated_by")
	}
	return d
}
