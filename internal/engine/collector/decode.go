package collector

import (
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
	"example.com/weir/internal/steps/lookup"
)

// decoded is a block, ready to send.
type decoded struct {
	records   [][]byte // a frame for each partition, or nil
	sent      []int64
	groups    [][]byte // likewise, of partial groups; sent does not count their records
	counts    tally.Counts
	account   tally.Account // with only the control totals, their days, and the parts
	rejects   []rejectlog.Entry
	truncated bool // a reject does not hold all of its record
	// The time fields, among records that the steps let through.
	recordTimes []recordtime.Tally // by the plan's Clocks
	dedupTimes  recordtime.Tally
	dated       catalog.Periods // how those records are dated
}

func (d *decoded) reset(p *plan.Plan) {
	partitions := p.Partition.MaxScaleFactor
	if len(d.records) != partitions { // the pool serves every workflow in the process
		d.records = make([][]byte, partitions)
		d.sent = make([]int64, partitions)
		d.groups = make([][]byte, partitions)
	}
	clear(d.records)
	clear(d.sent)
	clear(d.groups)
	*d = decoded{records: d.records, sent: d.sent, groups: d.groups}
	d.account.Totals = make([]tally.Total, len(p.Totals))
	d.recordTimes = make([]recordtime.Tally, len(p.Clocks))
}

// outcome is what a block adds to the catalog.
type outcome struct {
	Counts    tally.Counts      `json:"counts,omitzero"`
	Account   tally.Account     `json:"account,omitzero"`
	Rejects   []rejectlog.Entry `json:"rejects,omitempty"`
	Truncated bool              `json:"truncated,omitempty"`
	Dated     catalog.Periods   `json:"dated,omitempty"`
	Dates     catalog.Dates     `json:"dates,omitzero"`
}

// rejectBytes is about how much its rejects take. It takes nil too.
func (o *outcome) rejectBytes() (bytes int) {
	const entryBytes = 64
	for i := 0; o != nil && i < len(o.Rejects); i++ {
		bytes += entryBytes + len(o.Rejects[i].Raw) + len(o.Rejects[i].Reason)
	}
	return bytes
}

// deliver moves the frames to a sender, adds to what each partition is spared, and returns the rest.
func (d *decoded) deliver(p *plan.Plan, to *frame.Sender, spared []int64) *outcome {
	for partition, records := range d.records {
		if records != nil {
			to.AddFrame(partition, records, d.sent[partition])
		}
		if groups := d.groups[partition]; groups != nil {
			spared[partition] += to.AddGroups(partition, groups)
		}
	}
	o := &outcome{Counts: d.counts, Account: d.account, Rejects: d.rejects, Truncated: d.truncated, Dated: d.dated}
	o.Dates.Dedup = d.dedupTimes.Days()
	for i, clock := range p.Clocks {
		o.Dates.Note(clock.Name, d.recordTimes[i].Days())
	}
	return o
}

func (d *decoded) largestFrame() (bytes int) {
	for _, records := range d.records {
		bytes = max(bytes, len(records))
	}
	return bytes
}

// decoder turns blocks into chunks of records, and takes them through the first segment's
// steps. Each core has its own. A record that is unusual in some way is taken out of the chunk
// as a row for that one step, and then goes on with the rest.
type decoder struct {
	plan    *plan.Plan
	segment *plan.Segment
	shape   frame.Shape
	batch   uint64
	begun   *frame.Begin
	// frameBytes is the most that a partition was sent of the last block, and so about what the next needs.
	frameBytes int
	progress   func() // is told of each chunk

	beforeDedup, afterDedup, known *steps.Runner

	router      router
	combiner    *frame.Combiner // or nil
	checksummer checksummer
	numerals    numerals
	stored      storedKeys
	sendsText   bool
	latest      int64           // in Unix seconds, that a record can be dated and move record time
	earliest    record.Value    // that dedup's time field may be
	dated       bool            // records are judged and noted by the plan's Dating
	unchecked   catalog.Periods // the dates of records that are too old

	// For a batch that is run again:
	sieve  *Sieve
	env    *steps.Env
	traced []steps.Func
	used   []lookup.Row
	picked record.Rows

	// For the file in hand:
	binding     *binding
	scanner     *parse.Scanner
	table       *parse.TableScanner
	records     *parse.Records
	packedTable []byte

	// For the chunk in hand, by row:
	chunk    *record.Chunk
	outcomes []steps.Outcome
	verdicts []frame.Verdict
	settled  []bool             // its fate is final, so it is not sent
	earlier  []*rejectlog.Entry // the reject that it was; empty unless the records are replayed

	row                                         []record.Value
	unread, parsed, live, lot, unsettled, plain record.Rows
}

func newDecoder(p *plan.Plan, b *decoding, env *steps.Env) *decoder {
	d := &decoder{
		plan: p, batch: b.Batch, begun: &b.Begin, segment: p.Segments[0], shape: p.ShapeOf(0, &b.Begin),
		router:      newRouter(p, b.Extras, b.Seed),
		combiner:    newCombiner(p, b.Batch, &b.Begin),
		row:         make([]record.Value, p.FirstExtra()+len(b.Extras)),
		earliest:    record.TimeValue(b.Begin.ForgetBefore),
		latest:      b.Begin.Clock.Add(steps.MaxFuture).Unix(),
		known:       steps.NewRunner(p.Known, env),
		checksummer: newChecksummer(b.Compared, b.Seed),
		stored:      newStoredKeys(p, env, b.TrimmedKeys),
		unchecked:   b.Unchecked,
		sendsText:   p.KeepsRaw || b.Begin.Texts || b.Begin.ChecksCounters,
		dated:       p.Dating.Slot >= 0 && (b.Begin.Dated || p.Dedup == nil),
	}
	d.chunk = record.NewChunk(max(d.shape.Width, len(d.row)))
	before := len(d.segment.Steps)
	if p.Dedup != nil {
		before = p.Dedup.After
	}
	d.beforeDedup = steps.NewRunner(d.segment.Steps[:before], env)
	d.afterDedup = steps.NewRunner(d.segment.Steps[before:], env)
	d.numerals.shortened = b.ShortNumerals
	d.sieve, d.env = b.sieve, env
	if b.sieve != nil && b.sieve.Whole {
		d.combiner = nil
	}
	return d
}

func (d *decoder) decode(b *binding, block parse.Block, data []byte, out *decoded) {
	if d.binding != b {
		d.begin(b)
	}
	out.reset(d.plan)
	defer d.endBlock(out)
	for i := range b.file.Replay {
		earlier := &b.file.Replay[i]
		d.scanner.Reset(parse.Block{Line: earlier.Line}, earlier.Raw)
		for d.scanner.ScanInto(d.records) {
			d.earlier = append(d.earlier, slices.Repeat([]*rejectlog.Entry{earlier}, d.records.Len-len(d.earlier))...)
			if d.records.Full() {
				d.take(out)
			}
		}
	}
	d.scanner.Reset(block, data)
	for d.scanner.ScanInto(d.records) || d.records.Len > 0 {
		d.take(out)
	}
}

// decodeTables is decode for a block whose lines are among the rows of some tables.
func (d *decoder) decodeTables(b *binding, block int, from *spool, tables []spooledTable, out *decoded) error {
	if d.binding != b {
		d.begin(b)
	}
	out.reset(d.plan)
	defer d.endBlock(out)
	for _, t := range tables {
		var whole bool
		d.packedTable, whole = from.read(d.packedTable[:0], t.extent)
		if !whole || d.table.Unpack(d.packedTable) != nil {
			return errSpool
		}
		first, end := max(b.file.Blocks[block].Line, t.line)-t.line, min(b.endLine(block), t.endLine)-t.line
		for row := int(first); row < int(end); {
			d.table.ScanInto(d.records, row, int(end))
			row += d.records.Len
			d.take(out)
		}
	}
	return nil
}

// begin starts on another file, which may lack columns that the last had.
func (d *decoder) begin(b *binding) {
	p, c := d.plan, d.chunk
	d.binding, d.scanner = b, parse.NewScanner(b.file.Layout, p.Collect.MaxRecordBytes)
	if b.tables != nil {
		d.table = parse.NewTableScanner(b.file.Layout, b.tables.names)
	}
	d.numerals.bind(p, b.file, d.router.fields)
	// A small file needs little room, if its records have a dozen bytes.
	rows := min(record.RowsFor(len(c.Vectors)), 1+max(len(b.file.Replay), int(b.file.Size/12)))
	if !d.records.Suits(b.Binding, rows) {
		d.records = parse.NewRecords(b.Binding, rows)
	}
	c.Reset(rows)
	if len(d.outcomes) < rows {
		d.outcomes, d.verdicts, d.settled = make([]steps.Outcome, rows), make([]frame.Verdict, rows), make([]bool, rows)
	}
}

var noEntry rejectlog.Entry

// earlierOf returns the reject that a record was, or an empty one.
func (d *decoder) earlierOf(i int) *rejectlog.Entry {
	if i >= len(d.earlier) {
		return &noEntry
	}
	return d.earlier[i]
}

// take deals with the records that have been scanned, and drops them.
func (d *decoder) take(out *decoded) {
	d.parse()
	d.runSteps(&out.account.Parts)
	d.holdBack()
	if d.dated {
		live := len(d.live)
		d.checkDates(out)
		out.account.Parts.Add(tally.RejectedByDedup, int64(live-len(d.live)))
	}
	d.send(d.settle(out), out)
	d.progress()
	d.records.Reset()
	d.earlier = d.earlier[:0]
}

// parse fills the chunk from the records, and rejects those that cannot be read.
func (d *decoder) parse() {
	p, c, r := d.plan, d.chunk, d.records
	c.Reset(r.Len)
	c.Len = r.Len
	c.Clear(0, len(c.Vectors))
	for slot := p.FirstExtra(); p.Feeds() && slot < len(d.row); slot++ {
		c.Vectors[slot].Fill(c.Len, new(record.Unknown(record.Unexplained)))
	}
	copy(c.Lines, r.Lines[:r.Len])
	for i := range c.Len {
		c.Files[i] = int64(d.binding.index)
	}
	clear(d.outcomes[:c.Len])
	clear(d.verdicts[:c.Len])
	clear(d.settled[:c.Len])

	d.unread = d.binding.ParseAll(r, c, d.unread[:0])
	for _, i := range d.unread {
		one := r.At(int(i))
		if one.Err == nil {
			one.Err = d.binding.Parse(one.Cells, d.row)
		}
		d.outcomes[i], d.settled[i] = steps.Outcome{Fate: tally.Rejected, Reason: one.Err}, true
	}
	d.parsed = c.All().Without(d.unread, d.parsed[:0])
	if d.binding.absences != nil {
		d.binding.absences.Mark(r, c, d.parsed)
	}
	p.Origin.Fill(c, d.binding.name)
	for i, earlier := range d.earlier {
		if p.ResumeSlot >= 0 && earlier.Place != "" {
			to, _ := p.Resume(earlier.Place, false) // as Replay has checked
			c.Store(i, p.ResumeSlot, &record.Value{Type: record.Int, N: int64(to.Index)})
			d.outcomes[i].Passing = true
		}
	}
}

// resumes reports a replayed record that is on its way to a later segment.
func (d *decoder) resumes(i int) bool { return d.plan.ResumeSlot >= 0 && d.earlierOf(i).Place != "" }

// runSteps gives each record its outcome. It leaves those that are accepted in live.
func (d *decoder) runSteps(parts *tally.Parts) {
	c := d.chunk
	parts.Add(tally.Unreadable, int64(len(d.unread)))
	live := d.beforeDedup.Run(c, d.parsed, d.outcomes)
	if d.plan.Dedup != nil {
		d.countStopped(live, parts)
		passed := len(live)
		live = d.checkKeys(live)
		parts.Add(tally.RejectedByDedup, int64(passed-len(live)))
		if d.sieve != nil && d.sieve.Keyed != nil {
			d.sieve.Keyed(c, live, d.router.keys)
		}
	}
	// Past dedup, a record's fate counts only if it is no duplicate, which workers know.
	d.lot = d.parsed.Without(live, d.lot[:0])
	for _, i := range d.lot {
		d.settled[i] = d.outcomes[i].Routes == 0
	}
	live = d.afterDedup.Run(c, live, d.outcomes)
	d.takeStoredKeys()
	known := d.known.Run(c, live, d.outcomes)
	d.lot = live.Without(known, d.lot[:0])
	for _, i := range d.lot {
		d.settled[i] = true
	}
	d.live = append(d.live[:0], known...)
	for n := 0; len(d.earlier) > 0 && n < len(d.live); n++ {
		if d.resumes(int(d.live[n])) {
			parts.Add(tally.Resumed, 1)
		}
	}
}

// countStopped counts what the steps before dedup have filtered and rejected, given what they let through.
func (d *decoder) countStopped(live record.Rows, parts *tally.Parts) {
	if len(live) == len(d.parsed) {
		return
	}
	var fates tally.Fates
	for _, i := range d.parsed {
		fates[d.outcomes[i].Fate]++
	}
	parts.Add(tally.FilteredBeforeDedup, fates[tally.Filtered])
	parts.Add(tally.RejectedBeforeDedup, fates[tally.Rejected])
}

// settle accounts for the records, and keeps the rejects. It returns the records to send.
func (d *decoder) settle(out *decoded) (unsettled record.Rows) {
	c := d.chunk
	out.counts.Read += int64(c.Len)
	for _, flow := range d.segment.Totals {
		out.account.Totals[flow.Account].Read.TakeAll(&c.Vectors[flow.In], d.parsed)
	}
	if len(d.live) == c.Len {
		return d.live
	}
	unsettled, filtered := d.unsettled[:0], d.lot[:0]
	for _, i := range c.All() {
		switch o := &d.outcomes[i]; {
		case !d.settled[i]:
			unsettled = append(unsettled, i)
		case o.Fate == tally.Filtered:
			filtered = append(filtered, i)
		default:
			d.reject(int(i), o.Reason, out)
		}
	}
	out.counts.Filtered += int64(len(filtered))
	for _, flow := range d.segment.Totals {
		out.account.Totals[flow.Account].Filtered.TakeAll(&c.Vectors[flow.In], filtered)
	}
	d.unsettled, d.lot = unsettled, filtered
	return unsettled
}

// reject keeps what an earlier pass of the record has claimed and done.
func (d *decoder) reject(i int, reason error, out *decoded) {
	earlier, one := d.earlierOf(i), d.records.At(i)
	e := rejectlog.Entry{
		Origin:  d.chunk.Origin(i),
		Place:   earlier.Place,
		Reason:  reason.Error(),
		Raw:     slices.Clone(one.Raw),
		Claimed: earlier.Claimed,
		Flags:   earlier.Flags &^ (rejectlog.Truncated | rejectlog.AllowOld),
	}
	if one.Cut {
		e.Flags, out.truncated = e.Flags|rejectlog.Truncated, true
	}
	out.counts.Rejected++
	out.rejects = append(out.rejects, e)
	if _, unread := slices.BinarySearch(d.unread, uint16(i)); !unread {
		for _, flow := range d.segment.Totals {
			out.account.Totals[flow.Account].Rejected.TakeAll(&d.chunk.Vectors[flow.In], record.Rows{uint16(i)})
		}
	}
}
