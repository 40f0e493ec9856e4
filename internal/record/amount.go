package record

import "bytes"

// IsAmount reports whether text reads like a quantity. A code, such as a phone
// number, has a zero or a + at its start, or ten digits or more.
func IsAmount(text []byte) bool {
	whole := bytes.TrimPrefix(text, []byte("-"))
	fraction := []byte(nil)
	if mark := bytes.IndexAny(whole, ".,"); mark >= 0 {
		whole, fraction = whole[:mark], whole[mark+1:]
	}
	if len(whole) == 0 || len(whole) >= 10 || (whole[0] == '0' && len(whole) > 1) {
		return false
	}
	isNoDigit := func(r rune) bool { return r < '0' || r > '9' }
	return !bytes.ContainsFunc(whole, isNoDigit) && !bytes.ContainsFunc(fraction, isNoDigit)
}
