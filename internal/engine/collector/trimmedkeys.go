package collector

import (
	"slices"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
)

// storedKeys gives a record the keys that it would have had when its workflow first
// stored some, if cells were trimmed then and are not now, or the other way round.
// Fingerprints cannot be made again, so otherwise the record would miss its duplicate,
// its session and its counter.
type storedKeys struct {
	trimmed     bool
	otherTables bool  // a lookup gave other values then
	slots       []int // that stored state goes by
	steps       []steps.Func
	row         []record.Value
}

func newStoredKeys(p *plan.Plan, env *steps.Env, trimmed bool) storedKeys {
	k := storedKeys{trimmed: trimmed}
	if p.Dedup != nil {
		k.slots = slices.Concat(p.Dedup.Slots, p.Stages[0].Key)
	}
	// A later aggregate's key is made from the rows of the first.
	hasSessions := p.Stateful() != nil
	for _, stage := range p.Stages {
		var slots []int
		switch {
		case !hasSessions || !p.Segments[stage.Segment].OfInput():
		case stage.Dedup != nil:
			slots = stage.Dedup.Slots
		case stage.Aggregate != nil || stage.Balance != nil:
			slots = stage.By()
		}
		k.slots = append(k.slots, slots...)
	}
	if p.Dedup != nil || hasSessions {
		then := *env
		if env.AsStored != nil {
			then.References, k.otherTables = env.AsStored, true
		}
		k.steps = steps.Start(p.Segments[0].Steps, &then)
		k.row = []record.Value{}
	}
	return k
}

// untrimmedTables returns a batch's tables with their spaces, or nil if none had any.
func (how *decoding) untrimmedTables(
	p *plan.Plan, tables []*lookup.Table, open openReference,
) (untrimmed []*lookup.Table, err error) {
	for i, table := range tables {
		if table == nil { // it is the workers'
			continue
		}
		r := p.References[i].Untrimmed(table)
		if r == nil {
			continue
		}
		if untrimmed == nil {
			untrimmed = slices.Clone(tables)
		}
		if untrimmed[i], err = how.table(r, i, open); err != nil {
			return nil, err
		}
	}
	return untrimmed, nil
}

// differing returns the records that may have had other keys.
func (d *decoder) differing() record.Rows {
	switch k := &d.stored; {
	case k.otherTables:
		return d.parsed
	case k.row != nil && k.trimmed != d.binding.file.Layout.Trim:
		return d.records.Spaced
	}
	return nil
}

// rowAsStored reads a record again, trimmed as the stored keys were. Its fate is not
// decided here, so every step runs, and one that fails leaves the value that the row has.
func (d *decoder) rowAsStored(i int) []record.Value {
	k := &d.stored
	k.row = slices.Grow(k.row[:0], len(d.row))[:len(d.row)]
	d.chunk.Load(i, k.row)
	if _, spaced := slices.BinarySearch(d.records.Spaced, uint16(i)); spaced {
		_ = d.binding.Parse(d.scanner.CellsWithTrim(d.records.Raws()[i], k.trimmed), k.row)
	}
	for _, run := range k.steps {
		run(k.row, &steps.Outcome{})
	}
	return k.row
}

// takeStoredKeys follows the steps, which should see the cells as they are read today.
func (d *decoder) takeStoredKeys() {
	for _, i := range d.differing() {
		if _, unread := slices.BinarySearch(d.unread, i); unread {
			continue
		}
		stored := d.rowAsStored(int(i))
		for _, slot := range d.stored.slots {
			d.chunk.Store(int(i), slot, &stored[slot])
		}
	}
}
