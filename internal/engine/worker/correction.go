package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/weir/dedup"
	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// SignedEncoder writes an output's signed rows, whose first slots are their columns.
func SignedEncoder(to profiles.Forward, columns []history.Column) *encode.Encoder {
	var typed []encode.Column
	for slot, c := range columns {
		typed = append(typed, encode.Column{Name: c.Name, Slot: slot, Type: c.Type})
	}
	return encode.New(to, typed)
}

// signedOutput turns an output into that for its signed rows. With no columns it gets none.
func signedOutput(o sink.Output, columns []history.Column) sink.Output {
	o.Signed, o.Name, o.PerBatch, o.Slots = true, nil, false, nil
	o.Encoder = SignedEncoder(o.Forward, columns)
	for i := range o.Fields() {
		o.Slots = append(o.Slots, len(columns)+i)
	}
	o.Sensitive.Arguments = nil
	for _, c := range columns {
		if c.Sensitive {
			o.Sensitive.Arguments = append(o.Sensitive.Arguments, c.Name)
		}
	}
	return o
}

// applyCorrection is the whole of a correction's batch, but for publishing. It puts the changes in the
// state, and hands the signed rows to the outputs.
func (t *task) applyCorrection(ctx context.Context) (err error) {
	// The keys in memory are not those that will be stored.
	t.closeKeys()
	t.dedup = nil
	clear(t.laterKeys)

	progress := &t.checkpoint.Stage
	for pendingBytes := 0; progress.Ends == 0; {
		data, err := t.owner.Next(ctx, t.Topics.Stage(0), time.Minute)
		if err != nil {
			return err
		}
		if data == nil {
			continue
		}
		if err := t.takeCorrection(data); err != nil {
			return err
		}
		pendingBytes += len(data)
		if progress.Ends == 0 && pendingBytes+t.pendingBytes() < t.Budget.commitBytes() {
			continue
		}
		pendingBytes = 0
		if err := t.commitCorrection(ctx); err != nil {
			return err
		}
	}
	if t.Plan.Dedup != nil {
		t.dedup, err = dedup.Open(ctx, t.owner, t.keyConfig(t.Plan.Dedup.Keep))
	}
	return err
}

func (t *task) commitCorrection(ctx context.Context) error {
	if err := t.commitAs(ctx, t.checkpoint.Stage.Ends == 0); err != nil {
		return err
	}
	_, err := t.publishOutputs(ctx)
	return err
}

func (t *task) takeCorrection(data []byte) error {
	message, err := frame.Parse(data)
	switch {
	case err != nil:
		return err
	case message.Batch != t.checkpoint.Batch:
		return t.outOfStep(message)
	case message.Kind == frame.KindState:
		message.Body = slices.Clone(message.Body) // as the commit keeps it
		return message.EachChange(func(key, value []byte) {
			if len(value) == 0 {
				t.txn.Delete(key)
			} else {
				t.txn.Put(key, value)
			}
		})
	case message.Kind == frame.KindSigned:
		return t.writeSigned(message)
	case message.Kind == frame.KindEnd:
		t.checkpoint.Stage.Ends = 1
		return t.eachSink(sink.Sink.Seal)
	}
	return t.outOfStep(message)
}

func (t *task) writeSigned(message frame.Message) error {
	output, packed, err := message.Signed()
	if err != nil {
		return err
	}
	if t.begin.Correction.Signed[output] == nil || output >= len(t.sinks) {
		return fmt.Errorf("batch %d has signed rows that are of no output", message.Batch)
	}
	o := t.outputsOf(&t.begin)[output]
	row := make([]record.Value, len(o.Encoder.Columns())+len(o.Slots))
	for len(packed) > 0 {
		for slot := range row {
			if packed, err = row[slot].Unpack(packed); err != nil {
				return err
			}
		}
		if err := t.sinks[output].Write(row); err != nil {
			return err
		}
	}
	return nil
}
