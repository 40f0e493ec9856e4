package parse

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/weir/internal/record"
)

// readJSONTop finds how a file's objects are arranged. Generated text is known to have one on each line.
func (l *Layout) readJSONTop(top []byte, eof bool, s Settings) (start int, err error) {
	if s.Generated {
		return 0, nil
	}
	return 0, l.readArrangement(top, eof, s)
}

// readArrangement tells JSON Lines, where a broken line costs one record, from JSON
// in which only brackets show where a record ends.
func (l *Layout) readArrangement(top []byte, eof bool, s Settings) error {
	top = bytes.TrimSpace(top)
	if len(top) > 0 && top[0] != '[' && !bytes.Contains(top, []byte("{")) {
		return errorf(1, "this is not JSON, as it holds no object; check collect.format")
	}
	if s.Records != "" {
		l.Stream, l.Records = true, strings.Split(s.Records, ".")
		return nil
	}
	// Lines above the first value, such as comments, say nothing of the arrangement.
	for len(top) > 0 && top[0] != '{' && top[0] != '[' {
		_, top, _ = bytes.Cut(top, []byte{l.Newline})
		top = bytes.TrimSpace(top)
	}
	line, _, several := bytes.Cut(top, []byte{l.Newline})
	d := jsontext.NewDecoder(bytes.NewBuffer(top), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	switch first, err := d.ReadValue(); {
	case isAt(top, 0, '[') || string(bytes.TrimSpace(line)) == "{" || hasIndentedObject(top):
		l.Stream = true
	case err == nil:
		l.Stream = len(first) > len(line) || isAt(bytes.TrimLeft(line[len(first):], " \t,"), 0, '{')
	default:
		l.Stream = errors.Is(err, io.ErrUnexpectedEOF) && several && !eof
	}
	return nil
}

// hasIndentedObject reports an object that is spread over lines, as in a file that was joined from both
// arrangements. Read by lines, an object nested in that one could pass for a record.
func hasIndentedObject(top []byte) bool {
	return slices.ContainsFunc([]string{"{\n ", "{\n\t", "{\r\n ", "{\r\n\t"}, func(start string) bool {
		return bytes.Contains(top, []byte(start))
	})
}

// jsonFramer finds objects that stand one after another or in arrays, at the top of
// the file or under a path of keys. The cursor holds the opening brackets around them.
type jsonFramer struct{ path []string }

// newJSONFramer returns nil for JSON Lines.
func newJSONFramer(l *Layout) framer {
	if !l.Stream {
		return nil
	}
	return jsonFramer{l.Records}
}

func (f jsonFramer) next(data []byte, final bool, at *cursor) (segment, error) {
	if size := len(data) - len(bytes.TrimLeft(data, " \t\r\n,")); size > 0 {
		return segment{size: size}, nil
	}
	if bytes.HasPrefix(data, byteOrderMark) {
		return segment{size: len(byteOrderMark)}, nil
	}
	var inside int64
	if len(at.open) > 0 {
		inside = at.open[len(at.open)-1]
	}
	keys := at.openObjects() // of the path, that lead here
	switch c := data[0]; {
	case (c == ']' && inside == '[') || (c == '}' && inside == '{'):
		at.open = at.open[:len(at.open)-1]
		return segment{size: 1}, nil
	case inside == '{' && c == '"':
		return f.member(data, final, at, keys-1)
	case (c == '[' && inside == 0) || (c == '{' && inside != '{' && keys < len(f.path)):
		at.open = append(at.open, int64(c))
		return segment{size: 1}, nil
	case keys == len(f.path) && ((c == '{' && inside == 0) || inside == '['):
		size, err := jsonValueSize(data, final)
		return segment{size: size, record: data[:size]}, err
	case len(data) < quotedBytes && !final: // for a byte-order mark, or for the message
		return segment{}, nil
	}
	return segment{}, unexpectedJSON(data)
}

func (c *cursor) openObjects() (n int) {
	for _, bracket := range c.open {
		if bracket == '{' {
			n++
		}
	}
	return n
}

// member enters the value of a key on the path, and passes any other.
func (f jsonFramer) member(data []byte, final bool, at *cursor, step int) (segment, error) {
	nameSize, err := jsonValueSize(data, final)
	colon := skipJSONSpace(data, nameSize)
	start := skipJSONSpace(data, colon+1)
	switch {
	case nameSize == 0:
		return segment{}, err
	case start >= len(data):
		return segment{}, needMore(final)
	case data[colon] != ':':
		return segment{}, unexpectedJSON(data)
	}
	name, _ := jsontext.AppendUnquote(nil, data[:nameSize]) // a broken name is not the path's
	onPath := record.Fold(string(name)) == record.Fold(f.path[step])
	last := step == len(f.path)-1
	if c := data[start]; onPath && ((c == '[' && last) || (c == '{' && !last)) {
		at.open = append(at.open, int64(c))
		return segment{size: start + 1}, nil
	}
	size, err := jsonValueSize(data[start:], final)
	switch {
	case size == 0:
		return segment{}, err
	case !onPath || string(data[start:][:size]) == "null":
		return segment{size: start + size}, nil
	case !last:
		return segment{}, fmt.Errorf("collect.records goes through %s, which is not an object", data[:nameSize])
	}
	return segment{size: start + size, record: data[start:][:size]}, nil
}

// needMore is the error for a value that has not ended: none, unless the file has.
func needMore(final bool) error {
	if final {
		return errTruncated
	}
	return nil
}

const quotedBytes = 20

func unexpectedJSON(data []byte) error {
	line, _, _ := bytes.Cut(data[:min(len(data), quotedBytes)], []byte("\n"))
	return fmt.Errorf("not valid JSON at %s, and nothing shows where the next record starts", record.Quote(line))
}

// jsonValueSize returns the size of the value at the start of data, or 0 if it may go on. It goes by
// brackets and quotes alone, as the splitter checks the rest.
func jsonValueSize(data []byte, final bool) (int, error) {
	if c := data[0]; c != '{' && c != '[' && c != '"' {
		switch end := bytes.IndexAny(data, ",]}[{\" \t\r\n"); {
		case end == 0:
			return 0, unexpectedJSON(data)
		case end > 0:
			return end, nil
		case final:
			return len(data), nil
		}
		return 0, nil
	}
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				switch data[i] {
				case '\\':
					i++
				case '\n', '\r':
					return 0, errors.New("not valid JSON: a string in this record is not closed on its line")
				}
			}
		}
		if depth == 0 && i < len(data) {
			return i + 1, nil
		}
	}
	return 0, needMore(final)
}
