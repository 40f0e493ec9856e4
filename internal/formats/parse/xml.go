package parse

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/record"
)

// This file finds the records of an XML file, and goes by angle brackets alone. What is inside
// each is left to encoding/xml, so that a broken record costs only itself.

const (
	maxXMLDepth = 64
	xmlSpaces   = " \t\r\n"
	offPath     = -1
)

var (
	errXMLTooDeep = fmt.Errorf("elements are nested more than %d deep", maxXMLDepth)
	errXMLDoctype = errors.New("the DOCTYPE declares entities or default values, which Weir does not apply; " +
		"have the file written without them")
)

// readXMLTop takes the path to the records from the workflow file, as nothing in a file shows which they are.
func (l *Layout) readXMLTop(top []byte, _ bool, s Settings) (start int, err error) {
	if text := bytes.TrimSpace(top); len(text) > 0 && text[0] != '<' {
		return 0, errorf(1, "this is not XML, as it does not start with a tag; check collect.format")
	}
	if s.Records == "" {
		return 0, errorf(0, "XML needs collect.records, the path from the root to the elements that are records%s",
			suggestRecords(GuessXMLRecords(top)))
	}
	l.Stream = true
	for step := range strings.SplitSeq(strings.TrimPrefix(s.Records, "/"), ".") {
		if step == "" || step == "**" || strings.ContainsAny(step, "/@[:") {
			return 0, errorf(0, "collect.records takes names or * with dots between them, and no prefixes%s",
				suggestRecords(GuessXMLRecords(top)))
		}
		l.Records = append(l.Records, step)
	}
	return 0, nil
}

func suggestRecords(path string) string {
	if path == "" {
		return ""
	}
	return fmt.Sprintf("; here that may be %q", path)
}

// xmlPiece is a tag, or what lies between two.
type xmlPiece struct {
	kind xmlKind
	size int    // 0 if it may go on
	name []byte // of a tag, with its prefix
}

type xmlKind uint8

const (
	xmlText  xmlKind = iota // CDATA too
	xmlAside                // a comment, or an instruction such as <?xml ...?>
	xmlDoctype
	xmlStart
	xmlEmpty // a tag that is its own end
	xmlEnd
)

// nextXMLPiece returns the piece at the start of data.
func nextXMLPiece(data []byte, final bool) xmlPiece {
	through := func(kind xmlKind, start, end string) xmlPiece {
		if i := bytes.Index(data[len(start):], []byte(end)); i >= 0 {
			return xmlPiece{kind: kind, size: len(start) + i + len(end)}
		}
		return xmlPiece{}
	}
	switch {
	case data[0] != '<':
		size := bytes.IndexByte(data, '<')
		if size < 0 && final {
			size = len(data)
		}
		return xmlPiece{size: max(size, 0)}
	case isAt(data, 1, '?'):
		return through(xmlAside, "<?", "?>")
	case !isAt(data, 1, '!'):
		return nextXMLTag(data)
	case bytes.HasPrefix(data, []byte("<!--")):
		return through(xmlAside, "<!--", "-->")
	case bytes.HasPrefix(data, []byte("<![CDATA[")):
		return through(xmlText, "<![CDATA[", "]]>")
	}
	p := through(xmlDoctype, "<!", ">")
	if bytes.IndexByte(data[:p.size], '[') < 0 {
		return p
	}
	if declared := through(xmlDoctype, "<!", "]").size; declared > 0 {
		return through(xmlDoctype, string(data[:declared]), ">")
	}
	return xmlPiece{}
}

// nextXMLTag ends a broken tag at the next <, which no tag can hold.
func nextXMLTag(data []byte) xmlPiece {
	p, from := xmlPiece{kind: xmlStart}, len("<")
	if isAt(data, 1, '/') {
		p.kind, from = xmlEnd, len("</")
	}
	i := from
	for i < len(data) && data[i] > ' ' && data[i] != '>' && data[i] != '/' && data[i] != '<' {
		i++
	}
	p.name = data[from:i]
	for quote := byte(0); i < len(data); i++ {
		switch c := data[i]; {
		case c == '<' && p.kind == xmlEnd:
			return xmlPiece{kind: xmlEnd, size: i} // with no name, so it ends nothing
		case c == '<':
			p.size = i
			return p
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '>':
			if p.kind == xmlStart && data[i-1] == '/' {
				p.kind = xmlEmpty
			}
			p.size = i + 1
			return p
		}
	}
	return xmlPiece{}
}

// xmlElementSize returns the size of the element that starts with a tag, or 0 if it may go on.
// It counts only tags of that name, so damage inside does not hide the end.
func xmlElementSize(data []byte, start xmlPiece) int {
	size := start.size
	for open := 1; start.kind == xmlStart && open > 0; {
		text := bytes.IndexByte(data[size:], '<')
		if text < 0 {
			return 0
		}
		p := nextXMLPiece(data[size+text:], false)
		size += text + p.size
		switch {
		case p.size == 0:
			return 0
		case p.kind == xmlStart && bytes.Equal(p.name, start.name):
			open++
		case p.kind == xmlEnd && p.name != nil && bytes.Equal(p.name, start.name):
			open--
		}
	}
	return size
}

// xmlFramer finds the elements at a path, and passes all else a piece at a time. For each open
// element, the cursor holds a hash of its name, and how many steps of the path lead to it, or offPath.
type xmlFramer struct{ path []string }

func (f xmlFramer) next(data []byte, final bool, at *cursor) (segment, error) {
	p := nextXMLPiece(data, final)
	depth := len(at.open) / 2
	switch {
	case p.size == 0:
		return segment{}, needMore(final)
	case p.kind == xmlText && depth == 0 && len(bytes.Trim(data[:p.size], xmlSpaces+"\uFEFF")) > 0:
		return segment{}, fmt.Errorf("not valid XML: %s is outside the root element", record.Quote(data[:p.size]))
	case p.kind == xmlDoctype:
		return segment{size: p.size}, checkDoctype(data[:p.size], depth)
	case p.kind == xmlText || p.kind == xmlAside:
		return segment{size: p.size}, nil
	case p.kind == xmlEnd && (depth == 0 || at.open[2*depth-2] != int64(xxh3.Hash(p.name))):
		return segment{}, fmt.Errorf("not valid XML: %s is not the end of the element that is open here",
			record.Quote(data[:p.size]))
	case p.kind == xmlEnd:
		at.open = at.open[:2*depth-2]
		return segment{size: p.size}, nil
	}
	steps := 0
	if depth > 0 {
		steps = int(at.open[2*depth-1])
	}
	steps = f.follow(steps, p.name)
	switch {
	case steps == len(f.path):
		return xmlRecord(data, p, final)
	case len(p.name) == 0 || data[p.size-1] != '>':
		return segment{}, fmt.Errorf("not valid XML: %s is not a whole tag; in text, write &lt; for <",
			record.Quote(data[:p.size]))
	case depth == maxXMLDepth:
		return segment{}, errXMLTooDeep
	case p.kind == xmlStart:
		at.open = append(at.open, int64(xxh3.Hash(p.name)), int64(steps))
	}
	return segment{size: p.size}, nil
}

// follow moves along the path by an element's name. A name with dots takes a step for each part.
func (f xmlFramer) follow(steps int, name []byte) int {
	if steps == offPath {
		return offPath
	}
	if f.path[steps] == "*" {
		return steps + 1
	}
	for part := range bytes.SplitSeq(localName(name), []byte(".")) {
		if steps == len(f.path) {
			return offPath
		}
		if step := f.path[steps]; string(part) != step && record.Fold(string(part)) != record.Fold(step) {
			return offPath
		}
		steps++
	}
	return steps
}

func localName(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

func xmlRecord(data []byte, start xmlPiece, final bool) (segment, error) {
	size := xmlElementSize(data, start)
	switch {
	case size > 0:
		return segment{size: size, record: trimNewline(data[:size])}, nil
	case final:
		return segment{}, fmt.Errorf("the element %s that starts here has no end tag, so the file is cut short "+
			"or damaged; it is tried again in every batch", record.Quote(start.name))
	}
	return segment{}, nil
}

// checkDoctype lets one pass that cannot change what the file says. A file that it names is never fetched.
func checkDoctype(doctype []byte, depth int) error {
	if depth > 0 {
		return fmt.Errorf("not valid XML at %s", record.Quote(doctype))
	}
	// An entity and a default value both need quotes.
	if _, declarations, _ := bytes.Cut(doctype, []byte("[")); bytes.ContainsAny(declarations, `"'%`) {
		return errXMLDoctype
	}
	return nil
}
