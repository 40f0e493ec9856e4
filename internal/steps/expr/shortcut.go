package expr

import (
	"math"

	"example.com/weir/internal/record"
)

// A shortcut does an operation for the rows whose values are of the usual kind, in one loop with no calls.
// It appends the other rows to rest. None is a closure, in which the compiler may inline nothing.
type shortcut func(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows

// shortcutFor returns that of an operator or a function with a type of result, or nil.
func shortcutFor(name string, t record.Type, args int) shortcut {
	isExact := t == record.Int || t == record.Decimal
	holds, isOrdering := orderings[name]
	switch {
	case name == "decimal":
		return widenInts
	case args != 2:
	case isOrdering:
		return ordering(holds).compareAll
	case name == "==" || name == "!=":
		return ordering{name == "!=", name == "==", name == "!="}.compareAll
	case name == "+" && isExact:
		return factor(1).addAll
	case name == "-" && isExact:
		return factor(-1).addAll
	case name == "*" && t == record.Int:
		return productTag(record.TagInt).multiplyAll
	case name == "*" && isExact:
		return productTag(record.TagDecimal).multiplyAll
	case name == "startsWith":
		return startAll
	case name == "trim_prefix":
		return trimAll
	}
	return nil
}

func widenInts(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
	tags, numbers := result.Tags, result.Numbers()
	aTags, a := args[0].Tags, args[0].Numbers()
	for _, i := range rows {
		tags[i], numbers[i] = record.TagDecimal, a[i]
		if aTags[i] != record.TagInt || a[i] == math.MinInt64 {
			rest = append(rest, i)
		}
	}
	return rest
}

// ordering is whether a comparison is true for less, equal and greater.
type ordering [3]bool

func (holds ordering) compareAll(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
	less, equal, greater := boolValue(holds[0]).N, boolValue(holds[1]).N, boolValue(holds[2]).N
	tags, numbers := result.Tags, result.Numbers()
	aTags, a, bTags, b := args[0].Tags, args[0].Numbers(), args[1].Tags, args[1].Numbers()
	for _, i := range rows {
		tag, answer := aTags[i], equal
		switch {
		case tag == bTags[i] && (tag.IsShort() || tag == record.TagSecond):
			if a[i] < b[i] {
				answer = less
			}
			if a[i] > b[i] {
				answer = greater
			}
		case tag == record.TagString && bTags[i] == tag && less == greater:
			if !sameText(args[0].Texts()[i], args[1].Texts()[i]) {
				answer = less
			}
		default:
			rest = append(rest, i)
		}
		tags[i], numbers[i] = record.TagBool, answer
	}
	return rest
}

// sameText needs no call for texts of 8 to 16 bytes, or of two lengths.
func sameText(a, b []byte) bool {
	if n := len(a); n == len(b) && n >= 8 && n <= 16 {
		return [8]byte(a) == [8]byte(b) && [8]byte(a[n-8:]) == [8]byte(b[n-8:])
	}
	return string(a) == string(b)
}

// factor is 1 to add, and -1 to subtract.
type factor int64

// addAll takes numbers of one type and one count of places.
func (sign factor) addAll(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
	tags, numbers := result.Tags, result.Numbers()
	aTags, a, bTags, b := args[0].Tags, args[0].Numbers(), args[1].Tags, args[1].Numbers()
	for _, i := range rows {
		tags[i], numbers[i] = aTags[i], a[i]+int64(sign)*b[i]
		if aTags[i] != bTags[i] || !aTags[i].IsShort() || (magnitude(a[i])|magnitude(b[i]))>>62 != 0 {
			rest = append(rest, i)
		}
	}
	return rest
}

// productTag is that of a product with no places.
type productTag record.Tag

func (base productTag) multiplyAll(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
	tags, numbers := result.Tags, result.Numbers()
	aTags, a, bTags, b := args[0].Tags, args[0].Numbers(), args[1].Tags, args[1].Numbers()
	for _, i := range rows {
		places := aTags[i].Places() + bTags[i].Places()
		tags[i], numbers[i] = record.Tag(base)+record.Tag(places), a[i]*b[i]
		if _, ok := product(a[i], b[i]); !ok || !aTags[i].IsShort() || !bTags[i].IsShort() || places > maxPlaces {
			rest = append(rest, i)
		}
	}
	return rest
}

// hasPrefix looks at the first byte itself, which is often all that there is.
func hasPrefix(text, part []byte) bool {
	return len(text) >= len(part) && len(part) > 0 && text[0] == part[0] &&
		(len(part) == 1 || string(text[:len(part)]) == string(part))
}

func startAll(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
	tags, numbers := result.Tags, result.Numbers()
	texts, parts := args[0].Texts(), args[1].Texts()
	for _, i := range rows {
		if args[0].Tags[i] != record.TagString || args[1].Tags[i] != record.TagString || len(parts[i]) == 0 {
			rest = append(rest, i)
			continue
		}
		tags[i], numbers[i] = record.TagBool, 0
		if hasPrefix(texts[i], parts[i]) {
			numbers[i] = 1
		}
	}
	return rest
}

func trimAll(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
	tags, trimmed := result.Tags, result.Texts()
	texts, parts := args[0].Texts(), args[1].Texts()
	for _, i := range rows {
		text := texts[i]
		if args[0].Tags[i] != record.TagString || args[1].Tags[i] != record.TagString || len(text) <= len(parts[i]) {
			rest = append(rest, i)
			continue
		}
		if hasPrefix(text, parts[i]) {
			text = text[len(parts[i]):]
		}
		tags[i], trimmed[i] = record.TagString, text
	}
	return rest
}
