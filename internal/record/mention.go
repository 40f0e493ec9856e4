package record

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mention is what a person looks for without naming its field, such as a customer or an id. It matches whole
// words in any letter case, and no part of a number, a date or a time: 17 is not in 0.17 or in 10:17:00.
type Mention []byte

// NewMention returns nil for text that is only space.
func NewMention(text string) Mention {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	return Mention(strings.ToLower(text))
}

// In reports whether some text mentions it.
func (m Mention) In(text []byte) bool {
	text = bytes.ToLower(text)
	for from := 0; ; from++ {
		at := bytes.Index(text[from:], m)
		if at < 0 {
			return false
		}
		from += at
		if isEdge(text, from) && isEdge(text, from+len(m)) {
			return true
		}
	}
}

// InValue reports whether a text mentions it, or any other value is written just so.
func (m Mention) InValue(v *Value) bool {
	if v.Type == String {
		return m.In(v.Text)
	}
	return v.Type != Null && strings.EqualFold(v.String(), string(m))
}

// isEdge reports whether a word can begin or end at an offset.
func isEdge(text []byte, at int) bool {
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	isDigit := func(i int) bool { return i >= 0 && i < len(text) && '0' <= text[i] && text[i] <= '9' }
	joinsDigits := func(i int) bool {
		return isDigit(i-1) && isDigit(i+1) && strings.IndexByte(".:-/", text[i]) >= 0
	}
	before, _ := utf8.DecodeLastRune(text[:at])
	after, _ := utf8.DecodeRune(text[at:])
	return (!isWord(before) || !isWord(after)) && !joinsDigits(at) && !joinsDigits(at-1)
}
