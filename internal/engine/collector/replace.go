package collector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/txlog"
)

// Replacement is some files that take the place of others, which a correction then withdraws.
type Replacement struct {
	New []*catalog.File // prescanned
	Old []Known

	// Beside is a file of their version that stays, if there is one.
	Beside *Known

	// Overwrites means that the new version has been written over the old, which can thus never count again.
	Overwrites bool

	listed    map[string]bool // the old ones that are still at the source, as they were collected
	leftAlone []Known         // by an overwriting
	units     []source.Unit   // of the new ones
}

// Known names a file that the catalog knows.
type Known struct {
	Name string
	source.Content
}

// takeReplacements takes the files that replace others out of what was prescanned, and those that must not count
// at all. It only reads the catalog.
func (c *Collector) takeReplacements(found *findings, present map[string]source.Stat) {
	c.takeRenamed(found, present)
	bySet := map[string][]*prescanned{}
	for _, s := range found.results {
		if !c.isNew(s) {
			continue
		}
		if part, inSet := c.partOf(s.file.Name); inSet {
			bySet[part.Set] = append(bySet[part.Set], s)
		} else {
			c.takeChanged(found, s)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(bySet)) {
		c.takeVersion(found, bySet[set], present)
	}
	c.takeDeletedParts(found, bySet, present)
	c.takeDroppedMembers(found, bySet, present)
	c.markDuplicates(found.replacements)
	found.results = slices.DeleteFunc(found.results, func(s *prescanned) bool { return s.taken && !s.unfinished })
}

// takeRenamed takes the files that are withdrawn ones under other names. A copy of such a file is a new one.
func (c *Collector) takeRenamed(found *findings, present map[string]source.Stat) {
	withdrawn := map[source.Content][]*catalog.KnownFile{}
	for known := range c.catalog.Known.InPlace() {
		if known.Withdrawn && c.logs() != nil && c.catalog.Known.Named(known.Name) == known {
			withdrawn[known.Content] = append(withdrawn[known.Content], known)
		}
	}
	if len(withdrawn) == 0 {
		return
	}
	hasOtherText := map[string]bool{}
	for _, s := range found.results {
		hasOtherText[s.unit.Name] = c.isNew(s)
	}
	for _, s := range found.results {
		if !c.isNew(s) {
			continue
		}
		i := slices.IndexFunc(withdrawn[s.file.Content], func(was *catalog.KnownFile) bool {
			_, listed := present[was.Name]
			// A set's next version may be alike, and come just as that one is cleared away.
			_, inSet := c.partOf(s.file.Name)
			isNewer := inSet && s.unit.Stat.ModifiedNanos > was.WithdrawnAt.UnixNano()
			isRenamed := (!listed || hasOtherText[was.Name]) && !isNewer && !isOfAnotherArchive(s.unit, was)
			return isRenamed || source.IsSameFile(s.file.Name, was.Name)
		})
		if i >= 0 {
			found.skip(s, withdrawn[s.file.Content][i].PassedOver)
		}
	}
}

// takeChanged takes a file that has the name of an earlier one, if it is to take that one's place.
func (c *Collector) takeChanged(found *findings, s *prescanned) {
	old := c.catalog.Known.Named(s.file.Name)
	if c.Plan.Collect.Changed != "replace" || c.reader.mutable(s.file.Name) == nil || old == nil ||
		old.Withdrawn || old.IsEmpty() || slices.Contains(found.moved, old) || s.file.Follows == old.Content {
		return
	}
	r := &Replacement{Old: []Known{{old.Name, old.Content}}, Overwrites: true}
	if zip := c.asOneFile(old.Name); zip != nil && zip.Content == old.Content { // under which name it counts
		r.Old = append(r.Old, Known{zip.Name, zip.Content})
	}
	if r.take([]*prescanned{s}) {
		found.replacements = append(found.replacements, r)
	}
}

// markDuplicates marks the new files that repeat one which goes on counting.
func (c *Collector) markDuplicates(all []*Replacement) {
	leaving := map[source.Content]bool{}
	for _, r := range all {
		for _, old := range r.Old {
			leaving[old.Content] = true
		}
	}
	for _, r := range all {
		before := &batchPlan{nameOf: map[source.Content]string{}}
		for _, f := range r.New {
			f.DuplicateOf = ""
			if !leaving[f.Content] || before.nameOf[f.Content] != "" {
				f.DuplicateOf = c.originalOf(f, before)
			}
			before.nameOf[f.Content] = f.Name
		}
	}
}

// skip takes a file out of its batch for good, or if it is passed over, until a later version is backed out.
func (found *findings) skip(s *prescanned, passedOver bool) {
	f := s.file
	found.skipped = append(found.skipped, &catalog.KnownFile{
		Name: f.Name, Content: f.Content, Stat: f.Stat, Withdrawn: true, WithdrawnAt: time.Now().UTC(),
		PassedOver: passedOver, Keep: passedOver, // as it has never counted, and may yet
	})
	s.file, s.taken = nil, true
}

func (c *Collector) noteSkipped(txn *txlog.Txn, f *catalog.KnownFile) {
	why := "it is a withdrawn one under another name"
	if f.PassedOver {
		why = "a later version of its set has come"
	}
	c.Logger.Info("passed over a file, as "+why, zap.String("file", f.Name))
	f.Batch = c.catalog.Head.Batch
	c.catalog.Known.Add(txn, f)
}

// take moves some files here from their batch, unless a writer has yet to finish one. They then all wait.
// If one is empty, they are all held.
func (r *Replacement) take(results []*prescanned) (whole bool) {
	if i := slices.IndexFunc(results, isFailedExport); i >= 0 {
		why := fmt.Errorf("%s is empty, as a failed export is, so it replaces nothing; "+
			"to withdraw the old version, run `weir back-out`", results[i].file.Name)
		for _, s := range results {
			s.file, s.err = nil, why
		}
		return false
	}
	whole = !slices.ContainsFunc(results, func(s *prescanned) bool { return s.unfinished })
	for _, s := range results {
		r.New, r.units = append(r.New, s.file), append(r.units, s.unit)
		s.file, s.taken = nil, true
	}
	return whole
}

// isFailedExport is false for a file that has only a header, and for a feeder's batch with no rows.
func isFailedExport(s *prescanned) bool {
	return s.file.Size == 0 && s.file.Feeder == "" && !s.unfinished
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
		wayOn := "take it away"
		if unit.Feeder != "" {
			wayOn = "run `weir rejects write-off --file " + unit.Name + "`"
		}
		why := fmt.Errorf("it cannot take the place of what it replaces: %w. To do without it, %s", err, wayOn)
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
	c.passOnHolds(txn, r)
	for _, old := range r.Old {
		known := c.known(old)
		switch {
		case known == nil:
		case r.Overwrites && !r.listed[old.Name]: // the same text may come under that name again, and must then count
			c.catalog.Known.Forget(txn, known)
		default:
			c.catalog.Known.SetWithdrawn(txn, known, true)
		}
	}
	for _, left := range r.leftAlone {
		if known := c.known(left); known != nil {
			c.catalog.Known.Change(txn, known, func(f *catalog.KnownFile) { f.LeftAloneAt = c.Now().UTC() })
		}
	}
	for _, f := range r.New {
		known := c.knownOf(f, c.catalog.Head.Batch, c.catalog.Head.Clock)
		known.Stat, known.IsReplacement = f.Stat, true
		c.catalog.Known.Add(txn, known)
		if sequence := c.Plan.Collect.Sequence; sequence != nil {
			c.catalog.NoteName(txn, f.Name, sequence)
		}
	}
}

// Withdraw notes in a scratch catalog that a correction has backed a file out. Versions of its set that were passed
// over are then looked at again, and it returns their names.
func (c *Collector) Withdraw(txn *txlog.Txn, f Known) (passedOver []string) {
	if known := c.known(f); known != nil && !known.Withdrawn {
		c.catalog.Known.SetWithdrawn(txn, known, true)
	}
	part, found := source.PartOf(c.Plan.Collect.Replaces, f.Name)
	if !found {
		return nil
	}
	for _, other := range c.knownParts(c.Plan.Collect.Replaces, part) {
		if other.PassedOver {
			c.catalog.Known.Forget(txn, other)
			passedOver = append(passedOver, other.Name)
		}
	}
	return passedOver
}

// Reinstate notes in a scratch catalog that a file counts again, as what had replaced it is backed out.
func (c *Collector) Reinstate(txn *txlog.Txn, f Known) {
	if known := c.known(f); known != nil {
		c.catalog.Known.SetWithdrawn(txn, known, false)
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
