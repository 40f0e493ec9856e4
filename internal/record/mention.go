package record

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mention is what a person looks for without naming its field, such as a customer or an id. It matches whole
// words in any letter case. What a hyphen or the like joins is one word, so acme is not in acme-eu, nor 17 in 0.17.
type Mention struct {
	text []byte

	// whole means that it was in quotes, and matches only a whole value.
	whole bool
}

// NewMention returns nil for text that is only space.
func NewMention(text string) *Mention {
	text = strings.ToLower(strings.TrimSpace(text))
	if len(text) > len(`""`) && text[0] == '"' && text[len(text)-1] == '"' {
		return &Mention{[]byte(text[1 : len(text)-1]), true}
	}
	if text == "" {
		return nil
	}
	return &Mention{text: []byte(text)}
}

// In reports whether a record's text mentions it.
func (m *Mention) In(text []byte) bool {
	text = bytes.ToLower(text)
	for from := 0; ; from++ {
		at := bytes.Index(text[from:], m.text)
		if at < 0 {
			return false
		}
		from += at
		end := from + len(m.text)
		if isEdge(text, from) && isEdge(text, end) && (!m.whole || standsAlone(text[:from], text[end:])) {
			return true
		}
	}
}

// InValue reports whether a text mentions it, or any other value is written just so.
func (m *Mention) InValue(v *Value) bool {
	if v.Type == String && !m.whole {
		return m.In(v.Text)
	}
	return v.Type != Null && strings.EqualFold(v.String(), string(m.text))
}

// isEdge reports whether a word can begin or end at an offset.
func isEdge(text []byte, at int) bool {
	isWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	joins := func(i int) bool {
		return i >= 0 && i < len(text) && strings.IndexByte("-_.:/", text[i]) >= 0 &&
			isWord(utf8.DecodeLastRune(text[:i])) && isWord(utf8.DecodeRune(text[i+1:]))
	}
	isWithin := isWord(utf8.DecodeLastRune(text[:at])) && isWord(utf8.DecodeRune(text[at:]))
	return !isWithin && !joins(at) && !joins(at-1)
}

// standsAlone reports whether what is between two texts has a format's marks on both sides, or nothing.
func standsAlone(before, after []byte) bool {
	const marks = ",;|\t\r\n\"=:<>{}[]"
	before, after = bytes.TrimRight(before, " "), bytes.TrimLeft(after, " ")
	return (len(before) == 0 || strings.IndexByte(marks, before[len(before)-1]) >= 0) &&
		(len(after) == 0 || strings.IndexByte(marks, after[0]) >= 0)
}
