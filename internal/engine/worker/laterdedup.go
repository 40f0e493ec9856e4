package worker

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/aggregate"
	"example.com/weir/dedup"
	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/storage/sorter"
	"example.com/weir/internal/storage/table"
)

// A dedup in a branch, or after explode, has a stage of its own. Its rows come from all
// partitions in no order, so it sorts them by their origins, and the first still wins.
//
// A row that it has let through keeps its key, even if a later step rejects it. The
// reject goes on after the dedup when it is replayed, so it is counted once either way.

// keyer gives rows their keys, each followed by the sum (4) that a duplicate is compared by.
type keyer struct {
	seed     uint64
	slots    []int           // of the key
	named    []plan.Compared // in their place, if that is all fields
	compared []plan.Compared
	key      dedup.Key
	packed   []byte
	scratch  []byte
}

func newKeyer(d *plan.Dedup, batch *frame.Begin, firstExtra int) *keyer {
	var extras []plan.Compared
	for _, c := range batch.Columns {
		if c.Slot >= firstExtra {
			extras = append(extras, plan.Compared{Name: record.Fold(c.Name), Slot: c.Slot})
		}
	}
	k := &keyer{seed: batch.Seed, slots: d.Slots, compared: d.Compared}
	if d.ComparesExtras {
		k.compared = slices.Concat(d.Compared, extras)
	}
	k.named = slices.Concat(d.AsRead, extras)
	byName := func(a, b plan.Compared) int { return strings.Compare(a.Name, b.Name) }
	slices.SortStableFunc(k.named, byName)
	k.compared = slices.SortedStableFunc(slices.Values(k.compared), byName)
	return k
}

// of returns a row's key and sum, which are valid until the next call.
func (k *keyer) of(row []record.Value) []byte {
	if len(k.slots) > 0 {
		k.scratch = k.key.FillFrom(row, k.slots, k.seed, k.scratch)
	} else {
		k.key.Fill(k.packNamed(row, k.named), k.seed)
	}
	sum := xxh3.HashSeed(k.packNamed(row, k.compared), k.seed)
	k.packed = binary.LittleEndian.AppendUint32(append(k.packed[:0], k.key[:]...), uint32(sum))
	return k.packed
}

// packNamed passes over nulls, so that it is the same whether a file leaves a column out or empty.
func (k *keyer) packNamed(row []record.Value, fields []plan.Compared) []byte {
	k.scratch = k.scratch[:0]
	for _, f := range fields {
		if row[f.Slot].Type != record.Null {
			k.scratch = record.AppendKey(codec.AppendBytes(k.scratch, f.Name), row, []int{f.Slot})
		}
	}
	return k.scratch
}

// basisOf names the fields that a dedup compares, or returns 0 for none. Sums of another basis are not compared.
func basisOf(d *plan.Dedup, shape *plan.Shape) uint32 {
	if d.Compared == nil && !d.ComparesExtras {
		return 0
	}
	var fields []string
	for _, f := range d.Compared {
		fields = append(fields, f.Name+" "+shape.Columns[f.Slot].Type.StoredName())
	}
	slices.Sort(fields)
	return uint32(xxh3.HashString(fmt.Sprintf("%q %t", fields, d.ComparesExtras))) | 1
}

// keyAges is how far a later dedup has forgotten its keys. It is the same in every partition.
type keyAges struct {
	Began        time.Time `json:"began"`
	ForgetBefore time.Time `json:"forget_before,omitzero"`
}

// keyAgesKey is beside the keys, in the dedup's own part of the table.
var keyAgesKey = []byte("ages")

// keysOf returns the part of a table that is a later dedup's own.
func keysOf(stage *plan.Stage, homes plan.Homes) table.Within {
	return binary.BigEndian.AppendUint32([]byte{table.StateLaterDedup}, stage.KeySpace(homes).Hash)
}

// laterDedup is the step of such a stage.
type laterDedup struct {
	*sorter.Sorter
	stage  *stage
	within table.Within
	keys   *dedup.Set
	ages   keyAges
	aged   bool // in this batch
	basis  uint32
	bases  [1]uint32 // that one

	row        []record.Value
	key, value []byte
	round      [][]byte // the values that are being settled
}

func (s *stage) openLaterDedup(ctx context.Context) (aggregate.Step, error) {
	keys, err := s.openLaterKeys(ctx, s.Stage)
	if err != nil {
		return nil, err
	}
	d := &laterDedup{stage: s, within: keys.within, keys: keys.Set, row: s.newRow(s.first.Segment)}
	d.basis = basisOf(s.Dedup, s.first.Shape)
	d.bases[0] = d.basis
	store := d.within.Reader(s.owner)
	if _, err := table.Load(store, keyAgesKey, checkpointFormat, &d.ages); err != nil {
		return nil, err
	}
	d.Sorter, err = sorter.Open(s.owner)
	return d, err
}

func (d *laterDedup) Add(c *record.Chunk, rows record.Rows) error {
	for _, i := range rows {
		origin := c.Origin(int(i))
		c.Load(int(i), d.row)
		d.key = origin.AppendSortKey(d.key[:0])
		d.value = frame.AppendRecord(d.value[:0], origin, d.row, d.stage.shape.Rows)
		d.Sorter.Add(d.key, d.value)
	}
	return nil
}

func (d *laterDedup) Close(w table.Writer, budgetBytes int, _ aggregate.Ending) (done bool, err error) {
	if err := d.keys.Fit(d.stage.keyLimits()); err != nil {
		return false, err
	}
	defer d.keys.Flush(d.within.Writer(w))
	if !d.aged {
		d.aged, err = d.age(w)
		return false, err
	}
	d.round = d.round[:0]
	done, err = d.Drain(w, budgetBytes, func(_, value []byte) error {
		d.round = append(d.round, value)
		return nil
	})
	if err == nil && len(d.round) > 0 && !d.keys.FullyLoaded() {
		var keys []dedup.Key
		err = d.each(func(_ record.Origin, key *dedup.Key, _ uint32) error {
			keys = append(keys, *key)
			return nil
		})
		err = cmp.Or(err, d.keys.LoadMatching(keys))
	}
	if err != nil {
		return false, err
	}
	return done, d.each(d.settle)
}

// age forgets the keys that have been kept long enough. With no date to tell
// an old record by, that is only if the workflow asks for it.
func (d *laterDedup) age(w table.Writer) (done bool, err error) {
	settings, clock, ages := d.stage.Dedup, d.stage.begin.Clock, d.ages
	ages.Began = cmp.Or(ages.Began, clock)
	before := clock.Add(-settings.Keep)
	expires := settings.KeepIsSet || settings.Dating.Slot >= 0
	if expires && before.After(ages.Began) && before.After(ages.ForgetBefore) {
		ages.ForgetBefore = before
	}
	if ages == d.ages {
		return true, nil
	}
	done, err = d.keys.ExpireSome(ages.ForgetBefore.UnixMilli(), d.stage.Budget.commitBytes())
	if done {
		d.ages = ages
		d.within.Writer(w).Put(keyAgesKey, checkpointFormat.Marshal(ages))
	}
	return done, err
}

// each puts each of the round's rows in d.row, and visits it.
func (d *laterDedup) each(visit func(origin record.Origin, key *dedup.Key, sum uint32) error) error {
	for _, value := range d.round {
		origin, _, err := frame.ReadRecord(value, d.row, d.stage.shape.Rows)
		if err != nil {
			return err
		}
		packed := d.row[d.stage.Plan.KeySlot()].Text
		sum := binary.LittleEndian.Uint32(packed[len(dedup.Key{}):])
		if err := visit(origin, (*dedup.Key)(packed), sum); err != nil {
			return err
		}
	}
	return nil
}

// settle lets a row through, or drops it. A key is kept from its record's date if that is later
// than its arrival, so one that has been forgotten is of a record dated before ForgetBefore.
func (d *laterDedup) settle(origin record.Origin, key *dedup.Key, sum uint32) error {
	s, row, g := d.stage, d.row, d.stage.first
	atMillis := s.begin.Clock.UnixMilli()
	var date record.Value
	if slot := s.Dedup.Dating.Slot; slot >= 0 {
		date, atMillis = row[slot], forGoodMillis
	}
	if date.Type != record.Null {
		atMillis = min(max(s.begin.Clock.UnixMilli(), date.Time().UnixMilli()), forGoodMillis)
	}
	fresh, differs, err := d.takeKey(origin, key, sum, atMillis)
	if err != nil {
		return err
	}
	s.parts = origin.Part
	resume := s.resumeAt(g, row)
	if keyed := s.script.Keyed; keyed != nil {
		keyed(s.Stage, s.trail(origin), key, !fresh && resume < g.Index)
	}
	isOld := date.Type != record.Null && date.Time().Before(d.ages.ForgetBefore)
	switch {
	case resume >= g.Index || (fresh && !isOld):
		return s.take(g, origin, row, arrival{resume: resume})
	case fresh:
		d.countOut(tally.Rejected)
		why := reject.TooOld(s.Dedup.Dating.Name, date.String())
		return s.reject(s.rejectOf(g, origin, s.textOf(g, row), why, 0, 0))
	}
	d.countOut(tally.Duplicate)
	s.traceTook(g, origin, nil, steps.Outcome{Fate: tally.Duplicate})
	g.counts.Duplicates++
	origin.Part = 0
	e := &rejectlog.Entry{Origin: origin, Place: g.Name, Raw: s.textOf(g, row)}
	if differs {
		s.checkpoint.Report.Settle(origin.File, tally.Conflict, 1)
		s.conflicts.Add(e)
	}
	return s.listDuplicate(e)
}

// takeKey gives a row its key, unless another has it. It may then differ from that one.
func (d *laterDedup) takeKey(
	origin record.Origin, key *dedup.Key, sum uint32, atMillis int64,
) (fresh, differs bool, _ error) {
	s := d.stage
	contest := s.contestAt(s.home(), key, origin)
	if d.basis != 0 {
		contest.bases = d.bases[:]
	}
	sumIn := func(int) uint32 { return sum }
	if contest.beaten {
		s.claimKey(contest, s.Dedup, sumIn, nil, false)
		return false, false, nil
	}
	own := dedup.Digest{Basis: d.basis, Sum: sum, Batch: s.batchFor(s.Dedup)}
	first, fresh, err := d.keys.AddWithDigest(key, own, atMillis)
	if fresh {
		s.claimKey(contest, s.Dedup, sumIn, nil, false)
		return true, false, err
	}
	differs = d.basis != 0 && first.Basis == d.basis && first.Sum != sum
	s.claimKey(contest, s.Dedup, sumIn, &first, differs)
	return false, differs, err
}

// countOut enters the row in hand in the control totals, as one that goes no further.
func (d *laterDedup) countOut(fate tally.Fate) {
	for _, flow := range d.stage.first.Totals {
		if !flow.Begins {
			d.stage.checkpoint.Report.Totals[flow.Account].Of(fate).Take(&d.row[flow.In])
		}
	}
}
