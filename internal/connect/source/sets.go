package source

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// Some exports come again whole, such as a month of costs. The files of one month are then a set, each delivery is
// a version of the set, and a version may have several parts.

var (
	// versionMark is what tells deliveries apart in a name: v2, a date or a time, or a UUID.
	versionMark = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|` +
		`\d{4}-\d\d-\d\d([T_ -]\d\d[-:]?\d\d([-:]?\d\d)?)?|\d{8}T?\d*|` +
		`(^|[^a-z])(v|ver|version|r|rev|revision)[-_.]?\d+`)

	// partMark is what tells the parts of one delivery apart: part-1, or a number with leading zeros at the end.
	partMark = regexp.MustCompile(`(?i)part([-_.]?\d+)+|[-_]0\d{2,5}\.`)
)

// Member is a unit's place in a set.
type Member struct {
	Set string

	// Prefix starts the names of all members of the set.
	Prefix string

	// Version is the same for the parts of one delivery. Two deliveries may have the same too.
	Version string

	// Stem is the same for names that are sure to be parts of one delivery, if they have one Version.
	Stem string

	// ordered means that the pattern has a group named version.
	ordered bool
}

// MemberOf reports whether a name matches a pattern for sets, which may be nil.
func MemberOf(pattern *regexp.Regexp, name string) (m Member, found bool) {
	if pattern == nil {
		return m, false
	}
	match := pattern.FindStringSubmatchIndex(name)
	if match == nil {
		return m, false
	}
	rest, groups := []byte(name), 0
	for i, group := range pattern.SubexpNames()[1:] {
		start, end := max(0, match[2*i+2]), max(0, match[2*i+3])
		if group == "version" {
			m.Version, m.ordered = name[start:end], true
			continue
		}
		groups++
		if groups == 1 && strings.HasPrefix(pattern.String(), "^(") && start == 0 {
			m.Prefix = name[:end]
		}
		m.Set += "\x00" + name[start:end]
		copy(rest[start:end], strings.Repeat("*", end-start))
	}
	if groups == 0 && !m.ordered {
		m.Set = "\x00" + name[match[0]:match[1]]
		copy(rest[match[0]:match[1]], strings.Repeat("*", match[1]-match[0]))
	}
	m.Set = "set" + m.Set
	if !m.ordered {
		folder, base := path.Split(string(rest))
		m.Version = folder + strings.Join(versionMark.FindAllString(base, -1), " ")
		m.Stem = partMark.ReplaceAllString(base, "")
	}
	return m, true
}

// Compare orders two members of a set by their versions, as far as their names tell: 9 comes before 10.
func (m Member) Compare(other Member) int {
	if !m.ordered {
		return 0
	}
	return cmp.Or(cmp.Compare(len(m.Version), len(other.Version)), cmp.Compare(m.Version, other.Version))
}
