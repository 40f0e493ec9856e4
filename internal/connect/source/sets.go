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
	// versionMark is what tells deliveries apart in a name.
	versionMark = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		`\d{4}-\d\d-\d\d([T_ -]\d\d[-:]?\d\d([-:]?\d\d)?)?`,
		`(19|20)\d{6}([_-](000000|00[1-5]\d{3}|0[1-9]\d{4}|[12]\d{5})|T?\d*)`, // where 000001 is a part, and no time
		`(^|[^a-z])(v|ver|version|r|rev|revision)[-_.]?\d+`,
	}, "|"))

	// partMark is what tells the parts of one delivery apart: part-1, 1-of-2, or a last number with leading zeros.
	partMark = regexp.MustCompile(`(?i)part([-_.]?\d+)+|\d+[-_]?of[-_]?\d+|(^|[-_])0\d{2,}\.`)
)

// Part is a unit's place in a set.
type Part struct {
	Set string

	// Prefix starts the names of all parts of the set.
	Prefix string

	// Version is the same for the parts of one delivery. Unless it is Named, two deliveries may have the same too.
	Version string

	// Named means that the pattern has a group for the version, or that the version has a marked folder of its own.
	Named bool

	// Marked means that its path has something that deliveries may differ in, such as a date or a further folder.
	Marked bool

	stem    string // the name without its folder and its part's number
	ordered bool   // the pattern has a group named version
}

// PartOf reports whether a name matches a pattern for sets, which may be nil.
// An archive is one delivery. So where its own name gives the set, its members all have its place in that.
func PartOf(pattern *regexp.Regexp, name string) (_ Part, found bool) {
	if pattern == nil {
		return Part{}, false
	}
	own, found := partByName(pattern, name)
	archive, isMember := ArchiveOf(name)
	if !isMember {
		return own, found
	}
	whole, inSet := partByName(pattern, archive)
	if inSet && (!found || (own.Set == whole.Set && own.Compare(whole) == 0)) {
		return whole, true
	}
	return own, found
}

func partByName(pattern *regexp.Regexp, name string) (p Part, found bool) {
	match := pattern.FindStringSubmatchIndex(name)
	if match == nil {
		return p, false
	}
	rest, groups := []byte(name), 0
	for i, group := range pattern.SubexpNames()[1:] {
		start, end := max(0, match[2*i+2]), max(0, match[2*i+3])
		if group == "version" {
			p.Version, p.ordered = name[start:end], true
			continue
		}
		groups++
		if groups == 1 && strings.HasPrefix(pattern.String(), "^(") && start == 0 {
			p.Prefix = name[:end]
		}
		p.Set += "\x00" + name[start:end]
		copy(rest[start:end], strings.Repeat("*", end-start))
	}
	if groups == 0 && !p.ordered {
		p.Set = "\x00" + name[match[0]:match[1]]
		copy(rest[match[0]:match[1]], strings.Repeat("*", match[1]-match[0]))
	}
	p.Set = "set" + p.Set
	if p.ordered {
		p.Named = true
	} else {
		p.findVersion(string(rest))
	}
	return p, true
}

// findVersion takes a name that has stars in place of what names the set.
func (p *Part) findVersion(name string) {
	folder, base := path.Split(name)
	marks := versionMark.FindAllString(base, -1)
	p.Version, p.stem = folder+strings.Join(marks, " "), partMark.ReplaceAllString(base, "")
	_, fromSet, _ := strings.Cut(folder, "*")
	p.Named = versionMark.MatchString(fromSet)
	p.Marked = marks != nil || strings.Count(fromSet, "/") > 1
}

// IsPartWith reports whether the names of two parts show that they are of one delivery.
func (p Part) IsPartWith(other Part) bool {
	return p.Version == other.Version && (p.Named || p.stem == other.stem)
}

// Compare orders two parts of a set by their versions, as far as their names tell: 9 comes before 10.
func (p Part) Compare(other Part) int {
	if !p.ordered {
		return 0
	}
	return cmp.Or(cmp.Compare(len(p.Version), len(other.Version)), cmp.Compare(p.Version, other.Version))
}

// IsOrdered reports whether names tell which of two versions is the later.
func (p Part) IsOrdered() bool { return p.ordered }
