package collector

import (
	"bytes"
	"slices"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// checkKeys gives some records their dedup keys, and returns those that it does not reject.
func (d *decoder) checkKeys(rows record.Rows) record.Rows {
	c, r := d.chunk, &d.router
	if len(r.keys) < c.Cap() {
		r.keys = make([]dedup.Key, c.Cap())
	}
	r.unusual = d.unusualKeys(rows, r.unusual[:0])
	r.rows = rows.Without(r.unusual, r.rows[:0])
	if len(r.rows) > 0 {
		dedup.FillAll(r.keys, c, r.rows, r.fields, r.seed, &r.scratch)
	}
	if len(r.unusual) == 0 {
		return r.rows
	}
	for _, i := range r.unusual {
		d.checkKey(int(i))
	}
	r.rows = slices.DeleteFunc(append(r.rows[:0], rows...), func(i uint16) bool {
		return d.outcomes[i].Fate != tally.Accepted
	})
	return r.rows
}

// unusualKeys appends the rows whose keys need more than to be hashed.
func (d *decoder) unusualKeys(rows, unusual record.Rows) record.Rows {
	c, r := d.chunk, &d.router
	if r.names != nil || len(d.earlier) > 0 || d.stored.otherTables {
		return append(unusual, rows...)
	}
	first := &c.Vectors[r.fields[0]]
	tags, texts := first.Tags, first.Texts()
	for _, i := range rows {
		if tag := tags[i]; tag.IsNull() || (tag == record.TagString && !startsVisibly(texts[i])) {
			unusual = append(unusual, i)
		}
	}
	if slot := d.plan.Dedup.TimeSlot; slot >= 0 {
		seconds := c.Vectors[slot].Numbers()
		for _, i := range rows {
			if !c.Vectors[slot].Tags[i].IsTime() || seconds[i] <= d.earliest.N {
				unusual = append(unusual, i)
			}
		}
	}
	for n := 0; len(d.numerals.slots) > 0 && n < len(rows); n++ {
		if len(d.numerals.find(d.records, c, int(rows[n]))) > 0 {
			unusual = append(unusual, rows[n])
		}
	}
	for _, i := range d.differing() {
		if _, found := slices.BinarySearch(rows, i); found {
			unusual = append(unusual, i)
		}
	}
	slices.Sort(unusual)
	return slices.Compact(unusual)
}

// checkKey gives one record its dedup key, or rejects it.
func (d *decoder) checkKey(i int) {
	c, r, earlier := d.chunk, &d.router, d.earlierOf(i)
	row, key := d.row, &r.keys[i]
	c.Load(i, row)
	_, differs := slices.BinarySearch(d.differing(), uint16(i))
	if differs {
		row = d.rowAsStored(i)
	}
	numbers := d.numerals.find(d.records, c, i)
	err := r.fillKey(key, row, numbers)
	for n := 0; !differs && n < len(numbers); n++ {
		c.Store(i, numbers[n], &row[numbers[n]])
	}
	claims := earlier.Claimed != nil && bytes.HasPrefix(earlier.Claimed, key.Fingerprint())
	if err == nil && (claims || earlier.Place != "") {
		d.verdicts[i] = frame.Claimed
		return
	}
	if err == nil {
		err = d.checkKeyAge(row, earlier)
	}
	if err != nil {
		d.outcomes[i] = steps.Outcome{Fate: tally.Rejected, Reason: err}
	}
}
