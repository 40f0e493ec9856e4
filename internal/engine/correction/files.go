package correction

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/profiles"
)

// placed is a file that a batch has collected, as the catalog has it.
type placed struct {
	catalog.Place
	*catalog.File
}

// collectedLike returns, in order, the files in the audit that have the same name as one, but for their folders.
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

// named returns the files that an operator means by a path, or by the end of one.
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
		func(string) bool { return p.isMoved(given) },
	} {
		found := slices.DeleteFunc(slices.Clone(all), func(f placed) bool { return !fits(f.Name) })
		if i := slices.IndexFunc(found, func(f placed) bool { return f.Name != found[0].Name }); i >= 0 {
			return nil, refuse("%s could be %s or %s; give its name as `weir audit` has it",
				given, found[0].Name, found[i].Name)
		} else if len(found) > 0 {
			return found, nil
		}
	}
	return nil, refuse("the audit has no input named %s. If it was collected longer ago than audit.keep, "+
		"it can no longer be backed out", given)
}

// isMoved reports whether a path is in the folder that collected files are moved to.
func (p *past) isMoved(given string) bool {
	to := strings.TrimRight(p.Plan.Collect.After.MoveTo, "/")
	return to != "" && (strings.HasPrefix(path.Clean(given), path.Clean(to)+"/") ||
		strings.HasPrefix(fsutil.Absolute(given), fsutil.Absolute(profiles.Resolve(p.Plan.Dir, to))+"/"))
}

// versionsOf sorts the files of one name that count. A version is the parts in which a file was collected as it grew.
func versionsOf(files []placed) (versions [][]placed) {
	for _, f := range files {
		i := slices.IndexFunc(versions, func(v []placed) bool { return v[len(v)-1].Content == f.Follows })
		switch {
		case f.Withdrawn:
		case i >= 0:
			versions[i] = append(versions[i], f)
		default:
			versions = append(versions, []placed{f})
		}
	}
	return versions
}

// pick returns the version that a request means, or nil if that is backed out already.
func (a *amendment) pick(given string) ([]placed, error) {
	files, err := a.named(given)
	if err != nil {
		return nil, err
	}
	versions := versionsOf(files)
	if batch := a.request.Batch; batch > 0 {
		inBatch := func(f placed) bool { return f.Batch == batch }
		if !slices.ContainsFunc(files, inBatch) {
			return nil, refuse("batch %d did not collect %s", batch, given)
		}
		versions = slices.DeleteFunc(versions, func(v []placed) bool { return !slices.ContainsFunc(v, inBatch) })
	}
	switch len(versions) {
	case 0:
		return nil, nil
	case 1:
		return versions[0], nil
	}
	const mostNamed = 10
	var batches []string
	for _, v := range versions[max(0, len(versions)-mostNamed):] {
		batches = append(batches, fmt.Sprint(v[0].Batch))
	}
	return nil, refuse("%d files were collected as %s, the latest in the batches %s; pick one with --batch",
		len(versions), files[0].Name, strings.Join(batches, ", "))
}

func (a *amendment) backOut() error {
	gone := map[source.Content]string{} // names
	for _, given := range a.request.BackOut {
		version, err := a.pick(given)
		if err != nil {
			return err
		}
		if err := a.withdraw(version); err != nil {
			return err
		}
		for _, part := range version {
			a.addCause(catalog.BackOut)
			a.backedOut = append(a.backedOut, collector.Known{Name: part.Name, Content: part.Content})
			if part.DuplicateOf == "" {
				gone[part.Content] = part.Name
			}
		}
	}
	for batch := a.first; len(gone) > 0 && batch <= a.last; batch++ {
		if err := a.promoteIn(batch, gone); err != nil {
			return err
		}
	}
	return nil
}

// withdraw takes the parts of one version of a file out of their batches.
func (a *amendment) withdraw(version []placed) error {
	for _, part := range version {
		what := fmt.Sprintf("%s was collected in batch %d", part.Name, part.Batch)
		if err := a.needHistory(part.Batch, what); err != nil {
			return err
		}
		files, err := a.edit(part.Batch)
		if err != nil {
			return err
		}
		files[part.Index].Withdrawn = true
		a.noteWithdrawn(part.Name)
	}
	if len(version) == 0 || version[0].From == 0 {
		return nil
	}
	return refuse("the start of %s was collected before batch %d, under another name or longer ago than audit.keep; "+
		"back out the file that it was then", version[0].Name, version[0].Batch)
}

func (a *amendment) noteWithdrawn(name string) {
	if !slices.Contains(a.correction.Withdrawn, name) {
		a.correction.Withdrawn = append(a.correction.Withdrawn, name)
	}
}

// promoteIn deals with the files of a batch that were skipped, in whole or in part, for a text that is gone.
// They now count, unless they are that very file under another name.
func (a *amendment) promoteIn(batch uint64, gone map[source.Content]string) error {
	files, err := a.filesOf(batch)
	for _, f := range files {
		repeated := f.Follows
		if f.DuplicateOf != "" {
			repeated = cmp.Or(f.PartOf, f.Content)
		}
		name, isGone := gone[repeated]
		if !isGone || f.Withdrawn {
			continue
		}
		a.edited[batch] = files
		if isSameFile(f.Name, name) {
			f.Withdrawn, gone[f.Content] = true, name
			a.backedOut = append(a.backedOut, collector.Known{Name: f.Name, Content: f.Content})
			a.noteWithdrawn(f.Name)
			continue
		}
		if f.PartOf == (source.Content{}) { // and so any further copy repeats this one
			delete(gone, repeated)
		}
		f.SameAs, f.DuplicateOf, f.From = f.DuplicateOf, "", 0
		f.Follows, f.PartOf = source.Content{}, source.Content{}
		a.correction.Promoted = append(a.correction.Promoted, f.Name)
	}
	return err
}

// isSameFile reports whether a name is what another became by rotation or compression, or is a post that was retried.
func isSameFile(name, was string) bool {
	base, wasBase := path.Base(name), path.Base(was)
	return upload.Is(name) || source.Uncompressed(name) == source.Uncompressed(was) || isRotated(base, wasBase)
}

// isRotated leaves out a number before the extension, as a copy or the next of a series has one too.
func isRotated(name, log string) bool {
	return strings.HasPrefix(name, log) && source.IsRotationOf(name, log)
}

// replace puts some files in the places of others.
func (a *amendment) replace(r *collector.Replacement) error {
	a.addCause(catalog.Replace)
	var vacant []placed
	for _, old := range r.Old {
		version, err := a.versionWith(old)
		if err == nil {
			err = a.withdraw(version)
		}
		if err != nil {
			return err
		}
		vacant = append(vacant, version[0])
	}
	host := a.hostOf(r, vacant)
	files, err := a.edit(host)
	vacant = slices.DeleteFunc(vacant, func(f placed) bool { return f.Batch != host })
	for _, arrived := range r.New {
		f := &catalog.File{
			Name: arrived.Name, Content: arrived.Content, Feeder: arrived.Feeder, Spool: arrived.Spool,
			Copy: arrived.Copy, Restates: true,
		}
		if len(vacant) == 0 {
			files = append(files, f)
			continue
		}
		i := max(0, slices.IndexFunc(vacant, func(old placed) bool { return old.Name == f.Name }))
		files[vacant[i].Index] = f
		vacant = slices.Delete(vacant, i, i+1)
	}
	a.edited[host] = files
	return err
}

// versionWith returns the parts in which a known file was collected.
func (a *amendment) versionWith(known collector.Known) ([]placed, error) {
	files, err := a.collectedLike(known.Name)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f placed) bool { return f.Name != known.Name })
	for _, version := range slices.Backward(versionsOf(files)) {
		if version[len(version)-1].Content == known.Content {
			return version, nil
		}
	}
	return nil, a.needHistory(0, known.Name+" was collected in a batch that has left the audit")
}

// hostOf returns the batch that is to collect the new files of a replacement.
func (a *amendment) hostOf(r *collector.Replacement, vacant []placed) uint64 {
	host := a.own()
	for _, old := range vacant {
		host = min(host, old.Batch)
	}
	if a.deferred[r] {
		return a.own()
	}
	if len(vacant) > 0 || r.Beside == nil {
		return host
	}
	beside, err := a.versionWith(*r.Beside)
	if err != nil || !a.catalog.Head.HasHistory(beside[0].Batch) {
		return host // as nothing of that batch has to be taken back
	}
	return beside[0].Batch
}

// deferNewer has the replacement that a file is of go in the correction's own batch. It reports whether that is news.
func (a *amendment) deferNewer(f *catalog.File) bool {
	for _, r := range a.request.replacements {
		isIt := func(arrived *catalog.File) bool { return arrived.Name == f.Name && arrived.Content == f.Content }
		if !a.deferred[r] && slices.ContainsFunc(r.New, isIt) {
			a.deferred[r] = true
			return true
		}
	}
	return false
}
