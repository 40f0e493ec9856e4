package profiles

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxRecordLength = 1 << 16

// The roles of a fixed-width record type. Only the first is counted as a record.
const (
	RoleRecord  = "record"
	RoleHeader  = "header"
	RoleTrailer = "trailer"
	RoleSkip    = "skip"
)

// TypeColumn is the column that names a fixed-width record's type.
const TypeColumn = "record_type"

// Span is a stretch of a fixed-width record. It counts from 0 and leaves out End.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Placed is a column of a fixed-width record.
type Placed struct {
	Name string `json:"name"`
	Span
}

// Match is what a span holds in records of some type.
type Match struct {
	Span
	Texts []string `json:"texts"`
}

// FixedType is one kind of fixed-width record.
type FixedType struct {
	Name      string    `json:"name,omitempty"`
	Role      string    `json:"role"`
	Length    int       `json:"length,omitempty"`
	When      []Match   `json:"when,omitempty"`
	Positions []Placed  `json:"positions,omitempty"`
	Checks    []Control `json:"-"`
}

// Control is a figure in a header or trailer: how many records of some types there
// are, or what one of their columns adds up to.
type Control struct {
	Span
	Sum string // empty for a count
	Of  []string
}

// Position returns where the type has a column.
func (t *FixedType) Position(column string) (Span, bool) {
	if i := slices.IndexFunc(t.Positions, func(p Placed) bool { return p.Name == column }); i >= 0 {
		return t.Positions[i].Span, true
	}
	return Span{}, false
}

var spanPattern = regexp.MustCompile(`^(\d{1,5})(?: *- *(\d{1,5}))?$`)

func (n node) span(text string) Span {
	if m := spanPattern.FindStringSubmatch(text); m != nil {
		first, _ := strconv.Atoi(m[1]) // at most 5 digits
		last, _ := strconv.Atoi(m[2])
		if m[2] == "" {
			last = first
		}
		if first >= 1 && last >= first && last <= maxRecordLength {
			return Span{first - 1, last}
		}
	}
	n.failf("%q is not a position; write the first and last character, counting from 1, such as 30-39", text)
	return Span{}
}

func (n node) positions() (columns []Placed) {
	n.pairs(func(name string, value node) {
		columns = append(columns, Placed{name, value.span(value.text())})
		if name == TypeColumn || name == "" {
			value.failf("give this column another name")
		}
	})
	return columns
}

func (n node) texts() (texts []string) {
	for _, item := range n.items() {
		texts = append(texts, item.text())
	}
	return texts
}

func (n node) recordTypes() (types []FixedType) {
	n.pairs(func(name string, value node) { types = append(types, value.fixedType(name)) })
	for i := range types {
		for j := range types[i].Checks {
			n.resolveCheck(&types[i].Checks[j], types)
		}
	}
	if !slices.ContainsFunc(types, func(t FixedType) bool { return t.Role == RoleRecord }) {
		n.failf("no type has the role record, so nothing would be read")
	}
	return types
}

func (n node) fixedType(name string) FixedType {
	t := FixedType{Name: name, Role: RoleRecord}
	n.read(keys{
		"role":      func(n node) { t.Role = n.oneOf(RoleRecord, RoleHeader, RoleTrailer, RoleSkip) },
		"length":    func(n node) { t.Length = n.int(1, maxRecordLength) },
		"positions": func(n node) { t.Positions = n.positions() },
		"when": func(n node) {
			n.pairs(func(at string, value node) {
				m := Match{value.span(at), value.texts()}
				tooLong := func(text string) bool { return utf8.RuneCountInString(text) > m.End-m.Start }
				if slices.ContainsFunc(m.Texts, tooLong) {
					value.failf("the text is longer than its position; write the first and last character, such as 1-3")
				}
				t.When = append(t.When, m)
			})
		},
		"checks": func(n node) {
			for _, item := range n.items() {
				t.Checks = append(t.Checks, item.control())
			}
		},
	})
	switch {
	case len(t.Checks) > 0 && t.Role != RoleHeader && t.Role != RoleTrailer:
		n.failf("checks need the role header or trailer")
	case len(t.Positions) > 0 && t.Role == RoleSkip:
		n.failf("a type that is skipped has no positions")
	}
	return t
}

func (n node) control() (c Control) {
	n.read(keys{
		"at":    func(n node) { c.Span = n.span(n.text()) },
		"count": func(n node) { c.Of = n.texts() },
		"sum":   func(n node) { c.Sum = n.text() },
		"of":    func(n node) { c.Of = n.texts() },
	}, "at")
	if counts := n.has("count"); counts == (c.Sum != "") || (counts && (n.has("of") || len(c.Of) == 0)) {
		n.failf("a check has either count: [TYPES], or sum: COLUMN and perhaps of: [TYPES]")
	}
	return c
}

// resolveCheck makes a sum that names no types one of all the records that have its column.
func (n node) resolveCheck(c *Control, types []FixedType) {
	if len(c.Of) == 0 {
		for _, t := range types {
			if _, has := t.Position(c.Sum); has && t.Role == RoleRecord {
				c.Of = append(c.Of, t.Name)
			}
		}
	}
	if len(c.Of) == 0 {
		n.failf("a check adds up %q, which no record has among its positions", c.Sum)
	}
	for _, name := range c.Of {
		if i := slices.IndexFunc(types, func(t FixedType) bool { return t.Name == name }); i < 0 {
			n.failf("a check names %q, which is no record type", name)
		} else if _, has := types[i].Position(c.Sum); c.Sum != "" && !has {
			n.failf("a check adds up %q, which is not among the positions of %s", c.Sum, name)
		}
	}
}

// finishFixed leaves a fixed-width format as types that each have a length and all their positions.
func (n node) finishFixed(f *Format) {
	if len(f.Positions)+len(f.RecordTypes) == 0 {
		n.failf("format: fixed needs positions, such as {id: 1-10, amount: 11-20}, or record_types")
	}
	if len(f.RecordTypes) == 0 {
		f.RecordTypes = []FixedType{{Role: RoleRecord, Positions: f.Positions}}
	} else if len(f.Positions) > 0 {
		n.failf("with record_types, positions go under each type")
	}
	for i := range f.RecordTypes {
		t, end := &f.RecordTypes[i], 0
		for _, p := range t.Positions {
			end = max(end, p.End)
		}
		for _, m := range t.When {
			end = max(end, m.End)
		}
		if t.Length == 0 {
			t.Length = f.RecordLength
		}
		if t.Length == 0 {
			t.Length = end
		} else if end > t.Length {
			message := t.Name + " has a position beyond the record's length of " + strconv.Itoa(t.Length)
			n.failf("%s", strings.TrimSpace(message))
		}
	}
}
