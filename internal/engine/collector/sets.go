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

// This file decides what the files of a set replace: see source.Member.

// deliveryTime is the longest that an export is taken to need for writing over its files.
const deliveryTime = 24 * time.Hour

func (c *Collector) memberOf(name string) (source.Member, bool) {
	return source.MemberOf(c.traitsOf(name).Replaces, name)
}

func (c *Collector) member(name string) source.Member {
	member, _ := c.memberOf(name)
	return member
}

func (c *Collector) knownMembers(pattern *regexp.Regexp, of source.Member) []*catalog.KnownFile {
	return c.catalog.Known.Matching(of.Prefix, func(name string) bool {
		member, _ := source.MemberOf(pattern, name)
		return member.Set == of.Set
	})
}

// takeVersion takes the new files of one set, unless they are its first or only add to those.
func (c *Collector) takeVersion(found *findings, arrived []*prescanned, present map[string]source.Stat) {
	name := arrived[0].file.Name
	known := c.knownMembers(c.traitsOf(name).Replaces, c.member(name))
	current := slices.DeleteFunc(slices.Clone(known), func(f *catalog.KnownFile) bool { return f.Withdrawn })
	count := len(arrived)
	arrived = c.onlyLatest(found, arrived, known, current)
	if len(arrived) == 0 {
		return
	}
	var parts []source.Member
	names := map[string]bool{}
	for _, s := range arrived {
		parts, names[s.file.Name] = append(parts, c.member(s.file.Name)), true
	}
	latest := parts[0]
	r := &Replacement{listed: map[string]bool{}}
	r.Overwrites = slices.ContainsFunc(current, func(f *catalog.KnownFile) bool { return names[f.Name] })

	// A feeder also restates batches that had no rows, and so were never collected.
	isCorrection := arrived[0].file.Feeder != "" && latest.Version != "" && len(arrived) == count
	for _, f := range current {
		member := c.member(f.Name)
		_, listed := present[f.Name]
		stays := slices.ContainsFunc(parts, member.IsPartWith)
		if r.Overwrites {
			stays = member.Version == latest.Version && !names[f.Name] && c.isStillDelivered(f, member, listed)
		} else if !stays && member.Version == latest.Version && member.Marked {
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
	passOver := func(isOld func(source.Member, *prescanned) bool) {
		arrived = slices.DeleteFunc(arrived, func(s *prescanned) bool {
			old := isOld(c.member(s.file.Name), s)
			if old {
				found.skip(s, true)
			}
			return old
		})
	}
	versionsOf := func(files []*catalog.KnownFile) map[string]source.Member {
		versions := map[string]source.Member{}
		for _, f := range files {
			member := c.member(f.Name)
			versions[member.Version] = member
		}
		return versions
	}
	ever, now := versionsOf(known), versionsOf(current)
	passOver(func(m source.Member, s *prescanned) bool {
		for _, counted := range now {
			if counted.Compare(m) > 0 {
				return true
			}
		}
		// With no order, it can still be a further part of a version that has been replaced.
		_, had := ever[m.Version]
		_, has := now[m.Version]
		isPart := (m.Named || m.Marked) && !m.IsOrdered() && c.catalog.Known.Named(s.file.Name) == nil
		return isPart && had && !has && len(now) > 0
	})
	if len(arrived) == 0 {
		return nil
	}
	last := slices.MaxFunc(arrived, func(a, b *prescanned) int {
		return cmp.Or(c.member(a.file.Name).Compare(c.member(b.file.Name)),
			cmp.Compare(a.unit.Stat.ModifiedNanos, b.unit.Stat.ModifiedNanos), cmp.Compare(a.file.Name, b.file.Name))
	})
	latest := c.member(last.file.Name).Version
	passOver(func(m source.Member, _ *prescanned) bool { return m.Version != latest })
	return arrived
}

// isStillDelivered reports whether a part goes on counting when others of its version are written over.
// An export that does so also deletes those that it no longer needs.
func (c *Collector) isStillDelivered(f *catalog.KnownFile, member source.Member, listed bool) bool {
	switch {
	case c.catalog.Known.Named(f.Name) != f:
		return false
	case c.logs() != nil:
		return listed
	}
	// Weir has removed it, so its absence says nothing if the version is the same by name.
	return listed || member.Named || c.Now().Sub(f.CameAgainAt) < deliveryTime
}

// noteCameAgain follows the finding of a file as it was collected.
func (c *Collector) noteCameAgain(txn *txlog.Txn, f *catalog.KnownFile) {
	if _, isMember := c.memberOf(f.Name); isMember && c.logs() == nil {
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
			standing[c.member(f.Name).Set] = true
		case !listed && c.Now().Sub(f.LeftAloneAt) < deliveryTime:
			deleted = append(deleted, f)
		}
	}
	slices.SortFunc(deleted, func(a, b *catalog.KnownFile) int { return cmp.Compare(a.Name, b.Name) })
	r := &Replacement{Overwrites: true}
	for _, f := range deleted {
		if set := c.member(f.Name).Set; standing[set] && busy[set] == nil {
			r.Old = append(r.Old, Known{f.Name, f.Content})
			present[f.Name] = source.Stat{} // so that it stays in place until the correction is made
		}
	}
	if r.Old != nil {
		found.replacements = append(found.replacements, r)
	}
}
