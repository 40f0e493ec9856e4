package correction

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
)

// goneText is one that no longer counts, and for which other files may have been skipped.
type goneText struct {
	name     string
	replaced bool   // and not backed out
	delivery string // if it had replaced others
}

// backOut withdraws the files that the request names.
func (a *amendment) backOut() error {
	wasReplacement := false
	var picked [][]placed
	for _, given := range a.request.BackOut {
		versions, err := a.pick(given)
		if err != nil {
			return err
		}
		picked = append(picked, versions...)
	}
	picked, err := a.withEarlierNames(picked)
	if err != nil {
		return err
	}
	for _, version := range picked {
		err := a.withdraw(version, func(f *catalog.File) {
			f.BackedOut = true
			wasReplacement = wasReplacement || f.Delivery != ""
			a.addCause(catalog.BackOut)
			a.backedOut = append(a.backedOut, collector.Known{Name: f.Name, Content: f.Content})
			if f.DuplicateOf == "" && !f.Withdrawn {
				a.gone[f.Content] = goneText{name: f.Name, delivery: f.Delivery}
			}
		})
		if err != nil {
			return err
		}
	}
	a.warnOfRepeated()
	if !wasReplacement {
		return nil
	}
	if err := a.passOnDeliveries(); err != nil {
		return err
	}
	return a.reinstate()
}

// passOnDeliveries has the copy that is to count in a replacement's place displace what that did,
// or else both versions would count.
func (a *amendment) passOnDeliveries() error {
	for batch := a.first; batch <= a.last; batch++ {
		files, err := a.filesOf(batch)
		if err != nil {
			return err
		}
		for _, f := range files {
			gone := a.gone[repeatedBy(f)]
			isCopy := gone.delivery != "" && !f.Withdrawn && !isSameFile(f.Name, gone.name)
			if isCopy && !a.standsAlone(f, gone.name) {
				f.Delivery, a.edited[batch] = gone.delivery, files
			}
		}
	}
	return nil
}

// pick returns the version that a request means, or one of each member of an archive. It leaves out
// those that are backed out already.
func (a *amendment) pick(given string) (versions [][]placed, _ error) {
	files, err := a.named(given)
	if err != nil {
		return nil, err
	}
	byName := map[string][]placed{}
	for _, f := range files {
		byName[f.Name] = append(byName[f.Name], f)
	}
	// One that is set aside may count again, if what has replaced it is backed out.
	for _, wanted := range []func(*catalog.File) bool{counts, isSetAside} {
		if !slices.ContainsFunc(files, func(f placed) bool { return wanted(f.File) }) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			versions = append(versions, versionsOf(byName[name], wanted)...)
		}
		break
	}
	if batch := a.request.Batch; batch > 0 {
		inBatch := func(f placed) bool { return f.Batch == batch }
		if !slices.ContainsFunc(files, inBatch) {
			return nil, refuse("batch %d did not collect %s", batch, given)
		}
		versions = slices.DeleteFunc(versions, func(v []placed) bool { return !slices.ContainsFunc(v, inBatch) })
	}
	return versions, a.checkOneDelivery(files[0].nameLike(given), versions)
}

// checkOneDelivery refuses versions of which an operator may mean only some. An archive's name, like
// a file's, may have been used again, so its members must be of one batch.
func (a *amendment) checkOneDelivery(name string, versions [][]placed) error {
	var batches []uint64
	names := map[string]bool{}
	for _, v := range versions {
		batches = append(batches, v[0].Batch)
		names[v[0].Name] = true
	}
	slices.Sort(batches)
	batches = slices.Compact(batches)
	if len(names) == len(versions) && (len(batches) <= 1 || a.request.Batch > 0) {
		return nil
	}
	const mostNamed = 10
	var latest []string
	for _, batch := range batches[max(0, len(batches)-mostNamed):] {
		latest = append(latest, fmt.Sprint(batch))
	}
	return refuse("%d files were collected as %s, the latest in the batches %s; pick one with --batch",
		len(versions), name, strings.Join(latest, ", "))
}

// withEarlierNames puts before each file's parts those that it had before it was rotated or compressed.
// It refuses a file whose start would go on counting, unless that is another file, which it only repeats.
func (a *amendment) withEarlierNames(versions [][]placed) ([][]placed, error) {
	earlier, err := a.findRepeated(versions)
	if err != nil {
		return nil, err
	}
	for i, version := range versions {
		first := version[0]
		switch earlier := earlier[first.Place]; {
		case earlier != nil && source.IsSameFile(first.Name, earlier.Name) && !upload.Is(first.Name):
			before, err := a.partsBefore(first, earlier)
			if err != nil {
				return nil, err
			}
			versions[i] = append(before, version...)
		case earlier != nil:
			a.repeating[first.Name] = earlier.Name
		case first.From > 0 && counts(first.File):
			return nil, errStartCounts(first)
		}
	}
	return versions, nil
}

// partsBefore returns all the parts of a file that has since been given the name of another.
func (a *amendment) partsBefore(renamed placed, earlier *catalog.File) ([]placed, error) {
	before, err := a.versionWith(collector.Known{Name: earlier.Name, Content: earlier.Content})
	if err != nil || len(before) == 0 || before[0].DuplicateOf == renamed.Name {
		return before, err
	}
	versions, err := a.withEarlierNames([][]placed{before})
	if err != nil {
		return nil, err
	}
	return versions[0], nil
}

// findRepeated returns the file that each version's first part is a duplicate of, or goes on from, by that part's
// place. It takes one pass over the audit, however many members an archive has.
func (a *amendment) findRepeated(versions [][]placed) (map[catalog.Place]*catalog.File, error) {
	repeating := map[source.Content][]placed{}
	var last uint64
	for _, version := range versions {
		if first := version[0]; (first.From > 0 || first.DuplicateOf != "") && counts(first.File) {
			repeating[first.Follows] = append(repeating[first.Follows], first)
			repeating[first.Content] = append(repeating[first.Content], first)
			last = max(last, first.Batch)
		}
	}
	found := map[catalog.Place]*catalog.File{}
	if last == 0 {
		return found, nil
	}
	return found, a.catalog.EachFile(catalog.Place{}, last, func(at catalog.Place, f *catalog.File) error {
		for _, first := range repeating[f.Content] {
			isIt := f.Content == first.Follows || f.Name == first.DuplicateOf
			if isIt && at.Batch <= first.Batch && f.Name != first.Name && counts(f) {
				found[first.Place] = f
			}
		}
		return nil
	})
}

// warnOfRepeated tells of files that were backed out, and whose records another file still has.
func (a *amendment) warnOfRepeated() {
	for _, name := range slices.Sorted(maps.Keys(a.repeating)) {
		if earlier := a.repeating[name]; !slices.Contains(a.correction.Withdrawn, earlier) {
			a.Logger.Warn("a file repeats an earlier one, which goes on counting unless you back it out too",
				zap.String("file", name), zap.String("earlier", earlier))
		}
	}
}

func errStartCounts(f placed) error {
	return refuse("the start of %s was collected before batch %d, under another name or longer ago than audit.keep; "+
		"back out the file that it was then", f.Name, f.Batch)
}

// withdraw takes the parts of one version of a file out of their batches. It first shows each to note.
func (a *amendment) withdraw(version []placed, note func(*catalog.File)) error {
	for _, part := range version {
		what := fmt.Sprintf("%s was collected in batch %d", part.Name, part.Batch)
		if err := a.needHistory(part.Batch, what); err != nil {
			return err
		}
		files, err := a.edit(part.Batch)
		if err != nil {
			return err
		}
		note(files[part.Index])
		files[part.Index].Withdrawn = true
		a.noteWithdrawn(part.Name)
	}
	return nil
}

func (a *amendment) noteWithdrawn(name string) {
	if !slices.Contains(a.correction.Withdrawn, name) {
		a.correction.Withdrawn = append(a.correction.Withdrawn, name)
	}
}

// promote deals with the files that were skipped, in whole or in part, for a text that is gone.
func (a *amendment) promote() error {
	for batch := a.first; len(a.gone) > 0 && batch <= a.last; batch++ {
		files, err := a.filesOf(batch)
		if err != nil {
			return err
		}
		for _, f := range files {
			if !f.Withdrawn && a.promoteFile(f) {
				a.edited[batch] = files
			}
		}
	}
	return nil
}

// repeatedBy returns the text for which a file was skipped, in whole or in part, if there is one.
func repeatedBy(f *catalog.File) source.Content {
	if f.DuplicateOf != "" {
		return cmp.Or(f.PartOf, f.Content)
	}
	return f.Follows
}

// promoteFile has such a file count, unless it is that very file under another name. It reports whether it changed it.
func (a *amendment) promoteFile(f *catalog.File) bool {
	repeated := repeatedBy(f)
	gone, isGone := a.gone[repeated]
	switch {
	case !isGone:
		return false
	case gone.replaced && (repeated != f.Content || !a.standsAlone(f, gone.name)):
		return false // a copy of an old version is as outdated as that
	case !gone.replaced && isSameFile(f.Name, gone.name):
		f.Withdrawn, f.BackedOut, a.gone[f.Content] = true, true, gone
		a.backedOut = append(a.backedOut, collector.Known{Name: f.Name, Content: f.Content})
		a.noteWithdrawn(f.Name)
		return true
	}
	if f.PartOf == (source.Content{}) { // and so any further copy repeats this one
		delete(a.gone, repeated)
	}
	f.SameAs, f.DuplicateOf, f.From = f.DuplicateOf, "", 0
	f.Follows, f.PartOf = source.Content{}, source.Content{}
	a.correction.Promoted = append(a.correction.Promoted, f.Name)
	return true
}

// standsAlone reports whether a file is the current version of something else than another file.
func (a *amendment) standsAlone(f *catalog.File, other string) bool {
	part, inSet := source.PartOf(a.Plan.Collect.Replaces, f.Name)
	theirs, _ := source.PartOf(a.Plan.Collect.Replaces, other)
	return f.Delivery != "" || (inSet && part.Set != theirs.Set)
}

// isSameFile is also true for a post that was retried.
func isSameFile(name, was string) bool { return upload.Is(name) || source.IsSameFile(name, was) }
