package worker

import (
	"bytes"
	"slices"

	"example.com/weir/aggregate"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// recorder keeps a partition's history of one batch. A nil one keeps nothing.
type recorder struct {
	rows, undo, duplicates, claims *history.Writer

	entry []byte

	// first means that there was no state before the batch, and so there is nothing to undo.
	first bool
}

func (t *task) openRecorder(outputs []sink.Output) {
	for _, o := range outputs {
		var slots []int
		for _, c := range o.Encoder.Columns() {
			slots = append(slots, c.Slot)
		}
		t.recorded = append(t.recorded, append(slots, o.Slots...))
	}
	if !t.begin.History || t.begin.Correction != nil { // whose history was made when it was worked out
		return
	}
	cp := &t.checkpoint
	open := func(kind history.Kind) *history.Writer {
		stream := history.Stream{Batch: cp.Batch, Kind: kind, Writer: t.partition}
		return t.Plan.HistoryIn(t.Topics).Writer(stream, &cp.Report.History)
	}
	t.recorder = &recorder{
		rows:       open(history.Rows),
		undo:       open(history.Undo),
		duplicates: open(history.Duplicates),
		claims:     open(history.Claims),
		first:      cp.Batch == 1,
		entry:      make([]byte, 0, 4<<10), // as values are packed much faster where there is room to spare
	}
}

// DescribeOutputs describes the rows that the history of a batch will have.
func DescribeOutputs(p *plan.Plan, begin *frame.Begin) (all []history.Output) {
	for i, o := range Outputs(p, begin) {
		described := history.Output{Label: o.Label, Place: o.Place(), Listing: i >= len(p.Outputs)}
		described.Kind, described.Picks = kindOfPlace(&o.Forward), len(o.Columns) > 0
		if !described.Listing {
			described.Branch, described.Route = p.Segments[p.Outputs[i].Segment].Branch, p.Outputs[i].IsRoute()
		}
		for _, c := range o.Encoder.Columns() {
			sensitive := slices.Contains(o.Sensitive.Arguments, c.Name)
			column := history.Column{Name: c.Name, Type: c.Type, Sensitive: sensitive}
			described.Columns = append(described.Columns, column)
		}
		described.Named = o.Name != nil
		for n := 0; !described.Listing && n < len(o.Slots); n++ {
			c := p.WithSensitive(begin.Sensitive).Segments[p.Outputs[i].Segment].Columns[o.Slots[n]]
			field := history.Column{Name: o.Fields()[n].Name, Type: c.Type, Sensitive: c.Sensitive}
			described.Fields = append(described.Fields, field)
		}
		all = append(all, described)
	}
	return all
}

func kindOfPlace(to *profiles.Forward) string {
	switch {
	case to.Topic != nil:
		return history.ToChain
	case to.Jobs != nil:
		return history.ToQueue
	case to.IsKafka():
		return history.ToKafka
	case to.IsTable():
		return history.ToTable
	}
	return ""
}

// record keeps a row that an output has.
func (t *task) record(output int, row []record.Value) {
	if r := t.recorder; r != nil {
		r.entry = history.AppendRow(r.entry[:0], output, row, t.recorded[output])
		r.rows.Add(r.entry)
	}
}

func (r *recorder) addDuplicate(origin record.Origin) {
	if r != nil {
		r.entry = history.AppendOrigin(r.entry[:0], origin)
		r.duplicates.Add(r.entry)
	}
}

func (r *recorder) addClaim(claim history.Claim) {
	if r != nil {
		r.claims.AddJSON(claim)
	}
}

func (r *recorder) pendingBytes() int {
	if r == nil {
		return 0
	}
	return r.rows.PendingBytes() + r.duplicates.PendingBytes() + r.claims.PendingBytes()
}

// flush completes a commit that has all its changes to the state.
func (r *recorder) flush(txn *txlog.Txn, state table.Ranger) error {
	if r == nil {
		return nil
	}
	if !r.first {
		if err := r.addUndo(txn.Writes, state); err != nil {
			return err
		}
	}
	for _, w := range []*history.Writer{r.claims, r.duplicates, r.rows, r.undo} {
		w.Flush(txn)
	}
	return nil
}

// addUndo notes what some writes are about to replace.
func (r *recorder) addUndo(writes []txlog.Write, state table.Ranger) error {
	var keys [][]byte
	for _, w := range writes {
		if w.Table == "" && table.Lasts(w.Key) {
			keys = append(keys, w.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)

	next := 0
	add := func(before []byte) {
		r.entry = history.AppendUndo(r.entry[:0], keys[next], before)
		r.undo.Add(r.entry)
		next++
	}
	err := state.Pick(keys, func(key, before []byte) error {
		for !bytes.Equal(keys[next], key) { // Pick passes over new keys
			add(nil)
		}
		add(before)
		return nil
	})
	for err == nil && next < len(keys) {
		add(nil)
	}
	return err
}

// noteReached reports how far the stage's aggregate had got, which tells where a late record would have been in time.
func (s *stage) noteReached() (err error) {
	if s.recorder == nil || s.partition > 0 || s.Aggregate.Rules == nil || s.Aggregate.Time < 0 {
		return nil
	}
	var reached history.Reached
	reached.RecordTime, reached.Closed, err = aggregate.Reached(*s.Aggregate, s.KeySpace(s.begin.Homes), s.owner)
	report := &s.checkpoint.Report
	if report.Reached == nil {
		report.Reached = map[string]history.Reached{}
	}
	report.Reached[s.home()] = reached
	return err
}
