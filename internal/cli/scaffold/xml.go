package scaffold

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"

	"example.com/weir/internal/formats/parse"
)

// findXMLRecords picks the elements that are records.
func (s *sample) findXMLRecords(top []byte) {
	s.settings.Records = parse.GuessXMLRecords(top)
	s.guess("records", quote(s.settings.Records), "the path to the elements that are records; * takes any name")
	const mostNamed = 20
	beside := parse.XMLBesideRecords(top, s.settings.Records)
	for _, path := range beside[:min(len(beside), mostNamed)] {
		s.keys = append(s.keys, line{
			"# " + quote(path) + " is left out", "if it has records too, put * for the step that differs",
		})
	}
}

// noteElement notes the values of a sound record by their paths. Those in an element that repeats are left out.
func (s *sample) noteElement(byPath map[string]*column, element []byte) {
	var open []string
	var text []byte
	isLeaf := false
	seen := map[string]bool{}
	d := xml.NewDecoder(bytes.NewReader(element))
	for token, err := d.RawToken(); err == nil; token, err = d.RawToken() {
		switch t := token.(type) {
		case xml.StartElement:
			open, text, isLeaf = append(open, t.Name.Local), []byte{}, true
			path := strings.Join(open[1:], ".")
			if seen[path] && !s.isRepeated(path) {
				s.repeated = append(s.repeated, path)
			}
			seen[path] = true
			for _, a := range t.Attr {
				if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Local != "nil" {
					s.note(byPath, strings.TrimPrefix(path+".@"+a.Name.Local, "."), []byte(a.Value), 1)
				}
			}
		case xml.CharData:
			text = append(text, t...)
		case xml.EndElement:
			if isLeaf {
				s.note(byPath, strings.Join(open[1:], "."), text, len(open)-2)
			}
			open, isLeaf = open[:len(open)-1], false
		}
	}
}

// isRepeated reports whether a path leads to an element that repeats, or through one.
func (s *sample) isRepeated(path string) bool {
	return slices.ContainsFunc(s.repeated, func(r string) bool { return path == r || strings.HasPrefix(path, r+".") })
}

// leaveOutRepeats drops the columns that have several values in a record, and says how to read them.
func (s *sample) leaveOutRepeats() {
	s.columns = slices.DeleteFunc(s.columns, func(c *column) bool { return s.isRepeated(c.path) })
	for _, path := range s.repeated {
		s.keys = append(s.keys, line{
			"# " + quote(path) + " repeats", "for a record of each, list it under fields and explode it",
		})
	}
}
