package sink

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/blob"
	"example.com/weir/profiles"
)

const (
	// Rows wait until there are this many bytes of them, or the batch ends. To relay any, the state must be durable.
	tableRelayBytes = 32 << 20
	// A transaction of the database takes chunks until it has this many bytes.
	tableStretchBytes = 2 << 20
)

// Verdicts is how the caller learns what a table has made of each row. That is known only some commits after
// the Write. What it adds to the Txn for a row is committed once.
type Verdicts struct {
	Origin *record.Origin // of the row being written
	// Kept is the slots, besides those of the columns, that a row is to have when it is given back.
	Kept []int

	Taken func(row []record.Value)
	// Refused is nil if no row can be done without. The sink then fails until the table takes it.
	Refused func(origin record.Origin, row []record.Value, reason string) error
}

// tableState counts rows. A chunk has, for each, its origin's file and line as varints, and its packed slots.
// It ends in their count, in 4 bytes.
type tableState struct {
	Rows   int64 `json:"rows,omitempty"`
	Chunks int   `json:"chunks,omitempty"`
	Sealed bool  `json:"sealed,omitempty"`

	// Done is the rows that the table has taken or refused. The chunks that have no others are deleted.
	Done       int64 `json:"done,omitempty"`
	Refused    int64 `json:"refused,omitempty"`
	FirstChunk int   `json:"first_chunk,omitempty"`
	FirstRow   int64 `json:"first_row,omitempty"` // of that

	Bytes        int64 `json:"bytes,omitempty"`
	WaitingBytes int64 `json:"waiting_bytes,omitempty"`
}

// tableSink is the Sink for a table. Rows are committed to the partition's state, and Publish relays them.
type tableSink struct {
	*Batch
	Output
	state  *tableState
	slots  []int
	buf    []byte
	inBuf  uint32 // rows
	loader *database.Loader

	// A row that is read back, as it was written and as the table's fields.
	row, fields []record.Value
}

func openTable(b *Batch, o Output, state *tableState) *tableSink {
	w := &tableSink{Batch: b, Output: o, state: state}
	for _, c := range o.Encoder.Columns() {
		w.slots = append(w.slots, c.Slot)
	}
	w.fields = make([]record.Value, len(w.slots))
	w.slots = append(w.slots, o.Verdicts.Kept...)
	w.row = make([]record.Value, 1+slices.Max(append([]int{0}, w.slots...)))
	if o.Signed {
		b.signedTables = append(b.signedTables, w)
	}
	return w
}

func (w *tableSink) Write(row []record.Value) error {
	w.buf = codec.AppendInt(codec.AppendInt(w.buf, w.Verdicts.Origin.File), w.Verdicts.Origin.Line)
	w.buf = record.AppendFields(w.buf, row, w.slots)
	w.state.Rows++
	w.inBuf++
	return nil
}

func (w *tableSink) PendingBytes() int { return len(w.buf) }

func (w *tableSink) chunks() blob.Blob { return chunksOf(w.Label, 0, 0) }

// chunk returns the rows in one, and their count.
func (w *tableSink) chunk(number int) (packed []byte, count int64, _ error) {
	chunk, err := w.chunks().Get(w.Table, number)
	if end := len(chunk) - 4; end >= 0 {
		return chunk[:end], int64(binary.LittleEndian.Uint32(chunk[end:])), nil
	}
	return nil, 0, cmp.Or(err, chunkLayout.Format.Damaged())
}

func (w *tableSink) Sync() error {
	if len(w.buf) == 0 {
		return nil
	}
	w.chunks().Put(w.Txn, w.state.Chunks, binary.LittleEndian.AppendUint32(w.buf, w.inBuf))
	w.state.Chunks++
	w.state.Bytes += int64(len(w.buf))
	w.state.WaitingBytes += int64(len(w.buf))
	w.buf, w.inBuf = w.buf[:0], 0 // as the chunk is compressed
	return nil
}

// Seal can be repeated.
func (w *tableSink) Seal() error {
	w.state.Sealed = true
	return nil
}

func (w *tableSink) Publish(ctx context.Context) (published []tally.Output, err error) {
	s := w.state
	switch {
	case s.Done == s.Rows:
	case w.Signed && s.Sealed:
		err = w.correct(ctx)
	case !w.Signed && (s.Sealed || s.WaitingBytes >= tableRelayBytes):
		err = w.relay(ctx)
	}
	if s.Done > s.Refused {
		published = []tally.Output{{Name: w.To, Rows: s.Done - s.Refused, Bytes: s.Bytes}}
	}
	return published, err
}

// relay deals with all rows that are committed. An owner who has been replaced may get to do this too: it has
// the same rows and reads the same progress, and can commit no verdict.
func (w *tableSink) relay(ctx context.Context) error {
	if err := w.awaitDurable(ctx); err != nil {
		return err
	}
	if w.loader == nil {
		part := database.Part{Batch: w.inDatabase(), Output: w.Label, Partition: w.Partition}
		w.loader = w.Servers.database(w.Remote.Database).NewLoader(w.shape(), part)
	}
	defer w.loader.Idle()
	for w.state.FirstChunk < w.state.Chunks {
		if err := w.relayStretch(ctx); err != nil {
			return err
		}
	}
	return nil
}

// relayStretch deals with the first chunks that are left.
func (w *tableSink) relayStretch(ctx context.Context) error {
	release := func() {}
	if w.Reserve != nil {
		var err error
		if release, err = w.Reserve(ctx, 8*tableStretchBytes); err != nil {
			return err
		}
	}
	defer release()

	s := w.state
	var chunks [][]byte
	stretch := database.Stretch{First: s.FirstRow, Known: s.Rows, Each: func(visit func([]record.Value)) error {
		return w.eachRow(chunks, func(record.Origin) error {
			visit(w.asFields())
			return nil
		})
	}}
	end, size := s.FirstChunk, 0
	for ; end < s.Chunks && size < tableStretchBytes; end++ {
		packed, count, err := w.chunk(end)
		if err != nil {
			return err
		}
		chunks, size, stretch.Count = append(chunks, packed), size+len(packed), stretch.Count+count
	}
	for s.FirstChunk < end {
		at, err := w.loader.Load(ctx, stretch, s.Done, w.Verdicts.Refused != nil)
		if err != nil {
			return w.explainTable(err)
		}
		if err := w.giveVerdicts(chunks, at); err != nil {
			return err
		}
		if s.Done == s.FirstRow+stretch.Count {
			w.chunks().Delete(w.Txn, s.FirstChunk, end)
			s.FirstChunk, s.FirstRow = end, s.Done
			s.WaitingBytes -= int64(size)
		}
		commit := w.CommitDeferred
		if len(at.Refusals) > 0 { // which the next transaction overwrites
			commit = w.Commit
		}
		if err := commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// giveVerdicts gives those on the rows of the first chunks, up to some progress.
func (w *tableSink) giveVerdicts(chunks [][]byte, at database.Progress) error {
	s := w.state
	refusals := slices.DeleteFunc(slices.Clone(at.Refusals), func(r database.Refusal) bool { return r.Row < s.Done })
	next := s.FirstRow
	return w.eachRow(chunks, func(origin record.Origin) error {
		next++
		if next <= s.Done || next > at.Done {
			return nil
		}
		s.Done = next
		if len(refusals) == 0 || refusals[0].Row != next-1 {
			w.Verdicts.Taken(w.row)
			return nil
		}
		s.Refused++
		reason := refusals[0].Reason
		refusals = refusals[1:]
		return w.Verdicts.Refused(origin, w.row, RefusedBy(&w.Forward, reason))
	})
}

// RefusedBy words the reason of a row that a table does not take.
func RefusedBy(to *profiles.Forward, reason string) string {
	return fmt.Sprintf("the table %s refuses the row: %s", to.Remote.Table, reason)
}

// eachRow puts each row of some chunks in w.row, and visits it.
func (w *tableSink) eachRow(chunks [][]byte, visit func(record.Origin) error) (err error) {
	for _, packed := range chunks {
		for r := (codec.Reader{Rest: packed}); len(r.Rest) > 0; {
			origin := record.Origin{File: int(r.Int()), Line: r.Int()}
			if r.Rest, err = record.UnpackFields(r.Rest, w.row, w.slots); err != nil {
				return err
			}
			if err := visit(origin); err != nil {
				return err
			}
		}
	}
	return nil
}

// asFields returns w.row as the table's fields.
func (w *tableSink) asFields() []record.Value {
	for i := range w.fields {
		w.fields[i] = w.row[w.slots[i]]
	}
	return w.fields
}

func (w *tableSink) inDatabase() database.Batch {
	return database.Batch{Workflow: w.Workflow, WorkflowID: w.WorkflowID, Number: w.Number, Clock: w.Clock}
}

func (w *tableSink) Sweep(context.Context) error { return nil }
func (w *tableSink) Close()                      {}

func (o *Output) explainTable(err error) error {
	if err == nil {
		return nil
	}
	return Failure(fmt.Errorf("output to %s: %w", o.To, err))
}
