package collect

import (
	"slices"

	"example.com/weir/internal/frame"
	"example.com/weir/internal/journal"
	"example.com/weir/internal/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/step"
)

// storedKeys gives a record the keys that it would have had when its workflow first
// stored some, if cells were trimmed then and are not now, or the other way round.
// Fingerprints cannot be made again, so otherwise the record would miss its duplicate,
// its session and its counter.
type storedKeys struct {
	trimmed bool
	slots   []int // that stored state goes by
	steps   []step.Func
	row     []record.Value
}

func newStoredKeys(p *plan.Plan, env *step.Env, trimmed bool) storedKeys {
	k := storedKeys{trimmed: trimmed}
	if p.Dedup != nil {
		k.slots = slices.Concat(p.Dedup.Slots, p.Stages[0].Key)
	}
	// A later aggregate's key is made from the rows of the first.
	hasSessions := slices.ContainsFunc(p.Identities(), func(id plan.Identity) bool { return id.Key != "" })
	if hasSessions {
		k.slots = append(k.slots, p.Segments[0].Into.By...)
	}
	if p.Dedup != nil || hasSessions {
		k.steps, k.row = step.Start(p.Segments[0].Steps, env), []record.Value{}
	}
	return k
}

// keysMayDiffer reports whether stored keys were trimmed otherwise than the file is.
func (d *decoder) keysMayDiffer() bool {
	return d.stored.row != nil && d.stored.trimmed != d.binding.file.Layout.Trim
}

// rowAsStored reads the record again, trimmed as the stored keys were. Its fate is not
// decided here, so every step runs, and one that fails leaves the value that the row has.
func (d *decoder) rowAsStored() []record.Value {
	k := &d.stored
	k.row = append(k.row[:0], d.row...)
	_ = d.binding.Parse(d.scanner.CellsWithTrim(k.trimmed), k.row)
	for _, run := range k.steps {
		run(k.row, &step.Outcome{})
	}
	return k.row
}

// checkStoredKey is checkKey for a record whose keys differ.
func (d *decoder) checkStoredKey(was *journal.Entry) frame.Verdict {
	row, stored := d.row, d.rowAsStored()
	d.row = stored
	verdict := d.checkKey(was)
	d.row = row
	row[d.plan.KeySlot()] = stored[d.plan.KeySlot()]
	return verdict
}

// takeStoredKeys follows the steps, which should see the cells as they are read today.
func (d *decoder) takeStoredKeys() {
	stored := d.rowAsStored()
	for _, slot := range d.stored.slots {
		d.row[slot] = stored[slot]
	}
}
