package collector

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/recordtime"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/steps"
)

// binding says how one file's cells become a row.
type binding struct {
	*parse.Binding
	file  *catalog.File
	index int
	name  []byte // the file's, for file_name()
	// absences is nil if records cannot lack a key.
	absences *parse.Absences
}

func bind(p *plan.Plan, f *catalog.File, index int) (*binding, error) {
	b, err := parse.Bind(f.Layout, &p.Collect.Format, p.Fields)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; finish the batch with the workflow file as it was", f.Name, err)
	}
	for column, extra := range f.Extras {
		if extra >= 0 {
			b.AddText(column, p.FirstExtra()+extra)
		}
	}
	return &binding{Binding: b, file: f, index: index, name: []byte(f.Name), absences: watchAbsences(p, f)}, nil
}

// watchAbsences picks the columns that leave an unknown when a record lacks them.
func watchAbsences(p *plan.Plan, f *catalog.File) *parse.Absences {
	absences := parse.NewAbsences(f.Layout)
	if absences == nil {
		return nil
	}
	for slot, field := range p.Fields {
		if !field.Optional {
			absences.Watch(parse.Find(f.Layout.Columns, field.From), slot, p.AbsenceOf(slot))
		}
	}
	for column, extra := range f.Extras {
		if extra >= 0 && p.Feeds() {
			absences.Watch(column, p.FirstExtra()+extra, record.Unexplained)
		}
	}
	return absences
}

// decoded is a block, ready to send.
type decoded struct {
	records   [][]byte // by partition
	sent      []int64
	counts    tally.Counts
	totals    []tally.Total
	rejects   []rejectlog.Entry
	truncated bool // a reject does not hold all of its record
	// The time fields, among records that the steps let through.
	recordTimes []recordtime.Tally // by the plan's Clocks
	dedupTimes  recordtime.Tally
	dated       catalog.Periods // how those records are dated
}

func (d *decoded) reset(p *plan.Plan, textBytes int) {
	partitions := p.Partition.MaxScaleFactor
	if len(d.records) != partitions { // the pool serves every workflow in the process
		d.records = make([][]byte, partitions)
		d.sent = make([]int64, partitions)
	}
	for i := range d.records {
		d.records[i] = slices.Grow(d.records[i][:0], textBytes/partitions)
		d.sent[i] = 0
	}
	*d = decoded{records: d.records, sent: d.sent, totals: make([]tally.Total, len(p.Totals))}
	d.recordTimes = make([]recordtime.Tally, len(p.Clocks))
}

// decoder turns blocks into records, and takes them through the first segment's
// steps. Each core has its own.
type decoder struct {
	plan    *plan.Plan
	segment *plan.Segment
	router  router
	carry   []int
	row     []record.Value
	packed  frame.PackedRow

	beforeDedup, afterDedup []steps.Func
	known                   steps.Func // nil if no figure needs the check
	outcome                 steps.Outcome
	latest                  int64        // in Unix seconds, that a record can be dated and move record time
	packedSlots             []int        // the fields for the second stage, if the plan Relays
	copies                  uint64       // the routes that take copies
	earliest                record.Value // that dedup's time field may be

	checksummer  checksummer
	marksUndated bool
	sendsText    bool
	dated        bool            // records are judged and noted by the plan's Dating
	unchecked    catalog.Periods // the dates of records that are too old
	numerals     numerals

	stored  storedKeys
	binding *binding
	scanner *parse.Scanner
}

func newDecoder(p *plan.Plan, l *catalog.Catalog, b *catalog.Batch, env *steps.Env) *decoder {
	seed := l.Settings.Seed
	d := &decoder{
		plan: p, segment: p.Segments[0], router: newRouter(p, b.Extras, seed),
		carry:       p.Carried(0, &b.Begin),
		row:         make([]record.Value, p.FirstExtra()+len(b.Extras)),
		earliest:    record.TimeValue(b.Begin.ForgetBefore),
		packed:      make(frame.PackedRow, 0, 256),
		beforeDedup: steps.Start(p.Segments[0].Steps, env),
	}
	if p.Known != nil {
		d.known = p.Known(env)
	}
	d.checksummer = newChecksummer(l.Head.Compared(p, b), seed)
	d.marksUndated = b.Begin.Dated
	d.sendsText = p.KeepsRaw || b.Begin.Texts || b.Begin.ChecksCounters
	d.dated = p.Dating.Slot >= 0 && (b.Begin.Dated || p.Dedup == nil)
	if b.Begin.Unchecked {
		d.unchecked = slices.Clone(l.Head.Unchecked())
	}
	d.numerals.shortened = l.Settings.ShortNumerals
	d.stored = newStoredKeys(p, env, l.Settings.TrimmedKeys)
	d.latest = b.Begin.Clock.Add(steps.MaxFuture).Unix()
	if p.Relays() {
		d.packedSlots = p.Carried(1, &b.Begin)
	}
	if p.Dedup != nil {
		d.beforeDedup, d.afterDedup = d.beforeDedup[:p.Dedup.After], d.beforeDedup[p.Dedup.After:]
	}
	for i, o := range p.Outputs {
		if o.Copy {
			d.copies |= 1 << i
		}
	}
	return d
}

func (d *decoder) decode(b *binding, block parse.Block, data []byte, out *decoded) {
	if d.binding != b {
		d.binding, d.scanner = b, parse.NewScanner(b.file.Layout, d.plan.Collect.MaxRecordBytes)
		d.clearRow()
		d.numerals.bind(d.plan, b.file, d.router.fields)
	}
	out.reset(d.plan, len(data)*3/4)
	for _, earlier := range b.file.Replay {
		d.scanner.Reset(parse.Block{Line: earlier.Line}, earlier.Raw)
		for d.scanner.Scan() {
			d.take(&earlier, out)
		}
	}
	var fresh rejectlog.Entry
	d.scanner.Reset(block, data)
	for d.scanner.Scan() {
		d.take(&fresh, out)
	}
}

// clearRow readies the row for another file, which may lack columns that the last had.
func (d *decoder) clearRow() {
	clear(d.row)
	if !d.plan.Feeds() {
		return
	}
	for slot := d.plan.FirstExtra(); slot < len(d.row); slot++ {
		d.row[slot] = record.Unknown(record.Unexplained)
	}
}

// take deals with the scanner's record. If that is replayed, was is its reject.
func (d *decoder) take(earlier *rejectlog.Entry, out *decoded) {
	p, row, o := d.plan, d.row, &d.outcome
	out.counts.Read++
	err := d.scanner.Err
	if err == nil {
		err = d.binding.Parse(d.scanner.Cells, row)
	}
	if err != nil {
		d.reject(earlier, err, out)
		return
	}
	if d.binding.absences != nil {
		d.binding.absences.Mark(&d.scanner.Record, row)
	}
	o.Fate, o.Routes = tally.Accepted, 0
	if len(d.segment.Steps) > 0 {
		clear(row[p.RawSlot():p.FirstExtra()])
		*o = steps.Outcome{}
	}
	p.Origin.Fill(row, d.binding.name, d.scanner.Line)
	resumes := d.markResume(earlier)
	if len(d.beforeDedup) > 0 {
		steps.Run(d.beforeDedup, row, o)
	}
	var verdict frame.Verdict
	keysDiffer := d.keysMayDiffer()
	switch {
	case o.Fate != tally.Accepted || p.Dedup == nil:
	case keysDiffer:
		verdict = d.checkStoredKey(earlier)
	default:
		verdict = d.checkKey(earlier)
	}
	// Past dedup, a record's fate counts only if it is no duplicate, which workers know.
	settled := o.Fate != tally.Accepted && o.Routes == 0
	if len(d.afterDedup) > 0 {
		steps.Run(d.afterDedup, row, o)
	}
	if keysDiffer {
		d.takeStoredKeys()
	}
	mayHoldUnknown := d.binding.absences != nil || len(d.segment.Steps) > 0
	if mayHoldUnknown && d.known != nil && o.Fate == tally.Accepted {
		d.known(row, o)
		settled = o.Fate == tally.Rejected
	}
	if d.dated && !resumes && (o.Fate == tally.Accepted || o.Routes != 0) && !d.isDateNoted(out) {
		d.checkDate(earlier, out)
	}
	for _, flow := range d.segment.Totals {
		out.totals[flow.Account].Read.Take(&row[flow.In])
		if settled {
			out.totals[flow.Account].Of(o.Fate).Take(&row[flow.In])
		}
	}
	switch {
	case !settled:
		d.send(verdict, earlier, out)
	case o.Fate == tally.Filtered:
		out.counts.Filtered++
	default:
		d.reject(earlier, o.Reason, out)
	}
}

// markResume notes the segment that a replayed record is on its way to, and reports whether there is one.
func (d *decoder) markResume(earlier *rejectlog.Entry) bool {
	if d.plan.ResumeSlot < 0 {
		return false
	}
	slot := &d.row[d.plan.ResumeSlot]
	*slot = record.Value{}
	d.outcome.Passing = earlier.Place != ""
	if earlier.Place != "" {
		to, _ := d.plan.Resume(earlier.Place, false) // as Replay has checked
		*slot = record.Value{Type: record.Int, N: int64(to.Index)}
	}
	return earlier.Place != ""
}

// checkKey gives the row its dedup key, or rejects it.
func (d *decoder) checkKey(earlier *rejectlog.Entry) frame.Verdict {
	err := d.router.fillKey(d.row, d.numerals.find(d.scanner, d.row))
	claims := earlier.Claimed != nil && bytes.HasPrefix(earlier.Claimed, d.router.key.Fingerprint())
	if err == nil && (claims || earlier.Place != "") {
		return frame.Claimed
	}
	if err == nil {
		err = d.checkKeyAge(earlier)
	}
	if err != nil {
		d.outcome = steps.Outcome{Fate: tally.Rejected, Reason: err}
	}
	return 0
}

func (d *decoder) send(verdict frame.Verdict, earlier *rejectlog.Entry, out *decoded) {
	p, row, o := d.plan, d.row, &d.outcome
	if earlier.Flags&rejectlog.Late != 0 {
		verdict |= frame.AllowLate
	}
	if earlier.Flags&rejectlog.Copied != 0 {
		verdict, o.Routes = verdict|frame.Copied, o.Routes&^d.copies
	}
	row[p.VerdictSlot()] = (verdict | frame.NewVerdict(o.Fate, o.Routes)).Value()
	if d.sendsText || o.Fate == tally.Rejected {
		row[p.RawSlot()].SetText(d.scanner.Raw)
	}
	switch o.Fate {
	case tally.Rejected:
		row[p.ReasonSlot()] = record.Value{Type: record.String, Text: []byte(o.Reason.Error())}
	case tally.Filtered:
	case tally.Accepted:
		for i := range p.Clocks {
			if t := &row[p.Clocks[i].Slot]; t.Type != record.Null && t.N <= d.latest {
				out.recordTimes[i].Add(t.Time())
			}
		}
		fallthrough
	default:
		if p.Dedup != nil && p.Dedup.TimeSlot >= 0 {
			out.dedupTimes.Add(row[p.Dedup.TimeSlot].Time())
		}
	}
	origin := record.Origin{File: d.binding.index, Line: d.scanner.Line}
	partition := d.router.route(row, origin, o.Fate == tally.Accepted).Of(len(out.sent))
	if p.Relays() {
		d.packed = d.packed.Fill(row, len(p.Stages[1].Key), d.packedSlots)
		row[p.PackedRowSlot()].SetText(d.packed)
	}
	records := frame.AppendRecord(out.records[partition], origin, row, d.carry)
	if d.marksUndated {
		records = frame.AppendUndated(records, d.dated && row[p.Dating.Slot].Type == record.Null)
	}
	out.records[partition] = d.checksummer.appendSums(records, row)
	out.sent[partition]++
	if o.Fate == tally.Rejected { // or the next records would take these along
		row[p.RawSlot()], row[p.ReasonSlot()] = record.Value{}, record.Value{}
	}
}

// reject keeps what an earlier pass of the record has claimed and done.
func (d *decoder) reject(earlier *rejectlog.Entry, reason error, out *decoded) {
	e := rejectlog.Entry{
		Origin:  record.Origin{File: d.binding.index, Line: d.scanner.Line},
		Place:   earlier.Place,
		Reason:  reason.Error(),
		Raw:     slices.Clone(d.scanner.Raw),
		Claimed: earlier.Claimed,
		Flags:   earlier.Flags &^ (rejectlog.Truncated | rejectlog.AllowOld),
	}
	if d.scanner.Cut {
		e.Flags, out.truncated = e.Flags|rejectlog.Truncated, true
	}
	out.counts.Rejected++
	out.rejects = append(out.rejects, e)
}
