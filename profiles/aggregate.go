package profiles

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/record/registry"
)

// Aggregate makes one row for each group of records.
type Aggregate struct {
	At          Position
	By          []Ref
	Records     []RecordType
	Values      []Value
	Gauges      []Ref // the values whose last or max is not of a counter
	TimeField   Ref   // no name means none
	Window      *Window
	Close       Close
	EmitLate    bool
	RestateLate bool
	Remember    time.Duration
}

// RecordType is one of several kinds of record that feed an aggregate.
type RecordType struct {
	When  Ref
	By    []Ref // in place of the aggregate's
	Opens bool
}

// Close says when a session ends.
type Close struct {
	When                 *Ref
	Idle, Timeout, Grace time.Duration
	Manual               bool // only `weir close` closes its windows
}

// Value is one figure in an aggregate's row.
type Value struct {
	Name     string
	Function string
	Argument Ref // no name for none
	// Parameter is the second argument: where delta's counter wraps, or percentile's percentage.
	Parameter string
}

// Functions lists the built-in names that a Call may use.
func Functions() []string {
	return []string{
		"count", "sum", "min", "max", "avg", "first", "last", "count_distinct", "percentile", "time_weighted", "delta",
		"close_reason",
	}
}

var (
	call = regexp.MustCompile(`(?s)^\s*(\w+)\s*\(\s*(.*?)\s*\)\s*$`)
	// The last comma, unless a bracket or a quote closes after it.
	twoArguments = regexp.MustCompile(`(?s)^(.*?)\s*,\s*([^,()\[\]"']+)$`)
)

func (n node) aggregate() *Aggregate {
	a := &Aggregate{At: n.at, Remember: defaultKeep}
	n.read(keys{
		"by":         func(n node) { a.By = n.refs() },
		"records":    func(n node) { a.Records = each(n, node.recordType) },
		"gauges":     func(n node) { a.Gauges = n.refs() },
		"time_field": func(n node) { a.TimeField = n.ref() },
		"window":     func(n node) { a.Window = n.window() },
		"close":      func(n node) { a.Close = n.close() },
		"late": func(n node) {
			choice := n.oneOf("reject", "emit", "restate")
			a.EmitLate, a.RestateLate = choice == "emit", choice == "restate"
		},
		"remember": func(n node) { a.Remember = n.duration(0) },
		"values": func(n node) {
			n.pairs(func(name string, value node) { a.Values = append(a.Values, value.value(name)) })
			if len(a.Values) == 0 {
				n.failf("list at least one value, such as `records: count()`")
			}
		},
	}, "values")
	return a
}

func (n node) recordType() RecordType {
	t := RecordType{Opens: true}
	n.read(keys{
		"when":  func(n node) { t.When = n.expression() },
		"by":    func(n node) { t.By = each(n, node.ref) },
		"opens": func(n node) { t.Opens = n.bool() },
	}, "when")
	return t
}

func (n node) close() (c Close) {
	if n.isText() && (!n.isEmpty() || n.shape != nil) {
		return Close{Manual: n.oneOf("manual") == "manual"}
	}
	n.read(keys{
		"when":    func(n node) { c.When = new(n.expression()) },
		"idle":    func(n node) { c.Idle = n.duration(time.Millisecond) },
		"timeout": func(n node) { c.Timeout = n.duration(time.Millisecond) },
		"grace":   func(n node) { c.Grace = n.duration(0) },
	})
	return c
}

func (n node) value(name string) Value {
	n.shape.describe("A function of a field: " + strings.Join(Functions(), ", ") + ".")
	m := call.FindStringSubmatch(n.text())
	if m == nil && strings.Count(n.text(), "(") > strings.Count(n.text(), ")") {
		n.failf("%q lacks its end; within { }, put a function that has a comma in quotes", n.text())
		return Value{}
	}
	if m == nil {
		n.failf("%q is not a function of a field, such as sum(charge) or count(); "+
			"to compute with results, add a map step after this one", n.text())
		return Value{}
	}
	v := Value{Name: name, Function: strings.ToLower(m[1]), Argument: Ref{m[2], n.at}}
	both := twoArguments.FindStringSubmatch(m[2])
	if both != nil && (v.Function == "delta" || v.Function == "percentile") {
		v.Argument.Name, v.Parameter = both[1], both[2]
	}
	switch functions := append(Functions(), registry.Functions.Names()...); {
	case !slices.Contains(functions, v.Function):
		n.failf("%q is not one of the functions %s", m[1], strings.Join(functions, ", "))
	case v.Function == "count" && m[2] == "*":
		v.Argument.Name = ""
	case v.Function == "percentile" && v.Parameter == "":
		n.failf("percentile needs a field and a percentage, such as percentile(latency, 95)")
	case v.Function == "close_reason" && m[2] != "":
		n.failf("close_reason takes no field")
	case v.Function != "count" && v.Function != "close_reason" && m[2] == "":
		n.failf("%s needs a field", v.Function)
	}
	return v
}
