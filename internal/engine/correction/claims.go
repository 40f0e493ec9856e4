package correction

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/worker"
)

// A late record that corrects its row counts in the batch that closed its window, and a record that takes the place
// of another makes a duplicate of that one in its batch. Which records do so shows only when their own batches have
// run. So each pass meets the claims that the last one found, until it finds just those.

type claimKey struct {
	batch uint64
	worker.Claimant
}

// claim is one of some batch. Once it is to be met, its Since is set.
type claim struct {
	history.Claim
	batch  uint64
	source *catalog.File // that a late record is from, with its Root
}

func (c *claim) key() claimKey {
	return claimKey{c.batch, worker.Claimant{Stage: c.Stage, Origin: c.Origin}}
}

// sameAs reports whether two claims of one record have the same effect.
func (c *claim) sameAs(other *claim) bool {
	if c.Late == nil || other.Late == nil {
		return c.Since == other.Since && c.Late == other.Late && bytes.Equal(c.Rival.Key, other.Rival.Key)
	}
	return c.Since == other.Since && c.Late.Meaning == other.Late.Meaning &&
		bytes.Equal(c.Late.Values, other.Late.Values)
}

// claims is those of the batches that are run again.
type claims struct {
	*amendment
	met map[claimKey]*claim // by the next pass

	// stood is those that were met before this correction.
	stood map[claimKey]*claim

	// void has those that cannot be met, and those that an earlier correction could not meet.
	void    map[claimKey]bool
	givenUp int // in this one

	// doubted has the late records that a pass has tried in their own batches again: see withoutDoubtful.
	doubted map[claimKey]bool

	// loadedFrom is the first batch whose claims have been read from the past.
	loadedFrom uint64
}

func newClaims(a *amendment) *claims {
	return &claims{
		amendment: a, met: map[claimKey]*claim{}, stood: map[claimKey]*claim{}, void: map[claimKey]bool{},
		doubted: map[claimKey]bool{}, loadedFrom: a.own(),
	}
}

// claimsIn reads those of a batch.
func claimsIn(l *catalog.Catalog, r *history.Reader, b *catalog.Batch) (all []*claim, _ error) {
	stored, err := history.LoadAll[history.Claim](r, b.Number, history.Claims, b.History)
	sources := map[int]*catalog.File{}
	for i := 0; err == nil && i < len(stored); i++ {
		at := catalog.Place{Batch: b.Number, Index: stored[i].Origin.File}
		if sources[at.Index] == nil {
			var f *catalog.File
			f, err = l.File(at)
			if err != nil {
				return nil, err
			}
			sources[at.Index] = &catalog.File{Name: f.Name, Root: new(f.RootAt(at)), Amended: f.Amended}
		}
		if !sources[at.Index].Late {
			all = append(all, &claim{*stored[i], b.Number, sources[at.Index]})
		}
	}
	return all, err
}

// takeUnmet readies the first pass.
func (c *claims) takeUnmet() error {
	if unmet := c.catalog.Head.Unmet; unmet > 0 && c.catalog.Head.HistoryFrom > 0 {
		if err := c.loadFrom(max(unmet, c.catalog.Head.HistoryFrom)); err != nil {
			return err
		}
	}
	return c.load()
}

// takeMet readies a pass that runs the batches just as they stand.
func (c *claims) takeMet() error {
	batches, err := c.batches(c.first)
	for i := 0; err == nil && i < len(batches); i++ {
		var all []*claim
		all, err = claimsIn(c.catalog, c.history, batches[i])
		for _, found := range all {
			if found.Met {
				c.met[found.key()] = found
			}
		}
	}
	return err
}

// load reads the claims of all batches that are to be run again. Those may take the correction further back.
func (c *claims) load() (err error) {
	for err == nil && c.first < c.loadedFrom {
		err = c.loadFrom(c.first)
	}
	return err
}

func (c *claims) loadFrom(first uint64) error {
	end := c.loadedFrom
	c.loadedFrom = min(first, end)
	for number := first; number < end; number++ {
		b, err := c.batch(number)
		if err != nil {
			return err
		}
		all, err := claimsIn(c.catalog, c.history, b)
		for i := 0; err == nil && i < len(all); i++ {
			err = c.take(all[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take takes a claim from the past, as the best guess of what the first pass will find.
func (c *claims) take(found *claim) error {
	unmet := c.catalog.Head.Unmet
	switch {
	case found.Rival != nil && found.Rival.Passive: // it claims nothing
	case found.Met:
		c.stood[found.key()] = found
		if !c.isEdited(found) {
			c.met[found.key()] = found
			return nil
		}
		return c.reach(found)
	case c.isEdited(found) || found.batch >= c.rerunFrom: // the pass will tell whether it still has one
	case unmet == 0 || found.batch < unmet:
		c.void[found.key()] = true
	default:
		placed, err := c.place(found, c.batch)
		if placed {
			c.met[found.key()] = found
			return c.reach(found)
		}
		return err
	}
	return nil
}

// isEdited reports whether the file of a claim from the past is no longer there.
func (c *claims) isEdited(found *claim) bool {
	root := found.source.Root
	files := c.edited[root.Batch]
	return files != nil && (files[root.Index].Withdrawn || files[root.Index].Hash != root.Hash)
}

// reach has the correction go back to the batch that a claim bears on.
func (c *claims) reach(changed *claim) error {
	c.first = min(c.first, changed.Since)
	return c.needHistory(changed.Since, fmt.Sprintf("%s:%d has corrected batch %d",
		changed.source.Name, changed.Origin.Line, changed.Since))
}

// place gives a claim the first batch that it bears on. It reports false, and voids it, if history lacks that.
func (c *claims) place(found *claim, batchOf func(uint64) (*catalog.Batch, error)) (placed bool, err error) {
	if found.Late != nil {
		found.Since, err = c.lastInTime(found, batchOf)
	} else {
		found.Since = cmp.Or(found.Since, c.catalog.Head.HistoryFrom) // stored before the workflow asked for it
	}
	if err != nil {
		return false, err
	}
	if !c.catalog.Head.HasHistory(found.Since) && found.Since != c.own() {
		c.giveUp(found, "history does not go back that far", "replay it with --further-rows")
		return false, nil
	}
	if found.Late == nil {
		return true, nil
	}
	placed, err = c.suits(found, batchOf)
	switch {
	case placed || err != nil:
		return placed, err
	case c.stood[found.key()] != nil && c.request.Rerun:
		return false, refuse("%s:%d came late and counts in batch %d, whose aggregate differs from today's; "+
			"start with that batch or earlier", found.source.Name, found.Origin.Line, found.Since)
	}
	c.giveUp(found, "its aggregate has been edited since", "run `weir rerun` first")
	return false, nil
}

// giveUp voids a claim, and says why for the first few.
func (c *claims) giveUp(unmet *claim, why, remedy string) {
	const mostLogged = 5
	c.void[unmet.key()] = true
	c.givenUp++
	if c.givenUp > mostLogged {
		return
	}
	at := fmt.Sprint(unmet.source.Name, ":", unmet.Origin.Line)
	if unmet.Late == nil {
		c.Logger.Warn("a conflict cannot take the earlier record's place, as "+why, zap.String("record", at))
		return
	}
	c.Logger.Warn("a late record cannot correct its row, as "+why+"; "+remedy, zap.String("record", at))
}

// suits reports whether the batch in which a late record is to count has its aggregate.
func (c *claims) suits(late *claim, batchOf func(uint64) (*catalog.Batch, error)) (bool, error) {
	b, err := batchOf(late.Since)
	if err != nil {
		return false, err
	}
	p, err := c.planFor(late.Since)
	if err != nil {
		return false, err
	}
	return late.stageIn(p, b.Begin.Homes) != nil, nil
}

// stageIn returns the stage that a late record can count in, or nil.
func (c *claim) stageIn(p *plan.Plan, homes plan.Homes) *plan.Stage {
	stage := p.StageAt(c.Stage, homes)
	if stage == nil || stage.Aggregate == nil || stage.Aggregate.Rules == nil {
		return nil
	}
	if _, meaning := stage.Operands(); meaning != c.Late.Meaning {
		return nil
	}
	return stage
}

// lastInTime returns the last batch in which a late record would have joined its row, or 0 if history lacks that.
func (c *claims) lastInTime(found *claim, batchOf func(uint64) (*catalog.Batch, error)) (last uint64, _ error) {
	late := found.Late
	for number := found.batch - 1; c.catalog.Head.HasHistory(number); number-- {
		b, err := batchOf(number)
		if err != nil {
			return 0, err
		}
		before, timed := b.Reached[found.Stage]
		if !timed {
			break
		}
		ahead := before.RecordTime.Before(late.Dated)
		inTime := before.Closed.Before(late.WindowEnd) || (late.WindowEnd.IsZero() && ahead)
		if last == 0 && inTime {
			last = number
		}

		// A flush may have closed its row before record time did.
		if last > 0 && b.Begin.Flush {
			last = number
		}
		if last > 0 && ahead {
			break
		}
	}
	return last, nil
}

// review takes the claims that a pass has found, and the late records that it could not count.
// It reports whether those are the ones that it has met.
func (c *claims) review(
	found []*claim, failed map[claimKey]bool, batchOf func(uint64) (*catalog.Batch, error),
) (settled bool, _ error) {
	found, err := c.judgeRivals(found)
	if err != nil {
		return false, err
	}
	next := map[claimKey]*claim{}
	for _, now := range c.withoutDoubtful(found) {
		key, was := now.key(), c.met[now.key()]
		if c.void[key] {
			continue
		}
		if now.Met && (now.Rival != nil || (was != nil && !failed[key] && now.sameAs(was))) {
			next[key] = now
			continue
		}
		placed, err := c.place(now, batchOf)
		if err != nil {
			return false, err
		}
		if placed && was != nil && (now.sameAs(was) || (now.Late == nil && !now.Met && now.Since > was.Since)) {
			c.void[key] = true // as it has been tried there
		} else if placed {
			next[key] = now
		}
	}

	settled = true
	for _, pair := range [][2]map[claimKey]*claim{{c.met, next}, {next, c.met}} {
		for key, one := range pair[0] {
			if other := pair[1][key]; other != nil && one.sameAs(other) {
				continue
			}
			settled = false
			if err := c.reach(one); err != nil {
				return false, err
			}
		}
	}
	c.met = next
	return settled, c.load()
}

// withoutDoubtful leaves out, once, each record that is late for a session which a late record has ended. The
// records that first made it late may be gone, and it would then be late only for having been put back.
func (c *claims) withoutDoubtful(found []*claim) []*claim {
	type moment struct {
		stage string
		at    int64
	}
	putBack := map[moment]bool{}
	for _, met := range c.met {
		if met.Late != nil {
			putBack[moment{met.Stage, met.Late.Dated.UnixNano()}] = true
		}
	}
	return slices.DeleteFunc(found, func(one *claim) bool {
		if one.Late == nil || !one.Met || c.doubted[one.key()] || !c.catalog.Head.HasHistory(one.Since) {
			return false
		}
		ended := one.Late.SessionEnd
		c.doubted[one.key()] = !ended.IsZero() && putBack[moment{one.Stage, ended.UnixNano()}]
		return c.doubted[one.key()]
	})
}

// noteCauses enters those of the claims that are new.
func (c *claims) noteCauses() {
	for _, met := range c.inOrder() {
		switch stood := c.stood[met.key()]; {
		case stood != nil && stood.sameAs(met):
		case met.Late != nil:
			c.addCause(catalog.Restate)
		default:
			c.addCause(catalog.Conflicts)
		}
	}
}

func (c *claims) inOrder() []*claim {
	return slices.SortedFunc(maps.Values(c.met), compareClaims)
}

func compareClaims(a, b *claim) int {
	return cmp.Or(cmp.Compare(a.batch, b.batch), a.Origin.Compare(b.Origin), cmp.Compare(a.Stage, b.Stage))
}
