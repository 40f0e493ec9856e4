package parse

import (
	"cmp"
	"fmt"
	"slices"
)

const explodeTheGroup = "If it belongs to a group of records, make that the record, and explode it"

// xmlInspector reads what lies around the records: the values of the file, and the prefixes that hold for them.
type xmlInspector struct {
	*keyFinder
	outside  xmlWalker
	columns  []string // that it reads
	values   fileValues
	line     int64
	top      []byte // the first tags, to suggest another path from
	newScope bool   // since the last record
	groups   xmlGroups
}

// xmlGroups finds an element that holds records and lacks a value that its like have. The value is then
// theirs, and not the file's. Places in the file are counts of the pieces outside the records.
type xmlGroups struct {
	place, lastRecord int
	starts            []int   // of the open elements
	lastValue         []int   // by column
	lackedAt          []int64 // by column, the line on which such an element ends, or 0
}

// pass takes the next piece, before the walker with those open elements does.
func (g *xmlGroups) pass(kind xmlKind, open []xmlElement, line int64) {
	g.place++
	if kind == xmlStart {
		g.starts = append(g.starts, g.place)
	}
	if kind != xmlEnd || len(open) == 0 {
		return
	}
	start := g.starts[len(g.starts)-1]
	g.starts = g.starts[:len(g.starts)-1]
	for _, step := range open[len(open)-1].steps {
		if g.lastRecord < start || step.name == "**" {
			continue
		}
		step.eachBelow(func(column int) {
			if g.lastValue[column] < start {
				g.lackedAt[column] = cmp.Or(g.lackedAt[column], line)
			}
		})
	}
}

func newXMLInspector(l *Layout, s Settings) inspector {
	x := &xmlInspector{columns: l.fileColumns(), values: newFileValues(l), newScope: true}
	x.keyFinder = findKeys(l, s)
	x.groups = xmlGroups{lastValue: make([]int, len(x.columns)), lackedAt: make([]int64, len(x.columns))}
	x.outside.layout = &Layout{Namespaces: l.Namespaces}
	x.outside.fromAbove, x.outside.take, x.outside.lack = true, x.takeValue, func(int, bool) {}
	for i, path := range x.columns {
		x.outside.root.addPath(path[len("/"):], i)
	}
	return x
}

func (x *xmlInspector) takeValue(column int, text []byte, of *xmlElement) error {
	if of != nil && of.hasChildren {
		return fmt.Errorf("%s holds other elements; lead the path on to one of them", x.columns[column])
	}
	name := x.columns[column]
	x.groups.lastValue[column] = x.groups.place
	if err := x.values.set(name, text, x.line); err != nil && x.values.seen[name] {
		return fmt.Errorf("%w. %s", err, explodeTheGroup)
	} else if err != nil {
		return err
	}
	return nil
}

func (x *xmlInspector) visitOutside(segment []byte, before *cursor) error {
	kind := nextXMLPiece(segment, true).kind
	if kind == xmlAside || kind == xmlDoctype || (kind == xmlText && !x.readsText()) {
		return nil
	}
	if !x.visited && len(x.top) < BlockBytes {
		x.top = append(x.top, segment...)
	}
	bindings := len(x.outside.bindings)
	x.line = before.line
	x.groups.pass(kind, x.outside.open, before.line)
	if err := x.outside.read(segment, nil); err != nil {
		return errorf(before.line, "%v", err)
	}
	x.newScope = x.newScope || len(x.outside.bindings) != bindings
	if len(x.outside.text) > BlockBytes {
		return errorf(before.line, "a value outside the records is over %d bytes", excerptBytes)
	}
	return nil
}

// readsText reports whether a column takes the text of the innermost element.
func (x *xmlInspector) readsText() bool {
	open := x.outside.open
	return len(open) > 0 && slices.ContainsFunc(open[len(open)-1].steps, func(s *xmlStep) bool {
		return len(s.columns) > 0
	})
}

func (x *xmlInspector) visit(element []byte, line int64) error {
	if open := x.outside.open; len(open) > 0 {
		open[len(open)-1].hasChildren = true
	}
	x.groups.lastRecord = x.groups.place
	if x.newScope {
		if err := x.keepPrefixes(); err != nil {
			return errorf(line, "%v", err)
		}
	}
	x.newScope = false
	return x.keyFinder.visit(element, line)
}

// keepPrefixes adds those that hold now to the layout, as a record is read with nothing around it.
func (x *xmlInspector) keepPrefixes() error {
	l := x.layout
	if l.Prefixes == nil {
		l.Prefixes = map[string]string{"": x.outside.namespaceOf("")}
	}
	for _, b := range append([]xmlBinding{{}}, x.outside.bindings...) {
		namespace := x.outside.namespaceOf(b.prefix)
		if len(b.prefix)+len(namespace) > excerptBytes {
			return fmt.Errorf("a namespace is over %d bytes", excerptBytes)
		}
		if kept, known := l.Prefixes[b.prefix]; known && kept != namespace {
			namespace = unsureNamespace
		}
		l.Prefixes[b.prefix] = namespace
	}
	if len(l.Prefixes) > maxXMLPrefixes {
		return fmt.Errorf("by this line the file has declared more than %d prefixes", maxXMLPrefixes)
	}
	return nil
}

func (x *xmlInspector) finish() error {
	switch s := x.settings; {
	case x.visited || s.AcceptNoRecords:
	case len(x.top) == 0:
		return errorf(0, "the file is empty; it is tried again in every batch")
	default:
		return errorf(0, "the file has no record at %s; if such files are expected set collect.no_records: accept, "+
			"and otherwise check collect.records%s", s.Records, suggestRecords(GuessXMLRecords(x.top)))
	}
	if err := x.keyFinder.finish(); err != nil {
		return err
	}
	for i, path := range x.columns {
		if line := x.groups.lackedAt[i]; line > 0 && x.layout.OfFile[path] != "" {
			return errorf(line, "the element that ends here has records, and lacks the %s that another has. %s",
				path, explodeTheGroup)
		}
		if x.visited && !x.values.seen[path] && slices.Contains(x.settings.Wanted, path) {
			return errorf(0, "the file has nothing at %s; check the path, "+
				"or if a file may lack it mark its field optional: true", path)
		}
	}
	return nil
}
