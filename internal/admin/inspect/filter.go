package inspect

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
	"example.com/weir/profiles"
)

// Filter picks rejects or duplicates. The zero value picks all.
type Filter struct {
	IDs    []string `json:"ids,omitempty"`
	Reason string   `json:"reason,omitempty" jsonschema:"whole words of the reason, in any letter case"`
	Group  string   `json:"group,omitempty" jsonschema:"a reason without its values, as the groups of rejects have it"`
	File   string   `json:"file,omitempty" jsonschema:"an input file's path or name"`
	Text   string   `json:"text,omitempty" jsonschema:"whole words of the record, in any letter case"`
	Batch  uint64   `json:"batch,omitempty"`
	Branch string   `json:"branch,omitempty"`
	// Conflicts picks, of the duplicates, those that differ from the record kept.
	Conflicts bool `json:"-"`
}

// Compile gives a filter the form that the catalog takes.
func Compile(p *plan.Plan, f Filter) catalog.Filter {
	filter := catalog.Filter{IDs: f.IDs, Batch: f.Batch, Branch: f.Branch, Conflicts: f.Conflicts}
	if f.Reason != "" || f.Group != "" {
		const edge = `[^\pL\pN_]` // so that writing off the late ones spares those with a bad "plate"
		phrase := regexp.QuoteMeta(strings.ToValidUTF8(f.Reason, "\uFFFD"))
		words := regexp.MustCompile(`(?i)(^|` + edge + `)` + phrase + `($|` + edge + `)`)
		strict := p.HasSensitive()
		filter.Reason = func(reason string) bool {
			return (f.Group == "" || reject.Group(reason, strict) == f.Group) &&
				(f.Reason == "" || words.MatchString(reason))
		}
	}
	if mention := record.NewMention(f.Text); mention != nil {
		filter.Text = mention.In
	}
	if f.File != "" {
		filter.File = fileMatcher(p, f.File)
	}
	return filter
}

// fileMatcher tells which input files a user means: by a path from the working directory
// or from the workflow file, by where collect.after has put one, or by a name alone.
// An archive stands for all its members.
func fileMatcher(p *plan.Plan, file string) func(name string) bool {
	absolute, _ := filepath.Abs(file) // without it, names still match
	dir, _ := filepath.Abs(p.Dir)
	ending := file
	if moveTo := p.Collect.After.MoveTo; p.Collect.Topic != nil {
		ending = catalog.BaseName(file) // as the feeder's audit has it
	} else if within, moved := strings.CutPrefix(absolute, profiles.Resolve(dir, moveTo)+"/"); moved && moveTo != "" {
		ending = within
	}
	fits := func(name string) bool {
		return name == path.Clean(file) || profiles.Resolve(dir, name) == absolute ||
			strings.HasSuffix("/"+name, "/"+ending)
	}
	return func(name string) bool {
		archive, isMember := source.ArchiveOf(name)
		return fits(name) || (isMember && fits(archive))
	}
}
