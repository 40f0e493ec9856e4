package profiles

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxNameBytes = 255
	// MaxNameValueBytes is the most of a file's name that one field's value takes.
	MaxNameValueBytes = 64
)

// Template is how output files are named, without their extension.
type Template struct {
	Ref
	Parts []NamePart
}

// NamePart is a placeholder, or else the text between two.
type NamePart struct {
	Kind   string // empty for text
	Text   string // or a field's name
	Layout string // for a time
	Width  int    // for a number
}

// Has reports whether the template has a placeholder of that kind.
func (t *Template) Has(kind string) bool {
	return t != nil && slices.ContainsFunc(t.Parts, func(p NamePart) bool { return p.Kind == kind })
}

// Pattern matches the paths that the template can give, below a folder. Its first group is the {seq}.
func (t *Template) Pattern(folder, extension string) *regexp.Regexp {
	pattern := "^" + regexp.QuoteMeta(strings.TrimSuffix(folder, "/")) + "/"
	for _, part := range t.Parts {
		switch {
		case part.Kind == "":
			pattern += regexp.QuoteMeta(part.Text)
		case part.Kind == "seq":
			pattern += `(\d+)`
		case part.Width > 0:
			pattern += `\d+`
		case strings.Contains(part.Layout, "/"):
			pattern += `.+`
		default:
			pattern += `[^/]+`
		}
	}
	return regexp.MustCompile(strings.ToValidUTF8(pattern, ".") + regexp.QuoteMeta("."+extension) + "$")
}

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}|[^{}]+|.`)
	validLayout = regexp.MustCompile(`^(%[YmdHMSjyGV]|[A-Za-z0-9=_-])+(/(%[YmdHMSjyGV]|[A-Za-z0-9=_-])+)*$`)
)

func (n node) template(extension string) *Template {
	if !n.isText() {
		n.failf(`put the name in quotes, such as "{workflow}-{partition}-{seq}"`)
	}
	t := &Template{Ref: n.ref()}
	longest := ""
	for _, text := range placeholder.FindAllString(strings.TrimSuffix(t.Name, "."+extension), -1) {
		part := NamePart{Text: text}
		if len(text) > 1 && text[0] == '{' {
			part, text = n.namePart(text)
		}
		t.Parts, longest = append(t.Parts, part), longest+text
	}
	for folder := range strings.SplitSeq(longest+"."+extension, "/") {
		switch {
		case strings.ContainsAny(folder, "{}"):
			n.failf("has a brace without its pair")
		case strings.ContainsFunc(folder, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }):
			n.failf("cannot hold a backslash or a control character; part folders with /")
		case folder == "" || folder[0] == '.':
			n.failf("must stay within the destination, so no part of it can be empty or start with a dot")
		case len(folder) > maxNameBytes:
			n.failf("can come to more than %d bytes, at %d for each field; shorten it, or part it into folders",
				maxNameBytes, MaxNameValueBytes)
		}
	}
	for _, other := range []string{".csv", ".jsonl", ".parquet", ".gz", ".zst"} {
		if strings.HasSuffix(longest, other) {
			n.failf("ends in %s, and these files end in .%s; leave the extension out, and set format and compression",
				other, extension)
		}
	}
	if !t.Has("seq") {
		n.failf("needs {seq}, so that no name is used twice")
	}
	return t
}

// namePart also returns a text as long as any that the placeholder can give.
func (n node) namePart(text string) (part NamePart, longest string) {
	kind, detail, detailed := strings.Cut(text[1:len(text)-1], ":")
	part.Kind = strings.ToLower(strings.TrimSpace(kind))
	size := MaxNameValueBytes
	switch part.Kind {
	case "workflow", "id":
		if detailed {
			n.failf("%s: write {%s}", text, part.Kind)
		}
	case "seq", "batch", "partition":
		size = 12
		part.Width = map[string]int{"seq": 6, "batch": 6, "partition": 3}[part.Kind]
		if detailed {
			part.Width, _ = strconv.Atoi(detail)
			if part.Width < 1 || part.Width > size {
				n.failf("%s: after the colon write a number of digits, from 1 to %d", text, size)
			}
		}
	case "time":
		part.Layout = detail
		if !detailed {
			part.Layout = "%Y%m%dT%H%M%SZ"
		}
	case "field":
		part.Text, part.Layout, detailed = strings.Cut(detail, ":%")
		part.Text = strings.TrimSpace(part.Text)
		if part.Text == "" {
			n.failf("%s: write {field:NAME}", text)
		} else if detailed {
			part.Layout = "%" + part.Layout
		}
	default:
		n.failf("%s is not one of {seq}, {partition}, {batch}, {time}, {workflow}, {id}; "+
			"for a field's value write {field:%s}", text, kind)
	}
	if part.Layout == "" && part.Kind != "time" {
		return part, strings.Repeat("x", size)
	}
	if !validLayout.MatchString(part.Layout) {
		n.failf("%s: a layout takes %%Y %%y %%m %%d %%H %%M %%S %%j %%G %%V, "+
			"with letters, digits, = _ - and / between them", text)
	}
	return part, strings.ReplaceAll(part.Layout, "%", "xxx")
}
