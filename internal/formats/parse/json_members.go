package parse

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/go-json-experiment/json/jsontext"
)

var errNotObject = errors.New("the record is not a JSON object")

// jsonMembers walks the members of an object, and checks all of its syntax. It reads
// plain ASCII strings and plain numbers itself, for speed. Every other value, and the
// wording of every mistake, is left to the decoder.
type jsonMembers struct {
	name, value []byte
	err         error

	object    []byte
	at        int // 0 before the first member
	unescaped []byte
	input     bytes.Buffer
	decoder   jsontext.Decoder
}

func (m *jsonMembers) reset(object []byte) { m.object, m.at, m.err = object, 0, nil }

// next moves to the next member, and reports whether there is one. If not, err says whether the object is
// sound.
func (m *jsonMembers) next() bool {
	b := m.object
	i := skipJSONSpace(m.object, m.at)
	switch {
	case m.at == 0 && !isAt(b, i, '{'):
		m.err = errNotObject
		return false
	case m.at == 0:
		i = skipJSONSpace(b, i+1)
		if isAt(b, i, '}') {
			return m.end(i)
		}
	case isAt(b, i, ','):
		i = skipJSONSpace(b, i+1)
	default:
		return m.end(i)
	}
	if !isAt(b, i, '"') {
		return m.fail()
	}
	end := plainStringEnd(b, i)
	if end > 0 {
		m.name = b[i+1 : end-1]
	} else if end = m.decodedEnd(i); end > 0 {
		m.unescaped, _ = jsontext.AppendUnquote(m.unescaped[:0], b[i:end]) // the decoder has checked it
		m.name = m.unescaped
	}
	i = skipJSONSpace(b, end)
	if end == 0 || !isAt(b, i, ':') {
		return m.fail()
	}
	i = skipJSONSpace(b, i+1)
	if isAt(b, i, '"') {
		end = plainStringEnd(b, i)
	} else {
		end = plainNumberEnd(b, i)
	}
	if end == 0 {
		end = m.decodedEnd(i)
		if end == 0 {
			return m.fail()
		}
	}
	m.value, m.at = b[i:end], end
	return true
}

// end checks that the object closes at i. It returns false, for next to pass on.
func (m *jsonMembers) end(i int) bool {
	if !isAt(m.object, i, '}') {
		return m.fail()
	}
	if !isBlank(m.object[i+1:]) {
		m.err = errors.New("the line goes on after its JSON object")
	}
	return false
}

func (m *jsonMembers) decode(from int) error {
	m.input = *bytes.NewBuffer(m.object[from:]) // the decoder reads a Buffer in place
	m.decoder.Reset(&m.input, jsontext.AllowDuplicateNames(true))
	_, err := m.decoder.ReadValue()
	return err
}

// decodedEnd returns the end of the value that starts at from, or 0 if that is not valid.
func (m *jsonMembers) decodedEnd(from int) int {
	if m.decode(from) != nil {
		return 0
	}
	return from + int(m.decoder.InputOffset())
}

// fail has the decoder word the mistake. It returns false, for next to pass on.
func (m *jsonMembers) fail() bool {
	switch err, syntax := m.decode(0), (*jsontext.SyntacticError)(nil); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		m.err = errors.New("not valid JSON: the line ends inside its object")
	case errors.As(err, &syntax):
		m.err = fmt.Errorf("not valid JSON at byte %d: %w", syntax.ByteOffset+1, syntax.Err)
	default:
		m.err = errors.New("not valid JSON")
	}
	return false
}

func isAt(b []byte, i int, c byte) bool { return i < len(b) && b[i] == c }

func skipJSONSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

// plainStringEnd returns the end of the string that opens at i, or 0 if it has an
// escape, a control character or more than ASCII.
func plainStringEnd(b []byte, i int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// In eight bytes at a time: a subtraction sets the top bit of the first byte that is below what is taken from it.
	for i++; i+8 <= len(b); i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		special := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & tops
		if special != 0 {
			i += bits.TrailingZeros64(special) / 8
			break
		}
	}
	for ; i < len(b) && b[i] >= ' ' && b[i] < 0x80 && b[i] != '\\'; i++ {
		if b[i] == '"' {
			return i + 1
		}
	}
	return 0
}

// plainNumberEnd returns the end of a number with no exponent, or 0.
func plainNumberEnd(b []byte, i int) int {
	if isAt(b, i, '-') {
		i++
	}
	end := skipDigits(b, i)
	if end == i || (b[i] == '0' && end > i+1) {
		return 0
	}
	if isAt(b, end, '.') {
		i, end = end+1, skipDigits(b, end+1)
		if end == i {
			return 0
		}
	}
	if isAt(b, end, 'e') || isAt(b, end, 'E') {
		return 0
	}
	return end
}

func skipDigits(b []byte, i int) int {
	for i < len(b) && b[i]-'0' <= 9 {
		i++
	}
	return i
}

// Keys returns those of a JSON object, as far as it is sound.
func Keys(object []byte) (keys []string) {
	var m jsonMembers
	m.reset(object)
	for m.next() {
		keys = append(keys, string(m.name))
	}
	return keys
}
