package collector

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/connect"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// To the collector, a member of an archive is a file like any other. This file has the few cases
// in which it matters that members come together.

// asOneFile returns what counts under the name of a member's archive, which was then a zip of one file, or nil.
func (c *Collector) asOneFile(member string) *catalog.KnownFile {
	archive, isMember := source.ArchiveOf(member)
	if !isMember {
		return nil
	}
	if zip := c.catalog.Known.Named(archive); zip != nil && !zip.Withdrawn && !zip.IsEmpty() {
		return zip
	}
	return nil
}

// holdRepacked holds the members of a zip that had one file, and has come again with several, none of which
// goes on from that one. Any of them may be that file with changes. It only reads the catalog.
func (c *Collector) holdRepacked(found *findings, present map[string]source.Stat) {
	members := map[*catalog.KnownFile][]*prescanned{}
	accountedFor := map[*catalog.KnownFile]bool{}
	for _, s := range found.results {
		zip := c.asOneFile(s.unit.Name)
		if zip == nil {
			continue
		}
		members[zip] = append(members[zip], s)
		goesOn := s.file != nil && (s.file.Content == zip.Content || s.file.Follows == zip.Content)
		if goesOn || c.catalog.Known.Named(s.unit.Name) != nil {
			accountedFor[zip] = true
		}
	}
	for zip, results := range members {
		_, inSet := c.partOf(zip.Name)
		inPlace := c.logs() != nil && zip.GoneAt.IsZero() && !slices.Contains(found.moved, zip)
		isChanged := c.Plan.Collect.Changed == "replace" || (inPlace && c.shouldHold(c.dedupCovers(zip)))
		if accountedFor[zip] || inSet || !isChanged {
			continue
		}
		present[zip.Name] = source.Stat{} // so that it stays in place, and they stay held
		for _, s := range results {
			if s.file == nil {
				continue
			}
			why := errHeld(s.file, zip,
				"%s held one file in batch %d, which may be this one with changes", zip.Name, zip.Batch)
			if !c.isReleased(s.file.Name, why) {
				s.file, s.err = nil, why
			}
		}
	}
}

// holdBackedOut holds the unchanged members of an archive that was backed out whole, and has come again
// with changes. Nothing tells whether they were at fault, or only came with one that was.
func (c *Collector) holdBackedOut(found *findings) {
	wasWhole := map[uint64]bool{} // by the hash of the archive as it was
	for _, s := range found.results {
		if s.file == nil {
			continue
		}
		known := c.collectedAs(s.file)
		_, inSet := c.partOf(s.file.Name)
		if known == nil || !known.Withdrawn || inSet || !isOfAnotherArchive(s.unit, known) {
			continue
		}
		hash := known.Stat.Archive.Hash
		if _, asked := wasWhole[hash]; !asked {
			wasWhole[hash] = c.isBackedOutWithOthers(known)
		}
		if wasWhole[hash] {
			s.file, s.err = nil, errors.New("it was backed out with all of its archive, which has come again "+
				"with changes. To count it, rename the archive; to leave it out, run `weir rejects write-off --file`")
		}
	}
}

// isOfAnotherArchive reports whether two are members of archives that do not hold the same.
func isOfAnotherArchive(unit source.Unit, known *catalog.KnownFile) bool {
	now, was := unit.Stat.Archive.Hash, known.Stat.Archive.Hash
	return now != 0 && was != 0 && now != was
}

// isBackedOutWithOthers reports whether a member came with others, and all of them are withdrawn.
func (c *Collector) isBackedOutWithOthers(member *catalog.KnownFile) bool {
	archive, _ := source.ArchiveOf(member.Name)
	all := slices.DeleteFunc(c.catalog.Known.Matching(archive+"/", isAnyName), func(f *catalog.KnownFile) bool {
		return f.Stat.Archive.Hash != member.Stat.Archive.Hash
	})
	return len(all) > 1 && !slices.ContainsFunc(all, func(f *catalog.KnownFile) bool { return !f.Withdrawn })
}

func isAnyName(string) bool { return true }

// droppedBy returns a test for the known files whose archive has come again, among some others, without them.
func (c *Collector) droppedBy(arrived []*prescanned, present map[string]source.Stat) func(*catalog.KnownFile) bool {
	delivered := map[string]bool{}
	for _, s := range arrived {
		archive, _ := source.ArchiveOf(s.unit.Name)
		delivered[cmp.Or(archive, s.unit.Name)] = true
	}
	return func(f *catalog.KnownFile) bool {
		archive, _ := source.ArchiveOf(f.Name)
		return delivered[cmp.Or(archive, f.Name)] && c.isDropped(f, present)
	}
}

// isDropped reports whether a part of a set is not listed, though collect.from would take it. It is false
// for a member of an archive that is no delivery of the set, but a bundle of files that each stand alone.
func (c *Collector) isDropped(f *catalog.KnownFile, present map[string]source.Stat) bool {
	if _, listed := present[f.Name]; listed {
		return false
	}
	archive, _ := source.ArchiveOf(f.Name)
	part, inSet := c.partOf(cmp.Or(archive, f.Name))
	return inSet && part == c.setPart(f.Name) && connect.Covers(&c.Plan.Collect, f.Name)
}

// takeDroppedMembers takes the parts of a set whose archive has come again without them, and with nothing new.
// It leaves the sets that have new files to takeVersion.
func (c *Collector) takeDroppedMembers(found *findings, busy map[string][]*prescanned, present map[string]source.Stat) {
	if c.Plan.Collect.Replaces == nil {
		return
	}
	whole := map[string]bool{} // the archives that are listed as their members
	for name := range present {
		archive, _ := source.ArchiveOf(name)
		if _, isUnread := present[archive]; present[name].Archive != (source.ArchiveStat{}) && !isUnread {
			whole[archive] = true
		}
	}
	r := &Replacement{Overwrites: true}
	for _, f := range c.knownMembers(whole) {
		counts := !f.Withdrawn && c.catalog.Known.Named(f.Name) == f
		if counts && c.isDropped(f, present) && busy[c.setPart(f.Name).Set] == nil {
			r.Old = append(r.Old, Known{f.Name, f.Content})
			present[f.Name] = source.Stat{} // so that it stays in place until the correction is made
		}
	}
	if r.Old != nil {
		found.replacements = append(found.replacements, r)
	}
}

// knownMembers returns those of some archives, in name order.
func (c *Collector) knownMembers(archives map[string]bool) (members []*catalog.KnownFile) {
	if c.logs() == nil { // so they have gone with the archive that was moved or deleted, and few are listed
		for _, archive := range slices.Sorted(maps.Keys(archives)) {
			members = append(members, c.catalog.Known.Matching(archive+"/", isAnyName)...)
		}
		return members
	}
	for f := range c.catalog.Known.InPlace() {
		if archive, _ := source.ArchiveOf(f.Name); archives[archive] {
			members = append(members, f)
		}
	}
	slices.SortFunc(members, func(a, b *catalog.KnownFile) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// canDropMember reports whether a request may write off a rejected member. It must name the member, as the
// archive's name stands for its rejected records. And the member must not be a new version of one that counts,
// which would then no longer be held or replaced.
func (c *Collector) canDropMember(r *Request, f *catalog.RejectedFile) bool {
	archive, _ := source.ArchiveOf(f.Name)
	if f.Stat.Archive == (source.ArchiveStat{}) || r.File(archive) {
		return false
	}
	earlier := cmp.Or(c.catalog.Known.Named(f.Name), c.asOneFile(f.Name))
	if earlier == nil || earlier.Withdrawn {
		return true
	}
	_, inSet := c.partOf(f.Name)
	return (c.logs() == nil || !earlier.GoneAt.IsZero()) && c.Plan.Collect.Changed != "replace" && !inSet
}

// dropMember enters a rejected member as withdrawn, for as long as its archive stays as it is.
func (c *Collector) dropMember(txn *txlog.Txn, f *catalog.RejectedFile) {
	dropped := &catalog.KnownFile{Name: f.Name, Stat: f.Stat, Batch: c.catalog.Head.Batch, Withdrawn: true}
	if earlier := c.catalog.Known.Named(f.Name); earlier != nil && earlier.Withdrawn {
		dropped.Content = earlier.Content // which stays backed out
	}
	c.catalog.Known.Add(txn, dropped)
}
