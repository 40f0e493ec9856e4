package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/formats/decompress"
)

// A glob goes on into archives only where it spells out their ending, as in/*.zip/*.csv and in/*.{tar,tgz}/** do.
// So in/**/*.csv takes nothing from a zip that happens to lie there.
var namesArchives = regexp.MustCompile(`(?i)[.{,](zip|tar|tgz|tbz2|tar\.[\w*{,}]+)(,[^{]*\}|\})?$`)

// SplitGlob cuts an item of collect.from into the glob for files, and that for their members, which may be empty.
func SplitGlob(from string) (files, members string) {
	files = from
	braces := 0
	for i, c := range from {
		switch {
		case c == '{':
			braces++
		case c == '}':
			braces--
		case c == '/' && braces == 0 && i+1 < len(from) && namesArchives.MatchString(from[:i]):
			files, members = from[:i], from[i+1:]
		}
	}
	return files, members
}

// Instead returns a collect.from that chooses the members of archives as another does, but
// takes other files: a local file, a local folder, or with "**" all that there are.
func Instead(from []string, files string) []string {
	archives := files
	if info, err := os.Stat(files); files == "**" || (err == nil && info.IsDir()) {
		archives += "/*.{zip,tar,tar.*,tgz,tbz2}"
	} else if !decompress.IsArchive(files) {
		return []string{files}
	}
	instead := []string{files}
	for _, glob := range from {
		if _, members := SplitGlob(glob); members != "" {
			instead = append(instead, archives+"/"+members)
		}
	}
	return instead
}

// choice is the globs that choose among an archive's members. With none, all are chosen.
type choice []string

func (c choice) takes(member string) bool {
	isMatch := func(glob string) bool { return doublestar.MatchUnvalidated(glob, member) }
	return c == nil || slices.ContainsFunc(c, isMatch)
}

func (c choice) hash() uint64 {
	if c == nil {
		return 0
	}
	return xxh3.HashString(strings.Join(c, "\x00"))
}

// listGlob returns the archives that a glob goes on into, and the files that it matches.
func (l *Location) listGlob(ctx context.Context, from glob) ([]Entry, error) {
	outer := from
	var members string
	if outer.text, members = SplitGlob(from.text); members == "" {
		return l.driver.list(ctx, from)
	}
	listed, err := l.driver.list(ctx, outer)
	if err != nil {
		return nil, err
	}
	var archives []Entry
	for _, e := range listed {
		if decompress.IsArchive(e.Name) && (e.Named || matches(outer.text, e.Name)) {
			e.choice = choice{members}
			archives = append(archives, e)
		}
	}
	if len(listed) == 1 && listed[0].Named {
		return archives, nil
	}
	inFolders, err := l.driver.list(ctx, from) // that are named like archives
	if len(listed) == 0 && errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(outer.text, globSigns) {
		return nil, nil // the one archive has been collected and removed
	}
	return append(archives, inFolders...), err
}

func matches(glob, name string) bool {
	return doublestar.MatchUnvalidated(path.Clean(glob), path.Clean(name))
}

// Covers reports whether collect.from could give a file of some name. It goes by the name alone.
func Covers(from []string, name string) bool {
	archive, isMember := source.ArchiveOf(name)
	hasAll, chooses := false, false
	for _, glob := range from {
		outer, members := SplitGlob(glob)
		switch {
		case coversFile(glob, name) || (members != "" && matches(outer, name)):
			return true
		case isMember && members != "":
			chooses = chooses || matches(outer, archive)
		case isMember:
			hasAll = hasAll || coversFile(glob, archive)
		}
	}
	return hasAll && !chooses
}

func coversFile(glob, name string) bool {
	clean := path.Clean(glob)
	return clean == path.Clean(name) || clean == path.Dir(path.Clean(name)) || matches(glob, name)
}
