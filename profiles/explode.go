package profiles

import "example.com/weir/internal/record"

// Explode makes a record for each element of an array.
type Explode struct {
	Field     Ref
	Fields    []Field // of an element; none means that its text takes the array's place
	KeepEmpty bool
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

// keepRepeats has each BER column that a step explodes keep all its values, as an array.
func keepRepeats(w *Workflow) {
	eachStep(w.Steps, func(step Step) {
		if step.Explode == nil {
			return
		}
		column := step.Explode.Field.Name
		for _, f := range w.Collect.Fields {
			if f.Name == step.Explode.Field.Name {
				column = f.From
			}
		}
		for i, t := range w.Collect.Tags {
			if record.Fold(t.Name) == record.Fold(column) && t.Repeated == "" && !t.OfFile {
				w.Collect.Tags[i].Repeated = "all"
			}
		}
	})
}
