package collector

import (
	"time"

	"example.com/weir/aggregate"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
)

// newCombiner returns the combiner for the first stage in a batch, or nil if all records must travel.
func newCombiner(p *plan.Plan, batch uint64, begin *frame.Begin) *frame.Combiner {
	if !p.CombinesInput() || begin.Replay {
		return nil
	}
	spec := *p.Stages[0].Aggregate
	var closed time.Time
	if spec.Rules != nil {
		if begin.ClosedAtMost == nil { // an earlier release began the batch
			return nil
		}
		closed = *begin.ClosedAtMost
	}
	return frame.NewCombiner(aggregate.NewPartial(spec, batch, begin.Clock, closed), batch)
}

// combine folds the records of hot keys among some that have their verdicts and buckets. It returns the others.
func (d *decoder) combine(rows record.Rows, out *decoded) record.Rows {
	if d.combiner == nil {
		return rows
	}
	c := d.chunk
	taken := d.combiner.Take(c, d.withoutVerdict(rows), d.router.scatter.Buckets(c))
	// A partition does this for the records that it is sent, and it will not see the values of these.
	for _, flow := range d.segment.Totals {
		if adjusted := &out.account.Totals[flow.Account].Adjusted; flow.Out != flow.In && len(taken) > 0 {
			adjusted.TakeAll(&c.Vectors[flow.Out], taken)
			adjusted.GiveBackAll(&c.Vectors[flow.In], taken)
		}
		if flow.Daily {
			d.segment.AddToDays(&out.account, flow, c, taken, d.begun)
		}
	}
	return d.combiner.Others(rows, taken)
}

// withoutVerdict returns those of some records that are accepted, and that no route takes a copy of.
func (d *decoder) withoutVerdict(rows record.Rows) record.Rows {
	verdicts := &d.chunk.Vectors[d.plan.VerdictSlot()]
	if tag, same := verdicts.SameTag(rows); same && tag == record.TagNull {
		return rows
	}
	d.plain = d.plain[:0]
	for _, i := range rows {
		if verdicts.Tags[i] == record.TagNull {
			d.plain = append(d.plain, i)
		}
	}
	return d.plain
}

func (d *decoder) packGroups(out *decoded) {
	if d.combiner == nil {
		return
	}
	d.combiner.Drain(len(out.groups), d.binding.index, func(partition int, frame []byte) {
		out.groups[partition] = frame
	})
}
