package profiles

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/weir/aggregate"
)

var call = regexp.MustCompile(`^\s*(\w+)\s*\(\s*(.*?)\s*\)\s*$`)

func (n node) steps() []Step {
	var steps []Step
	for _, item := range n.items() {
		step := Step{At: item.at}
		item.path = ""
		item.read(keys{
			"dedup":     func(n node) { step.Dedup = n.orProfile("dedup").dedup() },
			"aggregate": func(n node) { step.Aggregate = n.orProfile("aggregate").aggregate() },
		})
		if len(item.yaml.Content) != 2 {
			item.failf("a step has one key, dedup or aggregate, with its settings indented below it; start each step with `- `")
		}
		steps = append(steps, step)
	}
	return steps
}

func (n node) dedup() *Dedup {
	d := &Dedup{Keep: defaultKeep}
	n.read(keys{
		"fields": func(n node) {
			if n.isText() && strings.EqualFold(n.rawText(), "all") {
				return
			}
			if d.Fields = n.refs(); len(d.Fields) == 0 {
				n.failf("list at least one field, or write all")
			}
		},
		"keep":       func(n node) { d.Keep = n.duration(time.Millisecond) },
		"time_field": func(n node) { d.TimeField = n.ref() },
	}, "fields")
	return d
}

func (n node) aggregate() *Aggregate {
	a := &Aggregate{}
	n.read(keys{
		"by": func(n node) { a.By = n.refs() },
		"values": func(n node) {
			n.pairs(func(name string, value node) { a.Values = append(a.Values, value.value(name)) })
			if len(a.Values) == 0 {
				n.failf("list at least one value, such as `records: count()`")
			}
		},
	}, "values")
	return a
}

func (n node) value(name string) Value {
	m := call.FindStringSubmatch(n.text())
	if m == nil {
		n.failf("%q is not a function of a field, such as sum(charge) or count()", n.text())
		return Value{}
	}
	v := Value{Name: name, Function: strings.ToLower(m[1]), Field: Ref{m[2], n.at}}
	switch {
	case !slices.Contains(aggregate.Functions(), v.Function):
		n.failf("%q is not one of the functions %s", m[1], strings.Join(aggregate.Functions(), ", "))
	case v.Function == "count" && v.Field.Name == "*":
		v.Field.Name = ""
	case v.Function != "count" && v.Field.Name == "":
		n.failf("%s needs a field", v.Function)
	}
	return v
}
