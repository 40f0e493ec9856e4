package collector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// This file decides what the files of a set replace: see source.Part.

// deliveryTime is the longest that an export is taken to need for writing over its files.
const deliveryTime = 24 * time.Hour

func (c *Collector) partOf(name string) (source.Part, bool) {
	return source.PartOf(c.traitsOf(name).Replaces, name)
}

func (c *Collector) setPart(name string) source.Part {
	part, _ := c.partOf(name)
	return part
}

func (c *Collector) knownParts(pattern *regexp.Regexp, of source.Part) []*catalog.KnownFile {
	return c.catalog.Known.Matching(of.Prefix, func(name string) bool {
		part, _ := source.PartOf(pattern, name)
		return part.Set == of.Set
	})
}

// takeVersion takes the new files of one set, unless they are its first or only add to those.
func (c *Collector) takeVersion(found *findings, arrived []*prescanned, present map[string]source.Stat) {
	name := arrived[0].file.Name
	known := c.knownParts(c.traitsOf(name).Replaces, c.setPart(name))
	current := slices.DeleteFunc(slices.Clone(known), func(f *catalog.KnownFile) bool { return f.Withdrawn })
	count := len(arrived)
	arrived = c.onlyLatest(found, arrived, known, current)
	if len(arrived) == 0 {
		return
	}
	var parts []source.Part
	names := map[string]bool{}
	for _, s := range arrived {
		parts, names[s.file.Name] = append(parts, c.setPart(s.file.Name)), true
	}
	parts = slices.Compact(parts) // as the members of an archive are all alike
	latest := parts[0]
	isDropped := c.droppedBy(arrived, present)
	r := &Replacement{listed: map[string]bool{}}
	r.Overwrites = slices.ContainsFunc(current, func(f *catalog.KnownFile) bool {
		return names[f.Name] || isDropped(f)
	})

	// A feeder also restates batches that had no rows, and so were never collected.
	isCorrection := arrived[0].file.Feeder != "" && latest.Version != "" && len(arrived) == count
	for _, f := range current {
		part := c.setPart(f.Name)
		_, listed := present[f.Name]
		stays := slices.ContainsFunc(parts, part.IsPartWith)
		if r.Overwrites {
			stays = part.Version == latest.Version && !names[f.Name] && !isDropped(f) &&
				c.isStillDelivered(f, part, listed)
		} else if !stays && part.Version == latest.Version && part.Marked {
			holdAsUnclear(arrived, f.Name)
			return
		}
		if !stays {
			r.Old = append(r.Old, Known{f.Name, f.Content})
			r.listed[f.Name] = listed && !names[f.Name]
			continue
		}
		r.Beside, isCorrection = &Known{f.Name, f.Content}, isCorrection || f.IsReplacement
		if r.Overwrites && c.logs() != nil {
			r.leftAlone = append(r.leftAlone, *r.Beside)
		}
	}
	if (r.Old != nil || isCorrection) && r.take(arrived) {
		found.replacements = append(found.replacements, r)
	}
}

// onlyLatest passes over the files that are not of their set's latest version, and returns the others.
func (c *Collector) onlyLatest(
	found *findings, arrived []*prescanned, known, current []*catalog.KnownFile,
) []*prescanned {
	passOver := func(isOld func(source.Part, *prescanned) bool) {
		arrived = slices.DeleteFunc(arrived, func(s *prescanned) bool {
			old := isOld(c.setPart(s.file.Name), s)
			if old {
				found.skip(s, true)
			}
			return old
		})
	}
	versionsOf := func(files []*catalog.KnownFile) map[string]source.Part {
		versions := map[string]source.Part{}
		for _, f := range files {
			part := c.setPart(f.Name)
			versions[part.Version] = part
		}
		return versions
	}
	ever, now := versionsOf(known), versionsOf(current)
	passOver(func(p source.Part, s *prescanned) bool {
		for _, counted := range now {
			if counted.Compare(p) > 0 {
				return true
			}
		}
		// With no order, it can still be a further part of a version that has been replaced.
		_, had := ever[p.Version]
		_, has := now[p.Version]
		isPart := (p.Named || p.Marked) && !p.IsOrdered() && c.catalog.Known.Named(s.file.Name) == nil
		return isPart && had && !has && len(now) > 0
	})
	if len(arrived) == 0 {
		return nil
	}
	last := slices.MaxFunc(arrived, func(a, b *prescanned) int {
		return cmp.Or(c.setPart(a.file.Name).Compare(c.setPart(b.file.Name)),
			cmp.Compare(a.unit.Stat.ModifiedNanos, b.unit.Stat.ModifiedNanos), cmp.Compare(a.file.Name, b.file.Name))
	})
	latest := c.setPart(last.file.Name).Version
	passOver(func(p source.Part, _ *prescanned) bool { return p.Version != latest })
	return arrived
}

// isStillDelivered reports whether a part goes on counting when others of its version are written over.
// An export that does so also deletes those that it no longer needs.
func (c *Collector) isStillDelivered(f *catalog.KnownFile, part source.Part, listed bool) bool {
	switch {
	case c.catalog.Known.Named(f.Name) != f:
		return false
	case c.logs() != nil:
		return listed
	}
	// Weir has removed it, so its absence says nothing if the version is the same by name.
	return listed || part.Named || c.Now().Sub(f.CameAgainAt) < deliveryTime
}

// noteCameAgain follows the finding of a file as it was collected.
func (c *Collector) noteCameAgain(txn *txlog.Txn, f *catalog.KnownFile) {
	if _, inSet := c.partOf(f.Name); inSet && c.logs() == nil {
		c.catalog.Known.Change(txn, f, func(f *catalog.KnownFile) { f.CameAgainAt = c.Now().UTC() })
	}
}

func holdAsUnclear(arrived []*prescanned, earlier string) {
	why := fmt.Errorf("its name does not tell whether it replaces %s, or is a further part beside it; "+
		"give collect.replaces a group named version, as in (?P<version>...), "+
		"that is the same for all parts of a delivery", earlier)
	for _, s := range arrived {
		s.file, s.err = nil, why
	}
}

// takeDeletedParts takes the parts that an export has deleted just after it wrote over the others.
// It leaves the sets that have new files to takeVersion.
func (c *Collector) takeDeletedParts(found *findings, busy map[string][]*prescanned, present map[string]source.Stat) {
	if c.Plan.Collect.Replaces == nil {
		return
	}
	var deleted []*catalog.KnownFile
	standing := map[string]bool{} // the sets that have not been cleared away
	for f := range c.catalog.Known.InPlace() {
		_, listed := present[f.Name]
		switch {
		case f.Withdrawn:
		case listed && f.IsReplacement:
			standing[c.setPart(f.Name).Set] = true
		case !listed && c.Now().Sub(f.LeftAloneAt) < deliveryTime:
			deleted = append(deleted, f)
		}
	}
	slices.SortFunc(deleted, func(a, b *catalog.KnownFile) int { return cmp.Compare(a.Name, b.Name) })
	r := &Replacement{Overwrites: true}
	for _, f := range deleted {
		if set := c.setPart(f.Name).Set; standing[set] && busy[set] == nil {
			r.Old = append(r.Old, Known{f.Name, f.Content})
			present[f.Name] = source.Stat{} // so that it stays in place until the correction is made
		}
	}
	if r.Old != nil {
		found.replacements = append(found.replacements, r)
	}
}
