package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// Replacement is some files that take the place of others, which a correction then withdraws.
type Replacement struct {
	New []*catalog.File // prescanned
	Old []Known

	// Beside is a file of their set that stays, if there is one.
	Beside *Known

	// Listed has those of the old ones that are still at the source, as they were collected.
	Listed map[string]bool
	units  []source.Unit // of the new ones
}

// Known names a file that the catalog knows.
type Known struct {
	Name string
	source.Content
}

// takeReplacements takes the files that replace others out of what was prescanned. It also takes out those that
// have been replaced before they were ever collected. It only reads the catalog.
func (c *Collector) takeReplacements(
	results []*prescanned, present map[string]source.Stat, moved map[*catalog.KnownFile]bool,
) (all []*Replacement, outdated []*catalog.File) {
	bySet := map[string][]*prescanned{}
	for _, s := range results {
		if !c.isNew(s) {
			continue
		}
		if member, found := c.memberOf(s.file.Name); found {
			bySet[member.Set] = append(bySet[member.Set], s)
		} else if r := c.replacementOfName(s, moved); r != nil {
			all = append(all, r)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(bySet)) {
		r, older := c.replacementOfSet(bySet[set], present)
		outdated = append(outdated, older...)
		if r != nil {
			all = append(all, r)
		}
	}
	return all, outdated
}

func (c *Collector) memberOf(name string) (source.Member, bool) {
	return source.MemberOf(c.traitsOf(name).Replaces, name)
}

// replacementOfName returns nil unless a file has the name of an earlier one, and is to take its place.
func (c *Collector) replacementOfName(s *prescanned, moved map[*catalog.KnownFile]bool) *Replacement {
	old := c.catalog.Known.Named(s.file.Name)
	if c.Plan.Collect.Changed != "replace" || c.reader.mutable(s.file.Name) == nil ||
		old == nil || old.Withdrawn || old.IsEmpty() || moved[old] {
		return nil
	}
	r := &Replacement{Old: []Known{{old.Name, old.Content}}}
	if !r.take([]*prescanned{s}) {
		return nil
	}
	return r
}

// take moves some files here from their batch, unless a writer has yet to finish one. They then all wait.
func (r *Replacement) take(results []*prescanned) (whole bool) {
	whole = !slices.ContainsFunc(results, func(s *prescanned) bool { return s.unfinished })
	for _, s := range results {
		r.New, r.units = append(r.New, s.file), append(r.units, s.unit)
		s.file, s.taken = nil, true
	}
	return whole
}

// replacementOfSet takes the new files of one set. It returns nil if they are the set's first, or only add to it.
func (c *Collector) replacementOfSet(
	arrived []*prescanned, present map[string]source.Stat,
) (_ *Replacement, outdated []*catalog.File) {
	memberOf := func(name string) source.Member {
		member, _ := c.memberOf(name)
		return member
	}
	last := slices.MaxFunc(arrived, func(a, b *prescanned) int {
		return cmp.Or(memberOf(a.file.Name).Compare(memberOf(b.file.Name)),
			cmp.Compare(a.unit.Stat.ModifiedNanos, b.unit.Stat.ModifiedNanos), cmp.Compare(a.file.Name, b.file.Name))
	})
	latest := memberOf(last.file.Name)
	inSet := func(name string) bool { return memberOf(name).Set == latest.Set }
	current := c.catalog.Known.Matching(latest.Prefix, inSet)
	current = slices.DeleteFunc(current, func(f *catalog.KnownFile) bool { return f.Withdrawn })
	isOverTaken := slices.ContainsFunc(current, func(f *catalog.KnownFile) bool {
		return memberOf(f.Name).Compare(latest) > 0
	})

	names, stems := map[string]bool{}, map[string]bool{}
	arrived = slices.DeleteFunc(arrived, func(s *prescanned) bool {
		member := memberOf(s.file.Name)
		if member.Version == latest.Version && !isOverTaken {
			names[s.file.Name], stems[member.Stem] = true, true
			return false
		}
		outdated = append(outdated, s.file)
		s.file, s.taken = nil, true
		return true
	})
	if len(arrived) == 0 {
		return nil, outdated
	}

	// An export that writes over its files also deletes those that it no longer needs.
	overwrites := slices.ContainsFunc(current, func(f *catalog.KnownFile) bool { return names[f.Name] })
	r := &Replacement{Listed: map[string]bool{}}
	// A feeder also restates batches that had no rows, and so were never collected.
	restated := last.file.Feeder != "" && latest.Version != "" && outdated == nil
	for _, f := range current {
		member := memberOf(f.Name)
		_, listed := present[f.Name]
		stays := stems[member.Stem]
		if overwrites {
			stays = listed && !names[f.Name] && c.catalog.Known.Named(f.Name) == f
		}
		if stays && member.Version == latest.Version {
			r.Beside, restated = &Known{f.Name, f.Content}, restated || f.Restated
			continue
		}
		r.Old = append(r.Old, Known{f.Name, f.Content})
		r.Listed[f.Name] = listed && !names[f.Name]
	}
	if (r.Old == nil && !restated) || !r.take(arrived) {
		return nil, outdated
	}
	return r, outdated
}

// passOver notes a file that a later version has replaced before it was collected.
func (c *Collector) passOver(txn *txlog.Txn, f *catalog.File) {
	c.Logger.Info("passed over a file, as a later version of its set has come", zap.String("file", f.Name))
	c.catalog.Known.Add(txn, &catalog.KnownFile{
		Name: f.Name, Content: f.Content, Stat: f.Stat, Batch: c.catalog.Head.Batch, Withdrawn: true,
	})
}

// replace makes the correction that takes in some files. Any for which that is refused are held.
func (c *Collector) replace(ctx context.Context, all []*Replacement) error {
	if len(all) == 0 {
		return nil
	}
	err := c.Corrector(ctx, c, all)
	if !errors.Is(err, ErrRefused) {
		return err
	}
	if len(all) > 1 { // as the others may do without what that one lacks
		for i := range all {
			if err := c.replace(ctx, all[i:i+1]); err != nil {
				return err
			}
		}
		return nil
	}
	rejected := slices.Collect(maps.Values(c.catalog.Rejected))
	for _, unit := range all[0].units {
		why := fmt.Errorf("it cannot take the place of what it replaces: %w", err)
		rejected = append(rejected, c.rejectFile(unit, why))
	}
	var txn txlog.Txn
	c.catalog.SetRejected(&txn, rejected)
	return c.commit(ctx, &txn)
}

// Opener returns what opens a file that this collector has listed, for a correction that it is making.
func (c *Collector) Opener() func(source.Unit) (*source.Text, error) { return c.reader.open }

// TakeIn notes in a scratch catalog that a correction has collected the new files, and withdrawn the old ones.
func (c *Collector) TakeIn(txn *txlog.Txn, r *Replacement) {
	for _, old := range r.Old {
		if known := c.known(old); known != nil && r.Listed[old.Name] {
			c.catalog.Known.Withdraw(txn, known)
		} else if known != nil {
			c.catalog.Known.Forget(txn, known)
		}
	}
	for _, f := range r.New {
		known := c.knownOf(f, c.catalog.Head.Batch, c.catalog.Head.Clock)
		known.Stat, known.Restated = f.Stat, true
		c.catalog.Known.Add(txn, known)
		if sequence := c.Plan.Collect.Sequence; sequence != nil {
			c.catalog.NoteName(txn, f.Name, sequence)
		}
	}
}

// Withdraw notes in a scratch catalog that a correction has backed a file out.
func (c *Collector) Withdraw(txn *txlog.Txn, f Known) {
	if known := c.known(f); known != nil && !known.Withdrawn {
		c.catalog.Known.Withdraw(txn, known)
	}
}

func (c *Collector) known(wanted Known) *catalog.KnownFile {
	for _, f := range c.catalog.Known.Versions(wanted.Name) {
		if f.Content == wanted.Content {
			return f
		}
	}
	return nil
}
