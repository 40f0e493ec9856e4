package profiles

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Tag is a step in a path through ASN.1 values: a class in the top two of 32 bits
// and a number below them, or a wildcard.
type Tag int64

// The wildcards.
const (
	AnyTag   Tag = -1 // *
	AnyDepth Tag = -2 // **
)

const (
	tagClasses  = "uacp" // universal, application, context, private
	maxTagSteps = 32
)

// NewTag returns the tag of a class, from 0 to 3, and a number below 1<<30.
func NewTag(class byte, number int64) Tag { return Tag(class)<<30 | Tag(number) }

func (t Tag) String() string {
	if t < 0 {
		return strings.Repeat("*", int(-t))
	}
	return tagClasses[t>>30:][:1] + strconv.Itoa(int(t&(1<<30-1)))
}

// Tagged is a column of an ASN.1 record.
type Tagged struct {
	Name     string `json:"name"`
	Path     []Tag  `json:"path"`
	OfFile   bool   `json:"of_file,omitempty"` // the path starts at the top of the file, not in the record
	As       string `json:"as"`
	Repeated string `json:"repeated,omitempty"`
	Where    *Where `json:"where,omitempty"`
	// Tags, in place of As, reads each value at the path as an object with these columns.
	Tags []Tagged `json:"tags,omitempty"`
}

// Where picks among the values at a path, by the value with a tag beside each.
type Where struct {
	Tag Tag    `json:"tag"`
	As  string `json:"as"`
	// That value must be this text, or the same as this column of the record.
	Is     string `json:"is,omitempty"`
	Column string `json:"column,omitempty"`
}

var tagPattern = regexp.MustCompile(`^([uacp]?)(\d{1,8})$`)

func (n node) tagPath(text string) (path []Tag) {
	if text == "." {
		return nil
	}
	for step := range strings.SplitSeq(strings.TrimPrefix(strings.ToLower(text), "/"), "/") {
		switch m := tagPattern.FindStringSubmatch(step); {
		case step == "*" || step == "**":
			path = append(path, Tag(-len(step)))
		case m == nil:
			n.failf("%q is not a tag path; write tags such as a1 (application), c0 or 0 (context), u16 (universal), "+
				"p2 (private) or *, with / between them", text)
		default:
			number, _ := strconv.ParseInt(m[2], 10, 64) // at most 8 digits
			path = append(path, NewTag(byte(strings.IndexByte(tagClasses, (m[1] + "c")[0])), number))
		}
	}
	if len(path) > maxTagSteps || (len(path) > 0 && path[len(path)-1] == AnyDepth) {
		n.failf("a tag path has at most %d steps, and does not end in **", maxTagSteps)
	}
	return path
}

// tags reads the columns of a record or, if inner, those of a value that repeats in it.
func (n node) tags(inner bool) (columns []Tagged) {
	n.pairs(func(name string, value node) {
		c := Tagged{Name: name}
		known := keys{
			"path":     func(n node) { c.Path, c.OfFile = n.tagPath(n.text()), strings.HasPrefix(n.text(), "/") },
			"as":       func(n node) { c.As = n.berType() },
			"where":    func(n node) { c.Where = n.where() },
			"repeated": func(n node) { c.Repeated = n.oneOf("reject", "first", "last", "sum", "all") },
		}
		required := []string{"path"}
		if !inner {
			known["tags"] = func(n node) { c.Tags, c.Repeated = n.tags(true), "all" }
		}
		if n.shape == nil && !value.has("tags") {
			required = append(required, "as")
		}
		value.read(known, required...)
		switch {
		case c.Tags != nil && (c.As != "" || value.has("repeated")):
			value.failf("tags reads every value at the path, and takes no as or repeated")
		case inner && c.OfFile:
			value.failf("this path starts at the repeated value, so leave out the first /")
		case c.Repeated == "sum" && c.As != "integer" && c.As != "unsigned":
			value.failf("repeated: sum needs as: integer or unsigned")
		case c.OfFile && c.Repeated != "":
			value.failf("a path from the top of the file has one value, and takes no repeated")
		case !c.OfFile && c.Where != nil && c.Where.Column != "":
			value.failf("where with a column reads a table outside the records, so the path must start with /")
		}
		columns = append(columns, c)
	})
	return columns
}

func (n node) berType() string {
	return n.oneOf("text", "integer", "unsigned", "bool", "bcd", "tbcd", "ip", "hex", "tag")
}

func (n node) where() *Where {
	w := &Where{}
	n.read(keys{
		"tag": func(n node) {
			path := n.tagPath(n.text())
			if len(path) != 1 || path[0] < 0 {
				n.failf("takes one tag, such as a71")
				return
			}
			w.Tag = path[0]
		},
		"as":     func(n node) { w.As = n.berType() },
		"is":     func(n node) { w.Is = n.text() },
		"column": func(n node) { w.Column = n.text() },
	}, "tag", "as")
	if (w.Is == "") == (w.Column == "") {
		n.failf("takes either is or column")
	}
	if number, err := strconv.ParseInt(w.Is, 10, 64); err == nil && (w.As == "integer" || w.As == "unsigned") {
		w.Is = strconv.FormatInt(number, 10) // as such a value is read
	} else if w.Is != "" && (w.As == "integer" || w.As == "unsigned") {
		n.failf("%q is not a whole number", w.Is)
	}
	if w.As == "hex" {
		w.Is = strings.ToLower(w.Is)
	}
	return w
}

func (n node) finishBER(f *Format) {
	for _, c := range f.Tags {
		if c.Where == nil || c.Where.Column == "" {
			continue
		}
		if !slices.ContainsFunc(f.Tags, func(key Tagged) bool { return key.Name == c.Where.Column && !key.OfFile }) {
			n.failf("the where of %s names %q, which is not among the tags that are inside a record",
				c.Name, c.Where.Column)
		}
	}
	if len(f.Tags) == 0 {
		n.failf(`format: ber needs tags, such as {imsi: {path: "**/a129", as: bcd}}`)
	}
	f.RecordTags = []Tag{AnyTag}
	if f.Records != "" {
		f.RecordTags = n.tagPath(f.Records)
	}
	if len(f.RecordTags) == 0 || strings.Contains(f.Records, "**") {
		n.failf("records needs a tag or * for each step from the top of the file, such as a1/a3/*")
	}
	isOfFile := func(c Tagged) bool { return c.OfFile }
	if f.CDRHeaders && (len(f.RecordTags) > 1 || slices.ContainsFunc(f.Tags, isOfFile)) {
		n.failf("with headers: 3gpp a file has only records, so records is one tag or *, and no path starts with /")
	}
}
