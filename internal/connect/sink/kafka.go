package sink

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

// A message costs about this much memory beyond its text until it is committed.
const messageWeight = 256

// ErrNeedsBrokers means that a destination is on the engine's cluster, and there is none.
var ErrNeedsBrokers = errors.New(
	"kafka:///TOPIC is on the cluster of --brokers, so pass that, or write kafka://HOST:PORT/TOPIC")

type kafkaState struct {
	Rows  int64 `json:"rows,omitempty"`
	Bytes int64 `json:"bytes,omitempty"`
	// For another cluster: the chunks of messages put in the table, and those known to be sent.
	Chunks int `json:"chunks,omitempty"`
	Sent   int `json:"sent,omitempty"`
}

// kafkaSink is the Sink for a Kafka topic. On the engine's own cluster its messages
// are part of each commit. For another they are committed to the partition's
// table, and Publish relays them.
type kafkaSink struct {
	*Batch
	Output
	state   *kafkaState
	outlet  txlog.Outlet
	byKey   kgo.TopicPartitioner
	buf     []byte // a packed key and value for each row since Sync
	line    []byte
	pending int
}

func openKafka(ctx context.Context, b *Batch, o Output, state *kafkaState) (_ *kafkaSink, err error) {
	w := &kafkaSink{Batch: b, Output: o, state: state, byKey: kgo.StickyKeyPartitioner(nil).ForTopic(o.Remote.Path)}
	if !w.IsOwnKafka() {
		return w, nil
	}
	if !w.isRelayed() && state.Sent < state.Chunks {
		return nil, w.explain(errors.New("the batch has rows for the cluster that was named before; " +
			"finish it with that address"))
	}
	w.outlet, err = txlog.OutletOf(ctx, b.Log, o.Remote.Path)
	if errors.Is(err, txlog.ErrNoBrokers) {
		err = ErrNeedsBrokers
	}
	return w, w.explain(err)
}

func (w *kafkaSink) isRelayed() bool { return !w.IsOwnKafka() || w.RelayTable != "" }

func (w *kafkaSink) Write(row []record.Value) error {
	before, key := len(w.buf), record.Value{}
	if len(w.Slots) > 0 && row[w.Slots[0]].Type != record.Null {
		v := row[w.Slots[0]]
		if v.Type == record.Decimal {
			v = v.Trimmed() // equal values must meet in one partition
		}
		w.line = v.AppendText(w.line[:0])
		key = record.Value{Type: record.String, Text: w.line}
	}
	w.buf = key.Pack(w.buf)
	w.line = w.Encoder.AppendRow(w.line[:0], row)
	value := record.Value{Type: record.String, Text: w.line[:len(w.line)-1]}
	w.buf = value.Pack(w.buf)
	w.state.Rows++
	w.state.Bytes += int64(len(value.Text))
	w.pending += len(w.buf) - before + messageWeight
	return nil
}

// export adds packed messages to a commit, which keeps the slice.
func (w *kafkaSink) export(txn *txlog.Txn, packed []byte) (err error) {
	for len(packed) > 0 {
		var key, value record.Value
		if packed, err = key.Unpack(packed); err == nil {
			packed, err = value.Unpack(packed)
		}
		if err != nil {
			return err
		}
		if size := len(key.Text) + len(value.Text); size > w.outlet.MaxBytes {
			return fmt.Errorf("a row makes a message of %d bytes, and the topic takes %d; raise its max.message.bytes",
				size, w.outlet.MaxBytes)
		}
		e := txlog.Export{
			Topic: w.Remote.Path, Partition: w.Partition % w.outlet.Partitions, Key: key.Text, Value: value.Text,
		}
		if e.Key != nil {
			e.Partition = w.byKey.Partition(&kgo.Record{Key: e.Key}, w.outlet.Partitions)
		}
		txn.Exports = append(txn.Exports, e)
	}
	return nil
}

func (w *kafkaSink) PendingBytes() int { return w.pending }

func (w *kafkaSink) Sync() error {
	packed := w.buf
	w.buf, w.pending = nil, 0
	if !w.isRelayed() {
		return w.explain(w.export(w.Txn, packed))
	}
	if len(packed) > 0 {
		w.chunks().Put(w.Txn, w.state.Chunks, packed)
		w.state.Chunks++
	}
	return nil
}

func (w *kafkaSink) Seal() error { return nil }

func (w *kafkaSink) Publish(ctx context.Context) ([]tally.Output, error) {
	if w.state.Sent < w.state.Chunks {
		if err := w.awaitDurable(ctx); err != nil {
			return nil, err
		}
		if err := w.relay(ctx); err != nil {
			return nil, w.explain(err)
		}
	}
	if w.state.Rows == 0 {
		return nil, nil
	}
	return []tally.Output{{Name: w.To, Rows: w.state.Rows, Bytes: w.state.Bytes}}, nil
}

func (w *kafkaSink) Sweep(context.Context) error { return nil }
func (w *kafkaSink) Close()                      {}

func (w *kafkaSink) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, txlog.ErrNoTopic):
		return Failure(
			fmt.Errorf("output to %s: %w; nothing is lost, so create it or correct its name, and run again", w.To, err),
		)
	}
	return Failure(fmt.Errorf("output to %s: %w; nothing is lost, so put that right and run again", w.To, err))
}
