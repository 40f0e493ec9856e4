package reject

import (
	"strconv"
	"strings"
	"unicode"
)

// Group takes the values out of a reason: what is quoted, and times and long numbers.
// A quoted mark is advice, and stays. So mostly is a short number, which goes only if it is strict.
func Group(reason string, strict bool) string {
	const longNumber = 5
	isWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' }
	var b strings.Builder
	b.Grow(len(reason))
	for rest, inWord := reason, false; rest != ""; {
		n, isValue := 1, false
		if c := rest[0]; c == '"' {
			quoted, err := strconv.QuotedPrefix(rest)
			n = len(quoted)
			if err != nil {
				n = len(rest)
			} else if strings.HasPrefix(rest[n:], "...") {
				n += len("...")
			}
			isValue = n > len(`"x"`) || strings.ContainsFunc(rest[:n], isWord)
		} else if c == '\'' && !inWord && len(rest) > 2 && rest[2] == '\'' { // as JSON's errors quote a character
			n, isValue = 3, true
		} else if '0' <= c && c <= '9' && !inWord {
			n = len(strings.TrimRight(rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789.:+-TZe"))], ".:"))
			isValue = (strict || n >= longNumber) && !strings.HasSuffix(b.String(), " an ISO ")
		}
		if isValue {
			b.WriteString("…")
		} else {
			b.WriteString(rest[:n])
		}
		inWord = isWord(rune(rest[n-1]))
		rest = rest[n:]
	}
	return strings.ToValidUTF8(b.String(), "\uFFFD")
}
