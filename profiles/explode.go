package profiles

import (
	"slices"

	"example.com/weir/internal/record"
)

// Explode makes a record for each element of an array.
type Explode struct {
	Field     Ref
	Fields    []Field // of an element; none means that its text takes the array's place
	KeepEmpty bool
	Repeats   []string // the paths in an element that a later step explodes
}

func (n node) explode() *Explode {
	e := &Explode{}
	if n.isText() {
		e.Field = n.ref()
		return e
	}
	n.read(keys{
		"field":      func(n node) { e.Field = n.ref() },
		"keep_empty": func(n node) { e.KeepEmpty = n.bool() },
		"fields": func(n node) {
			n.pairs(func(name string, value node) { e.Fields = append(e.Fields, value.field(name)) })
		},
	}, "field")
	return e
}

// keepRepeats has each column of BER or XML that a step explodes keep all its values.
func keepRepeats(w *Workflow) {
	noteRepeats(w.Steps, &w.Collect.Format, nil)
	for i, t := range w.Collect.Tags {
		isColumn := func(path string) bool { return record.Fold(path) == record.Fold(t.Name) }
		if slices.ContainsFunc(w.Collect.Repeats, isColumn) && t.Repeated == "" && !t.OfFile {
			w.Collect.Tags[i].Repeated = "all"
		}
	}
}

// noteRepeats adds the path of each field that a step explodes to the Repeats of whatever reads that
// field: one of the earlier explode steps, or else the format.
func noteRepeats(steps []Step, format *Format, earlier []*Explode) {
	for _, step := range steps {
		for _, branch := range step.Branches {
			noteRepeats(branch.Steps, format, earlier)
		}
		if step.Explode == nil {
			continue
		}
		isExploded := func(f Field) bool { return f.Name == step.Explode.Field.Name }
		fields, repeats := format.Fields, &format.Repeats
		for _, e := range earlier {
			if slices.ContainsFunc(e.Fields, isExploded) {
				fields, repeats = e.Fields, &e.Repeats
			}
		}
		path := step.Explode.Field.Name
		if i := slices.IndexFunc(fields, isExploded); i >= 0 {
			path = fields[i].From
		}
		*repeats = append(*repeats, path)
		earlier = append(slices.Clip(earlier), step.Explode)
	}
}
