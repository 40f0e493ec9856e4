package expr

import (
	"math"
	"math/bits"

	"example.com/weir/internal/record"
)

// A shortcut does an operation for the rows whose values are of the usual kind, in one loop with no calls.
// It appends the other rows to rest.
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
		return compareAll(holds)
	case name == "==" || name == "!=":
		return compareAll([3]bool{name == "!=", name == "==", name == "!="})
	case name == "+" && isExact:
		return addAll(1)
	case name == "-" && isExact:
		return addAll(-1)
	case name == "*" && isExact:
		return multiplyAll(t)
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

// compareAll takes whether the result is true for less, equal and greater.
func compareAll(holds [3]bool) shortcut {
	less, equal, greater := boolValue(holds[0]).N, boolValue(holds[1]).N, boolValue(holds[2]).N
	return func(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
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
				if string(args[0].Texts()[i]) != string(args[1].Texts()[i]) {
					answer = less
				}
			default:
				rest = append(rest, i)
			}
			tags[i], numbers[i] = record.TagBool, answer
		}
		return rest
	}
}

// addAll adds, or with a sign of -1 subtracts, numbers of one type and one count of places.
func addAll(sign int64) shortcut {
	return func(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
		tags, numbers := result.Tags, result.Numbers()
		aTags, a, bTags, b := args[0].Tags, args[0].Numbers(), args[1].Tags, args[1].Numbers()
		for _, i := range rows {
			tags[i], numbers[i] = aTags[i], a[i]+sign*b[i]
			if aTags[i] != bTags[i] || !aTags[i].IsShort() || !fits(a[i], 62) || !fits(b[i], 62) {
				rest = append(rest, i)
			}
		}
		return rest
	}
}

// fits reports whether a number is nearer to 0 than 2 to some power.
func fits(n int64, power int) bool { return magnitude(n)>>power == 0 }

func multiplyAll(t record.Type) shortcut {
	base := record.TagDecimal
	if t == record.Int {
		base = record.TagInt
	}
	return func(result *record.Vector, args []*record.Vector, rows, rest record.Rows) record.Rows {
		tags, numbers := result.Tags, result.Numbers()
		aTags, a, bTags, b := args[0].Tags, args[0].Numbers(), args[1].Tags, args[1].Numbers()
		for _, i := range rows {
			places := aTags[i].Places() + bTags[i].Places()
			tags[i], numbers[i] = base+record.Tag(places), a[i]*b[i]
			high, low := bits.Mul64(magnitude(a[i]), magnitude(b[i]))
			if !aTags[i].IsShort() || !bTags[i].IsShort() || places > maxPlaces || high|low>>63 != 0 {
				rest = append(rest, i)
			}
		}
		return rest
	}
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
