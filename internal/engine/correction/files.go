package correction

import (
	"path"
	"slices"
	"strings"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/profiles"
)

// placed is a file that a batch has collected, as the catalog has it.
type placed struct {
	catalog.Place
	*catalog.File
}

// nameLike returns the file's own name, or its archive's if that is the one that ends as another does.
func (f placed) nameLike(other string) string {
	archive, isMember := source.ArchiveOf(f.Name)
	if isMember && catalog.BaseName(archive) == catalog.BaseName(other) {
		return archive
	}
	return f.Name
}

// collectedLike returns, in order, the files in the audit that have the same name as one, but for their folders.
// So it does the members of archives that have.
func (p *past) collectedLike(name string) (all []placed, err error) {
	err = p.catalog.EachInputLike(name, catalog.Place{}, func(at catalog.Place, _ string) error {
		f, err := p.catalog.File(at)
		if err == nil && f.Root == nil && at.Batch <= p.last {
			all = append(all, placed{at, f})
		}
		return err
	})
	return all, err
}

// named returns the files that an operator means by a path, or by the end of one. An archive's gives its members.
func (p *past) named(given string) ([]placed, error) {
	all, err := p.collectedLike(given)
	if err != nil {
		return nil, err
	}
	for _, fits := range []func(name string) bool{
		func(name string) bool { return name == given },
		func(name string) bool {
			return fsutil.Absolute(profiles.Resolve(p.Plan.Dir, name)) == fsutil.Absolute(given)
		},
		func(name string) bool { return strings.HasSuffix(name, "/"+path.Clean(given)) },
		func(name string) bool {
			return p.isMoved(given) && strings.HasSuffix("/"+name, "/"+fromArchiveOn(given))
		},
	} {
		found := slices.DeleteFunc(slices.Clone(all), func(f placed) bool { return !fits(f.nameLike(given)) })
		isAnother := func(f placed) bool { return f.nameLike(given) != found[0].nameLike(given) }
		if i := slices.IndexFunc(found, isAnother); i >= 0 {
			return nil, refuse("%s could be %s or %s; give its name as `weir audit` has it",
				given, found[0].nameLike(given), found[i].nameLike(given))
		} else if len(found) > 0 {
			return found, nil
		}
	}
	return nil, refuse("the audit has no input named %s. If it was collected longer ago than audit.keep, "+
		"it can no longer be backed out", given)
}

// fromArchiveOn cuts the folders from a path. It leaves those that are within an archive, and that archive's name.
func fromArchiveOn(name string) string {
	archive, isMember := source.ArchiveOf(name)
	if !isMember {
		return catalog.BaseName(name)
	}
	return catalog.BaseName(archive) + name[len(archive):]
}

// isMoved reports whether a path is in the folder that collected files are moved to.
func (p *past) isMoved(given string) bool {
	to := strings.TrimRight(p.Plan.Collect.After.MoveTo, "/")
	return to != "" && (strings.HasPrefix(path.Clean(given), path.Clean(to)+"/") ||
		strings.HasPrefix(fsutil.Absolute(given), fsutil.Absolute(profiles.Resolve(p.Plan.Dir, to))+"/"))
}

// versionsOf sorts some of the files of one name. A version is the parts in which a file was collected as it grew.
func versionsOf(files []placed, wanted func(*catalog.File) bool) (versions [][]placed) {
	for _, f := range files {
		i := slices.IndexFunc(versions, func(v []placed) bool { return v[len(v)-1].Content == f.Follows })
		switch {
		case !wanted(f.File):
		case i >= 0:
			versions[i] = append(versions[i], f)
		default:
			versions = append(versions, []placed{f})
		}
	}
	return versions
}

func counts(f *catalog.File) bool { return !f.Withdrawn }

// isSetAside reports whether a file has been replaced, and may yet count again.
func isSetAside(f *catalog.File) bool { return f.Withdrawn && f.ReplacedBy != "" && !f.BackedOut }
