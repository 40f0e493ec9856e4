package parse

import (
	"errors"
	"fmt"
	"strings"

	"example.com/weir/profiles"
)

const (
	maxBERDepth = 64
	indefinite  = -1
)

var (
	errShort   = errors.New("a value runs past the end of the one that holds it")
	errTooDeep = fmt.Errorf("values are nested more than %d deep", maxBERDepth)
)

// berHeader is the tag and length that start a value.
type berHeader struct {
	tag         profiles.Tag
	constructed bool
	size        int   // of the header
	length      int64 // of the content, or indefinite
}

func readBERHeader(b []byte) (h berHeader, err error) {
	if len(b) < 2 {
		return h, errShort
	}
	number, i := int64(b[0]&0x1f), 1
	if number == 0x1f {
		for number = 0; i == 1 || b[i-1] >= 0x80; i++ {
			if i > 4 {
				return h, errors.New("a tag has more than 4 bytes")
			}
			if i+1 >= len(b) {
				return h, errShort
			}
			number = number<<7 | int64(b[i]&0x7f)
		}
	}
	h = berHeader{tag: profiles.NewTag(b[0]>>6, number), constructed: b[0]&0x20 != 0, size: i + 1, length: int64(b[i])}
	switch count := int(b[i] & 0x7f); {
	case h.tag == 0:
		return h, errors.New("there is a zero byte where a tag should be")
	case b[i] < 0x80:
	case count == 0 && !h.constructed:
		return h, errors.New("a primitive value has no length")
	case count == 0:
		h.length = indefinite
	case h.size+count > len(b):
		return h, errShort
	default:
		h.length = 0
		for _, c := range b[h.size:][:count] {
			h.length = h.length<<8 | int64(c)
			if h.length >= 1<<48 {
				return h, errors.New("a length is larger than any file")
			}
		}
		h.size += count
	}
	return h, nil
}

func isEndOfContents(b []byte) bool { return len(b) >= 2 && b[0] == 0 && b[1] == 0 }

// readBER returns the content and the whole size of the value at the start of b.
func readBER(b []byte) (h berHeader, content []byte, size int, err error) {
	if h, err = readBERHeader(b); err != nil {
		return h, nil, 0, err
	}
	for depth, inner := 0, h; ; {
		size += inner.size
		switch {
		case inner.length == indefinite && depth == maxBERDepth:
			return h, nil, 0, errTooDeep
		case inner.length == indefinite:
			depth++
		case inner.length > int64(len(b)-size):
			return h, nil, 0, errShort
		case depth == 0:
			return h, b[size:][:h.length], size + int(h.length), nil
		default:
			size += int(inner.length)
		}
		for isEndOfContents(b[size:]) {
			size, depth = size+2, depth-1
			if depth == 0 {
				return h, b[h.size : size-2], size, nil
			}
		}
		if inner, err = readBERHeader(b[size:]); err != nil {
			return h, nil, 0, err
		}
	}
}

// berFramer enters the values on the way to the records, and passes others whole.
// For each one entered, the cursor holds its tag and the offset of its end.
type berFramer struct{ path []profiles.Tag }

func newBERFramer(l *Layout) framer {
	if l.CDRHeaders {
		return cdrFramer{l.RecordTags[0]}
	}
	return berFramer{l.RecordTags}
}

func (f berFramer) next(data []byte, final bool, at *cursor) (p segment, err error) {
	depth := len(at.open) / 2
	switch {
	case depth == 0 && (data[0] == 0 || (data[0] == 0xff && isAt(data, 1, 0xff))):
		// Switches fill their blocks with these.
		for p.size < len(data) && data[p.size] == data[0] {
			p.size++
		}
		if data[0] == 0xff && p.size == len(data) && !final {
			p.size -= 2
			if p.size < 2 { // a lone one would be taken for the start of a tag
				return segment{}, nil
			}
		}
	case depth == 0 && final && len(data) == 1 && data[0] == 0xff:
		p.size = 1
	case depth > 0 && at.open[2*depth-1] == indefinite && isEndOfContents(data):
		p.size, at.open = 2, at.open[:2*depth-2]
	default:
		p, err = f.value(data, at, depth)
	}
	if errors.Is(err, errShort) {
		return segment{}, needMore(final)
	}
	end := at.offset + int64(p.size)
	for i := len(at.open) - 1; i > 0 && err == nil; i -= 2 {
		switch limit := at.open[i]; {
		case limit == end && i == len(at.open)-1:
			at.open = at.open[:i-1]
		case limit != indefinite && limit <= end:
			err = errShort
		}
	}
	if err != nil {
		return segment{}, fmt.Errorf("not valid BER at byte %d: %w", at.offset, err)
	}
	return p, nil
}

// value enters the value at the start of data if it lies on the path to the records, and otherwise passes
// it.
func (f berFramer) value(data []byte, at *cursor, depth int) (segment, error) {
	h, err := readBERHeader(data)
	if err != nil {
		return segment{}, err
	}
	onPath := f.path[depth] == h.tag || f.path[depth] == profiles.AnyTag
	if onPath && depth < len(f.path)-1 && h.constructed {
		end := int64(indefinite)
		if h.length != indefinite {
			end = at.offset + int64(h.size) + h.length
		}
		at.open = append(at.open, int64(h.tag), end)
		return segment{size: h.size}, nil
	}
	_, _, size, err := readBER(data)
	if onPath && depth == len(f.path)-1 {
		return segment{size: size, record: data[:size]}, err
	}
	return segment{size: size}, err
}

func showTags(path []profiles.Tag) string {
	steps := make([]string, len(path))
	for i, tag := range path {
		steps[i] = tag.String()
	}
	return strings.Join(steps, "/")
}
