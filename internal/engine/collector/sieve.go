package collector

import (
	"errors"
	"slices"

	"example.com/weir/dedup"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
	"example.com/weir/internal/steps/lookup"
)

// Sieve is what sets the records of a batch that is run again apart from those of a new one.
// All decoders use it at once.
type Sieve struct {
	// Holds has the reason of each record that stays a reject, as an operator has repaired it or written it off.
	Holds map[record.Origin]string

	// Whole means that every record must reach its partition by itself.
	Whole bool

	// Keyed, unless it is nil, is first shown the records of a chunk that reach dedup, and their keys by row.
	Keyed func(c *record.Chunk, rows record.Rows, keys []dedup.Key)

	// Pick, unless it is nil, appends the records of a chunk that are of interest. The others count as filtered,
	// once they have moved record time. Unread is those that cannot be parsed, and so have only their text.
	Pick func(picked record.Rows, c *record.Chunk, texts [][]byte, unread record.Rows) record.Rows

	// Wants tells the records, among those that are picked, that Seen is to be shown.
	Wants func(record.Origin) bool

	// Seen returns false for a record that goes no further all the same.
	Seen func(r *Seen) (goesOn bool)
}

// Seen is a record that has been through the first segment. It is valid only during a call.
type Seen struct {
	Origin  record.Origin
	Text    []byte
	Outcome steps.Outcome
	Used    []lookup.Row
}

// holdBack rejects the records that are held, unless they are rejected for good already.
func (d *decoder) holdBack() {
	if d.sieve == nil || len(d.sieve.Holds) == 0 {
		return
	}
	for _, i := range d.parsed {
		reason, held := d.sieve.Holds[d.chunk.Origin(int(i))]
		if !held || d.resumes(int(i)) {
			continue
		}
		if d.outcomes[i].Fate != tally.Rejected {
			d.outcomes[i] = steps.Outcome{Fate: tally.Rejected, Reason: errors.New(reason)}
		}
		d.settled[i] = true
	}
	d.live = slices.DeleteFunc(d.live, func(i uint16) bool { return d.settled[i] })
}

// sift returns those of some records that the sieve lets through.
func (d *decoder) sift(rows record.Rows, out *decoded) record.Rows {
	if d.sieve == nil || d.sieve.Pick == nil {
		return rows
	}
	c := d.chunk
	d.picked = slices.DeleteFunc(d.sieve.Pick(d.picked[:0], c, d.records.Raws(), d.unread), func(i uint16) bool {
		return (d.sieve.Wants(c.Origin(int(i))) && !d.sieve.Seen(d.see(int(i)))) || d.settled[i]
	})
	d.plain = rows.Without(d.picked, d.plain[:0])
	out.counts.Filtered += int64(len(d.plain))
	for _, flow := range d.segment.Totals {
		out.account.Totals[flow.Account].Filtered.TakeAll(&c.Vectors[flow.In], d.plain)
	}
	return d.picked
}

// see takes a record through the steps once more, by itself, to learn what kernels do not tell.
func (d *decoder) see(i int) *Seen {
	seen := &Seen{Origin: d.chunk.Origin(i), Text: d.records.Raws()[i], Outcome: d.outcomes[i]}
	if _, unread := slices.BinarySearch(d.unread, uint16(i)); unread {
		return seen
	}
	if d.traced == nil {
		env := *d.env
		env.Used = func(row lookup.Row) { d.used = append(d.used, row) }
		d.traced = steps.Start(d.segment.Steps, &env)
	}
	var again steps.Outcome
	d.used = d.used[:0]
	d.chunk.Load(i, d.row)
	steps.Run(d.traced, d.row, &again)
	seen.Used = d.used
	if again.Fate == tally.Filtered && seen.Outcome.Fate == tally.Filtered {
		seen.Outcome.Reason = again.Reason
	}
	return seen
}
