package parse

import (
	"encoding/xml"
	"fmt"
	"html"
	"maps"
	"slices"
)

// A prefix is the writer's choice, and may differ from one file to the next. So a name is read
// without it, unless its namespace is one that the workflow lists. It then has the workflow's prefix.

const (
	maxXMLPrefixes = 256
	// unsureNamespace stands in Layout.Prefixes for a prefix that is not the same around all records.
	unsureNamespace = "?"
)

// xmlBinding is what a prefix stands for. That of the default namespace is empty.
type xmlBinding struct{ prefix, namespace string }

// xmlScope has the prefixes that hold at one place in a file.
type xmlScope struct {
	layout   *Layout
	bindings []xmlBinding // those of the open elements, outermost first
}

// declaredPrefix returns the prefix that an attribute declares, if it does.
func declaredPrefix(a xml.Attr) (prefix string, declares bool) {
	if a.Name.Space == "xmlns" {
		return a.Name.Local, true
	}
	return "", a.Name.Space == "" && a.Name.Local == "xmlns"
}

// enter adds the prefixes that an element declares.
func (s *xmlScope) enter(attributes []xml.Attr) error {
	for _, a := range attributes {
		if prefix, declares := declaredPrefix(a); declares {
			s.bindings = append(s.bindings, xmlBinding{prefix, a.Value})
		}
	}
	if len(s.bindings) > maxXMLPrefixes {
		return fmt.Errorf("more than %d namespaces are declared here", maxXMLPrefixes)
	}
	return nil
}

func (s *xmlScope) namespaceOf(prefix string) string {
	for _, b := range slices.Backward(s.bindings) {
		if b.prefix == prefix {
			return b.namespace
		}
	}
	return s.layout.Prefixes[prefix]
}

// nameOf returns an element's name as a path has it.
func (s *xmlScope) nameOf(name xml.Name) (string, error) {
	if len(s.layout.Namespaces) == 0 {
		return name.Local, nil
	}
	namespace := s.namespaceOf(name.Space)
	if namespace == unsureNamespace {
		return "", fmt.Errorf("the namespace of %s is declared outside the records, and not alike for all; "+
			"make collect.records the element that declares it, and explode that", name.Local)
	}
	if prefix := s.listedAs(namespace); prefix != "" {
		return prefix + ":" + name.Local, nil
	}
	return name.Local, nil
}

// listedAs returns the workflow's prefix for a namespace, or nothing.
func (s *xmlScope) listedAs(namespace string) string {
	for prefix, listed := range s.layout.Namespaces {
		if listed == namespace {
			return prefix
		}
	}
	return ""
}

// attributeName is nameOf for an attribute, to which the default namespace does not apply.
func (s *xmlScope) attributeName(name xml.Name) (string, error) {
	if name.Space == "" {
		return "@" + name.Local, nil
	}
	named, err := s.nameOf(name)
	return "@" + named, err
}

// isNilMark reports xsi:nil, under any prefix.
func isNilMark(a xml.Attr) bool {
	return a.Name.Local == "nil" && a.Name.Space != "" && a.Name.Space != "xmlns"
}

// appendAlone appends an element so that it can be read by itself: its tag declares the prefixes that matter.
// own is how many of the bindings it declares already.
func (s *xmlScope) appendAlone(dst, element []byte, own int) []byte {
	if len(s.layout.Namespaces) == 0 {
		return append(dst, element...)
	}
	afterName := len("<") + len(nextXMLTag(element).name)
	dst = append(dst, element[:afterName]...)
	declared := map[string]bool{}
	declare := func(prefix, namespace string) {
		isHidden := declared[prefix] // by an inner one
		declared[prefix] = true
		if isHidden || (s.listedAs(namespace) == "" && namespace != unsureNamespace) {
			return
		}
		dst = append(dst, " xmlns"...)
		if prefix != "" {
			dst = append(append(dst, ':'), prefix...)
		}
		dst = fmt.Appendf(dst, `="%s"`, html.EscapeString(namespace))
	}
	for i, b := range slices.Backward(s.bindings) {
		if i >= len(s.bindings)-own {
			declared[b.prefix] = true
		}
		declare(b.prefix, b.namespace)
	}
	for _, prefix := range slices.Sorted(maps.Keys(s.layout.Prefixes)) {
		declare(prefix, s.layout.Prefixes[prefix])
	}
	return append(dst, element[afterName:]...)
}
