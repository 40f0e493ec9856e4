package expr

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"unicode"
	"unicode/utf8"

	"example.com/weir/internal/record"
)

var (
	errTooLong  = fmt.Errorf("the result is longer than %d bytes; shorten the text with substring()", maxStringBytes)
	errPosition = errors.New("positions start at 1, or at -1 from the end; write 1 for the first")
)

// built returns the text that an operation has made in buf.
func built(buf *[]byte, text []byte) (record.Value, error) {
	if len(text) > maxStringBytes {
		return null, errTooLong
	}
	*buf = text
	return stringValue(text), nil
}

var searches = map[string]func(text, part []byte) bool{
	"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix,
}

// search builds contains, startsWith, endsWith or matches.
func search(op string, operands []*term) (*term, error) {
	for _, t := range operands {
		if !t.is(record.String) {
			return nil, fmt.Errorf("%s needs strings, not %s; put text in quotes, or convert with string()", op, t)
		}
	}
	found := searches[op]
	if op == "matches" {
		pattern, err := patternArgument(op, operands[1])
		if err != nil {
			return nil, err
		}
		found = func(text, _ []byte) bool { return pattern.Match(text) }
	}
	return strict(op, record.Bool, operands, func(a []record.Value, _ *[]byte) (record.Value, error) {
		return boolValue(found(a[0].Text, a[1].Text)), nil
	})
}

func patternArgument(name string, arg *term) (*regexp.Regexp, error) {
	text, err := literal(name, "pattern", arg)
	if err != nil {
		return nil, err
	}
	pattern, err := regexp.Compile(text)
	if bad := (*syntax.Error)(nil); errors.As(err, &bad) {
		return nil, fmt.Errorf("%s is not a pattern: %s; write it in RE2 syntax", record.Quote([]byte(text)), bad.Code)
	}
	return pattern, err
}

// buildExtract gives the pattern's first group or, if it has none, the whole match.
func buildExtract(name string, args []*term) (*term, error) {
	pattern, err := patternArgument(name, args[1])
	if err != nil {
		return nil, err
	}
	group := 2 * min(1, pattern.NumSubexp())
	return strict(name, record.String, args, func(a []record.Value, _ *[]byte) (record.Value, error) {
		at := pattern.FindSubmatchIndex(a[0].Text)
		if at == nil || at[group] < 0 {
			return null, nil
		}
		return stringValue(a[0].Text[at[group]:at[group+1]]), nil
	})
}

// concat joins values of any type, as output shows them.
func concat(a []record.Value, buf *[]byte) (record.Value, error) {
	text := (*buf)[:0]
	for i := 0; i < len(a) && len(text) <= maxStringBytes; i++ {
		text = a[i].AppendText(text)
	}
	return built(buf, text)
}

func changeCase(to int) operation {
	var ascii [utf8.RuneSelf]byte
	for c := range ascii {
		ascii[c] = byte(unicode.To(to, rune(c)))
	}
	return func(a []record.Value, buf *[]byte) (record.Value, error) {
		text := (*buf)[:0]
		for rest := a[0].Text; len(rest) > 0 && len(text) <= maxStringBytes; {
			if c := rest[0]; c < utf8.RuneSelf {
				text, rest = append(text, ascii[c]), rest[1:]
				continue
			}
			r, size := utf8.DecodeRune(rest)
			text = utf8.AppendRune(text, unicode.To(to, r))
			rest = rest[size:]
		}
		return built(buf, text)
	}
}

func trim(a []record.Value, _ *[]byte) (record.Value, error) {
	if len(a) > 1 {
		isListed := func(r rune) bool { return bytes.ContainsRune(a[1].Text, r) }
		return stringValue(bytes.TrimFunc(a[0].Text, isListed)), nil
	}
	return stringValue(bytes.TrimSpace(a[0].Text)), nil
}

func trimPrefix(a []record.Value, _ *[]byte) (record.Value, error) {
	return stringValue(bytes.TrimPrefix(a[0].Text, a[1].Text)), nil
}

func trimSuffix(a []record.Value, _ *[]byte) (record.Value, error) {
	return stringValue(bytes.TrimSuffix(a[0].Text, a[1].Text)), nil
}

func replace(a []record.Value, buf *[]byte) (record.Value, error) {
	text := (*buf)[:0]
	rest := a[0].Text
	for len(text) <= maxStringBytes {
		before, after, found := bytes.Cut(rest, a[1].Text)
		text = append(text, before...)
		if !found {
			break
		}
		text = append(text, a[2].Text...)
		rest = after
	}
	return built(buf, text)
}

func length(a []record.Value, _ *[]byte) (record.Value, error) {
	return intValue(characters(a[0].Text)), nil
}

func characters(text []byte) (n int64) {
	for _, c := range text {
		if utf8.RuneStart(c) {
			n++
		}
	}
	return n
}

// skip drops up to n characters from the front.
func skip(text []byte, n int64) []byte {
	for ; n > 0 && len(text) > 0; n-- {
		_, size := utf8.DecodeRune(text)
		text = text[size:]
	}
	return text
}

func substring(a []record.Value, _ *[]byte) (record.Value, error) {
	text, start := a[0].Text, a[1].N
	switch {
	case start == 0:
		return null, errPosition
	case start < 0:
		text = skip(text, characters(text)+start)
	default:
		text = skip(text, start-1)
	}
	if len(a) > 2 {
		if a[2].N < 0 {
			return null, errors.New("the length is negative; guard it, as in max(0, n)")
		}
		text = text[:len(text)-len(skip(text, a[2].N))]
	}
	return stringValue(text), nil
}

func splitPart(a []record.Value, _ *[]byte) (record.Value, error) {
	rest := a[0].Text
	separator := a[1].Text
	n := a[2].N
	switch {
	case n == 0:
		return null, errPosition
	case n < 0:
		n += int64(bytes.Count(rest, separator)) + 2
	}
	for ; n > 0 && len(rest) > 0; n-- {
		var part []byte
		part, rest, _ = bytes.Cut(rest, separator)
		if n == 1 {
			return stringValue(part), nil
		}
	}
	return null, nil
}

// positioned builds a function whose argument i is a position. A literal 0
// would fail on every record, so it fails now.
func positioned(i int, op operation) builder {
	return func(name string, args []*term) (*term, error) {
		if position := args[i].constant; position != nil && position.Type == record.Int && position.N == 0 {
			return nil, fmt.Errorf("%s: %w", name, errPosition)
		}
		return strict(name, record.String, args, op)
	}
}

func buildPadLeft(name string, args []*term) (*term, error) {
	pad := " "
	if len(args) > 2 {
		var err error
		if pad, err = literal(name, "padding", args[2]); err != nil {
			return nil, err
		}
		if utf8.RuneCountInString(pad) != 1 {
			return nil, fmt.Errorf(`%s cannot pad with %s; give one character, such as "0"`, name, args[2])
		}
	}
	return strict(name, record.String, args, func(a []record.Value, buf *[]byte) (record.Value, error) {
		text := (*buf)[:0]
		for n := characters(a[0].Text); n < a[1].N && len(text) <= maxStringBytes; n++ {
			text = append(text, pad...)
		}
		return built(buf, append(text, a[0].Text...))
	})
}
