package catalog

import (
	"cmp"
	"math"
	"slices"
	"time"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/plan"
)

const (
	joinSeconds = 60 * 60 // times this close are one period
	maxPeriods  = 32
	maxCohorts  = 64
	keyless     = math.MinInt64 // the stamp of records that passed with no dedup
	longAgo     = -1 << 40
)

// Period is a stretch of Unix seconds, with both its ends.
type Period struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Periods cover at least the times that were added to them, in bounded space.
type Periods []Period

// Cover reports whether a time is in one of them.
func (ps Periods) Cover(second int64) bool {
	for _, p := range ps {
		if p.From <= second && second <= p.To {
			return true
		}
	}
	return false
}

// Add covers some more periods.
func (ps *Periods) Add(more ...Period) {
	all := append(*ps, more...)
	slices.SortFunc(all, func(a, b Period) int { return cmp.Compare(a.From, b.From) })
	// Too many are joined across ever wider gaps, so a stray date stays apart the longest.
	for gap := int64(joinSeconds); gap == joinSeconds || len(all) > maxPeriods; gap *= 2 {
		joined := all[:0]
		for _, p := range all {
			if last := len(joined) - 1; last >= 0 && p.From-joined[last].To <= gap {
				joined[last].To = max(joined[last].To, p.To)
			} else {
				joined = append(joined, p)
			}
		}
		all = joined
	}
	*ps = all
}

// Note covers one more time. It is quick for one in or near a period.
func (ps *Periods) Note(second int64) {
	for i := range *ps {
		if p := &(*ps)[i]; p.From-joinSeconds <= second && second <= p.To+joinSeconds {
			p.From, p.To = min(p.From, second), max(p.To, second)
			return
		}
	}
	ps.Add(Period{second, second})
}

// Ages tells which records can no longer be checked for duplicates.
//
// Keys expire by when they arrived, and a record that comes again does not say when
// that was. So the catalog notes how the records of each arrival were dated. Once
// their keys have expired, a record dated as one of them was is too old to check.
type Ages struct {
	Meaning    string   `json:"meaning,omitempty"` // of the plan's Dating
	Remembered []Cohort `json:"remembered,omitempty"`
	Forgotten  Cohort   `json:"forgotten,omitzero"`
}

// Cohort is records whose keys expire together.
type Cohort struct {
	StampMillis int64     `json:"stamp"`
	Arrived     time.Time `json:"arrived"` // the last of them
	Dated       Periods   `json:"dated,omitempty"`
}

func (c *Cohort) absorb(other Cohort) {
	if other.Arrived.After(c.Arrived) {
		c.Arrived = other.Arrived
	}
	c.Dated.Add(other.Dated...)
}

// blur stands in for dates that were not noted: any up to the records' arrival.
func (c *Cohort) blur() {
	if !c.Arrived.IsZero() {
		c.Dated = Periods{{longAgo, c.Arrived.Unix()}}
	}
}

// AgeKeys moves on the time before which dedup keys are forgotten, for the batch
// that is beginning. It must come before that batch's identities are noted.
func (l *Catalog) AgeKeys(p *plan.Plan) {
	head := &l.Head
	if head.Ages == nil {
		head.Ages = l.agesOfBatches(p)
	}
	if p.Dedup != nil && p.ForgetsKeys() {
		now := head.Clock
		if p.Dedup.TimeSlot >= 0 {
			now = head.Times.Dedup
		}
		// Never back, even if keep is raised: what is forgotten cannot be checked.
		if before := now.Add(-p.Dedup.Keep); !now.IsZero() && before.After(head.ForgetBefore) {
			head.ForgetBefore = before
		}
	}
	head.Ages.advance(p.Dating.Meaning, head.ForgetBefore)
}

func (a *Ages) advance(meaning string, forgetBefore time.Time) {
	if a.Meaning != meaning {
		a.Meaning = meaning
		a.Forgotten.blur()
		for i := range a.Remembered {
			a.Remembered[i].blur()
		}
	}
	a.Remembered = slices.DeleteFunc(a.Remembered, func(c Cohort) bool {
		expired := c.StampMillis < forgetBefore.UnixMilli()
		if expired {
			a.Forgotten.absorb(c)
		}
		return expired
	})
}

// agesOfBatches makes the Ages of a catalog that has none, and in which all batches are therefore Recent.
func (l *Catalog) agesOfBatches(p *plan.Plan) *Ages {
	a := &Ages{}
	stampOf := func(time.Time) (int64, bool) { return keyless, true }
	if l.Settings.Dedup != "" {
		stampOf = func(at time.Time) (int64, bool) { return stampFor(p, at) }
	}
	for i, b := range l.Recent {
		stamp, noted := stampOf(b.Begin.Clock)
		if noted && i == 0 && b.Number > 1 {
			a.Forgotten.Arrived = l.Head.ForgetBefore // of batches that have left the audit
		}
		if noted && b.Counts.Read > 0 {
			a.add(Cohort{StampMillis: stamp, Arrived: b.Begin.Clock})
		}
	}
	return a
}

// stampFor returns the stamp of the keys that arrive at a time. It reports false if they are aged by record time.
func stampFor(p *plan.Plan, at time.Time) (stamp int64, byArrival bool) {
	if p.Dedup == nil {
		return keyless, true
	}
	return dedup.Stamp(at.UnixMilli(), p.Dedup.Keep), p.Dedup.TimeSlot < 0
}

// NoteDates notes how some records of the latest batch are dated.
func (l *Catalog) NoteDates(p *plan.Plan, dated Periods) {
	if stamp, noted := stampFor(p, l.Head.Clock); noted && l.Head.Ages != nil {
		l.Head.Ages.add(Cohort{stamp, l.Head.Clock, dated})
	}
}

func (a *Ages) add(c Cohort) {
	if n := len(a.Remembered); n == 0 || a.Remembered[n-1].StampMillis != c.StampMillis {
		a.Remembered = append(a.Remembered, Cohort{StampMillis: c.StampMillis})
	}
	a.Remembered[len(a.Remembered)-1].absorb(c)
	if len(a.Remembered) > maxCohorts { // as where keys never expire
		oldest, next := a.Remembered[0], &a.Remembered[1]
		next.StampMillis = min(next.StampMillis, oldest.StampMillis)
		next.absorb(oldest)
		a.Remembered = a.Remembered[1:]
	}
}

// Unchecked returns the dates of records whose keys are not remembered.
func (h *Head) Unchecked() Periods {
	if h.Ages == nil {
		return nil
	}
	return h.Ages.Forgotten.Dated
}
