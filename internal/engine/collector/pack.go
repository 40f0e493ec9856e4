package collector

import (
	"math"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

// send packs some of the chunk's records for their partitions, with what workers need to know of them.
func (d *decoder) send(rows record.Rows, out *decoded) {
	p, c, r := d.plan, d.chunk, &d.router
	unaccepted := rows.Without(d.live, d.lot[:0])
	d.lot = unaccepted
	d.fillVerdicts(rows)
	if d.sendsText {
		c.Vectors[p.RawSlot()].SetTexts(d.records.Raws())
	}
	for _, i := range unaccepted {
		if o := &d.outcomes[i]; o.Fate == tally.Rejected {
			c.Vectors[p.RawSlot()].Store(int(i), &record.Value{Type: record.String, Text: d.records.Raws()[i]})
			c.Store(int(i), p.ReasonSlot(), &record.Value{Type: record.String, Text: []byte(o.Reason.Error())})
		}
	}
	d.noteTimes(unaccepted, out)
	rows = d.sift(rows, out)
	r.route(c, rows, unaccepted)
	// These take the slots of any columns that only dedup reads, so they come last.
	d.checksummer.sum(c, rows, d.shape.Sums)
	if slot := d.shape.Undated; slot >= 0 {
		d.markUndated(rows, &c.Vectors[slot])
	}
	rows = d.combine(rows, out)
	r.scatter.Each(c, rows, d.shape.Slots, len(out.sent), d.packer(out))
}

// endBlock packs what has been held back, so that it is committed or dropped with the block's other records.
func (d *decoder) endBlock(out *decoded) {
	d.router.scatter.Flush(d.shape.Slots, len(out.sent), d.packer(out))
	d.packGroups(out)
}

func (d *decoder) packer(out *decoded) frame.Visitor {
	r := &d.router
	return func(partition int, rows record.Rows) {
		records, size := out.records[partition], r.scatter.Size(len(rows))
		if records == nil {
			records = frame.NewFrame(d.batch, d.frameBytes+size)
		} else if len(records)+size > cap(records) {
			defer txlog.FreeBuffer(records)
			records = append(txlog.NewBuffer(2*len(records)+size), records...)
		}
		out.records[partition] = r.scatter.Append(records, rows)
		out.sent[partition] += int64(len(rows))
	}
}

func (d *decoder) fillVerdicts(rows record.Rows) {
	to := &d.chunk.Vectors[d.plan.VerdictSlot()]
	for _, i := range rows {
		o := &d.outcomes[i]
		if o.Fate == tally.Accepted && o.Routes == 0 && len(d.earlier) == 0 {
			continue
		}
		verdict, routes, flags := d.verdicts[i], o.Routes, d.earlierOf(int(i)).Flags
		if flags&rejectlog.Late != 0 {
			verdict |= frame.AllowLate
		}
		if flags&rejectlog.Copied != 0 {
			verdict, routes = verdict|frame.Copied, routes&^d.plan.Copies()
		}
		to.Store(int(i), new((verdict | frame.NewVerdict(o.Fate, routes)).Value()))
	}
}

func (d *decoder) markUndated(rows record.Rows, to *record.Vector) {
	clear(to.Tags)
	if !d.dated {
		return
	}
	dates := &d.chunk.Vectors[d.plan.Dating.Slot]
	if tag, same := dates.SameTag(rows); same && !tag.IsNull() {
		return
	}
	for _, i := range rows {
		if dates.Tags[i].IsNull() {
			to.Store(int(i), &record.Value{Type: record.Bool, N: 1})
		}
	}
}

// noteTimes notes the times of the records that count.
func (d *decoder) noteTimes(unaccepted record.Rows, out *decoded) {
	p, c := d.plan, d.chunk
	for n, clock := range p.Clocks {
		out.recordTimes[n].AddAll(&c.Vectors[clock.Slot], d.live, d.latest)
	}
	if p.Dedup == nil || p.Dedup.TimeSlot < 0 {
		return
	}
	times := &c.Vectors[p.Dedup.TimeSlot]
	out.dedupTimes.AddAll(times, d.live, math.MaxInt64)
	for _, i := range unaccepted {
		if d.outcomes[i].Fate == tally.Routed {
			out.dedupTimes.Add(times.Time(int(i)))
		}
	}
}
