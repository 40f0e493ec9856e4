package parse

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/weir/internal/record"
)

// elementName is the last step of a path that reads an element's name.
const elementName = "#name"

// xmlStep is a step in the paths of some columns. Paths that start alike share their steps.
type xmlStep struct {
	name             string
	attribute, value string // that the element must have, unless those are empty
	columns          []int  // whose paths end here

	named     map[string][]*xmlStep // the next steps, by their folded names
	one, many *xmlStep              // those for * and **
}

var xmlStepPattern = regexp.MustCompile(`^([^.\[\]/]+)(?:\[@([^=\]]+)=['"]?([^\]'"]*)['"]?\])?(?:\.|$)`)

// addPath makes a column reachable. It reports false if the path cannot be followed.
func (s *xmlStep) addPath(path string, column int) bool {
	for path != Itself && path != "" {
		m := xmlStepPattern.FindStringSubmatch(path)
		if m == nil || (m[1][0] == '*' && m[2] != "") || path == "**" {
			return false
		}
		s, path = s.child(m[1], m[2], m[3]), path[len(m[0]):]
	}
	s.columns = append(s.columns, column)
	return true
}

// child returns a next step, and adds it if need be.
func (s *xmlStep) child(name, attribute, value string) *xmlStep {
	step := &xmlStep{name: name, attribute: attribute, value: value}
	if name == "*" || name == "**" {
		wildcard := &s.one
		if name == "**" {
			wildcard = &s.many
		}
		if *wildcard == nil {
			*wildcard = step
		}
		return *wildcard
	}
	folded := record.Fold(name)
	for _, known := range s.named[folded] {
		if known.name == name && known.attribute == attribute && known.value == value {
			return known
		}
	}
	if s.named == nil {
		s.named = map[string][]*xmlStep{}
	}
	s.named[folded] = append(s.named[folded], step)
	return step
}

// eachBelow visits the columns whose paths go on from here.
func (s *xmlStep) eachBelow(visit func(column int)) {
	next := []*xmlStep{s.one}
	for _, steps := range s.named {
		next = append(next, steps...)
	}
	for _, step := range next {
		if step == nil {
			continue
		}
		for _, column := range step.columns {
			visit(column)
		}
		step.eachBelow(visit)
	}
}

// addStep appends a step that has been reached, along with any ** after it, which may stand for no element.
func addStep(steps []*xmlStep, step *xmlStep) []*xmlStep {
	for ; step != nil && !slices.Contains(steps, step); step = step.many {
		steps = append(steps, step)
	}
	return steps
}

// xmlMatcher follows paths through names, which it matches as a CSV header is matched.
type xmlMatcher struct{ folded map[string]string }

func (m *xmlMatcher) fold(name string) string {
	folded, known := m.folded[name]
	if known {
		return folded
	}
	if m.folded == nil {
		m.folded = map[string]string{}
	}
	folded = record.Fold(name)
	if len(m.folded) < maxCachedKeys && len(name) <= maxCachedKeyBytes {
		m.folded[name] = folded
	}
	return folded
}

// byName appends the steps that a name leads to from another. A dot in the name is like one in a path.
func (m *xmlMatcher) byName(to []*xmlStep, from *xmlStep, name string, attributes []xml.Attr) []*xmlStep {
	if from.named == nil {
		return to
	}
	first, rest, dotted := strings.Cut(name, ".")
	alike := from.named[m.fold(first)]
	hasExact := slices.ContainsFunc(alike, func(s *xmlStep) bool { return s.name == first })
	for _, step := range alike {
		switch {
		case hasExact && step.name != first:
		case dotted && step.attribute == "":
			to = m.byName(to, step, rest, attributes)
		case !dotted && step.picks(attributes):
			to = addStep(to, step)
		}
	}
	return to
}

// byElement appends the steps that an element leads to from some others.
func (m *xmlMatcher) byElement(to, from []*xmlStep, name string, attributes []xml.Attr) []*xmlStep {
	for _, step := range from {
		to = addStep(m.byName(to, step, name, attributes), step.one)
		if step.name == "**" {
			to = addStep(to, step)
		}
	}
	return to
}

func (s *xmlStep) picks(attributes []xml.Attr) bool {
	return s.attribute == "" || slices.ContainsFunc(attributes, func(a xml.Attr) bool {
		return a.Name.Local == s.attribute && strings.Trim(a.Value, xmlSpaces) == s.value
	})
}

// isOfFile reports a path that starts above the root, and so reads a value outside the records.
func isOfFile(path string) bool { return strings.HasPrefix(path, "/") }

// checkXMLPath refuses a path that would match nothing, or something else than it says.
func checkXMLPath(path string, namespaces map[string]string) error {
	if !new(xmlStep).addPath(strings.TrimPrefix(path, "/"), 0) {
		return fmt.Errorf(`%q is not a path in XML; write names with dots between them, `+
			`such as "party.number" or "charge.@currency"`, path)
	}
	for rest := strings.TrimPrefix(path, "/"); rest != "" && rest != Itself; {
		m := xmlStepPattern.FindStringSubmatch(rest)
		prefix, _, prefixed := strings.Cut(strings.TrimPrefix(m[1], "@"), ":")
		if prefixed && namespaces[prefix] == "" {
			return fmt.Errorf("the prefix in %q is not under collect.namespaces; "+
				"leave it out, or to tell two names apart list its namespace there", path)
		}
		rest = rest[len(m[0]):]
	}
	return nil
}
