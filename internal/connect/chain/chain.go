// Package chain is the inter-workflow topic, from any number of feeders to one reader.
//
// Each partition of a feeder sends a batch's rows as JSON Lines, in its own
// commits, and then an End. The reader moves messages to a spool table of the same
// partition count. A batch whose Ends are all there is then collected whole, just as
// a file is, so no result depends on when its messages happened to arrive. Its records
// are merged back into the order that the feeder read them in.
package chain

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

const messageBytes = 256 << 10

// A message is the version, its header's length, its header and its rows.
// A row is its origin's file and line, as varints, and then a line of text.
var messageFormat = codec.Format{Name: "an inter-workflow message", Version: 2}

type header struct {
	Feeder     string   `json:"feeder"`
	FeederID   string   `json:"feeder_id"`
	Batch      uint64   `json:"batch"`
	Partition  int      `json:"partition"`
	Partitions int      `json:"partitions"`
	End        bool     `json:"end,omitempty"`
	Sensitive  []string `json:"sensitive,omitempty"` // columns
	State               // with the messages before this one
	Shape      Shape    `json:"shape,omitzero"` // in an End
}

// Shape is what a feeder knows of its rows that their text does not show.
type Shape struct {
	Unordered bool `json:"unordered,omitempty"` // they are an aggregate's
	// Types has the columns that do not sort as their text does, by folded name.
	Types map[string]record.Type `json:"types,omitempty"`
}

func (w *Writer) shape() Shape {
	s := Shape{Unordered: w.Unordered, Types: map[string]record.Type{}}
	for _, c := range w.Encoder.Columns() {
		if c.Type != record.String && c.Type != record.Bool {
			s.Types[record.Fold(c.Name)] = c.Type
		}
	}
	return s
}

func (h *header) name() string { return batchName(h.Feeder, h.FeederID, h.Batch) }

// batchName is the name that the reader knows a feeder's batch by.
func batchName(feeder, id string, batch uint64) string {
	return fmt.Sprintf("%s-%s-b%06d", feeder, id, batch)
}

func parse(message []byte) (h header, text []byte, err error) {
	if message, err = messageFormat.Open(message); err != nil {
		return h, nil, err
	}
	size, used := binary.Uvarint(message)
	if used <= 0 || size > uint64(len(message)-used) || json.Unmarshal(message[used:][:size], &h) != nil {
		return h, nil, messageFormat.Damaged()
	}
	return h, message[used:][size:], nil
}

func spool(topic string) string { return topic + ".spool" }

// Topics returns an inter-workflow topic, and its reader's spool.
func Topics(topic string) []txlog.Topic {
	return []txlog.Topic{{Name: topic}, {Name: spool(topic), Table: true}}
}

// Create makes a topic, unless it is there, and returns its partition count.
func Create(ctx context.Context, log txlog.Log, topic string, partitions int) (int, error) {
	existing, err := log.Topics(ctx, topic)
	if err == nil && existing[topic] == 0 {
		if err = log.Create(ctx, partitions, txlog.Topic{Name: topic}); err == nil {
			existing, err = log.Topics(ctx, topic) // another workflow may have been first
		}
	}
	if err == nil && existing[topic] == 0 {
		err = fmt.Errorf("%s: %w", topic, txlog.ErrNoTopic)
	}
	return existing[topic], err
}

// State is what a Writer needs committed along with its messages.
type State struct {
	Messages int   `json:"messages,omitempty"`
	Rows     int64 `json:"rows,omitempty"`
	Bytes    int64 `json:"bytes,omitempty"`
}

// Route is what a Writer needs to know of its topic and of the rows that it is given.
type Route struct {
	Topic           string
	TopicPartitions int
	Unordered       bool           // the rows are an aggregate's
	Origin          *record.Origin // of the row being written; zero for an aggregate's
}

// Writer is the sink that sends one partition's rows of one batch to another workflow.
type Writer struct {
	Route
	Feeder     string // the workflow that sends
	FeederID   string
	Batch      uint64
	Partition  int
	Partitions int
	Encoder    *encode.Encoder
	Sensitive  []string // the columns that observers must not see
	State      *State
	Txn        *txlog.Txn // the next commit

	buf          []byte
	pendingBytes int
}

// Write adds a row.
func (w *Writer) Write(row []record.Value) error {
	w.buf = binary.AppendVarint(binary.AppendVarint(w.buf, int64(w.Origin.File)), w.Origin.Line)
	before := len(w.buf)
	w.buf = w.Encoder.AppendRow(w.buf, row)
	w.State.Rows++
	w.State.Bytes += int64(len(w.buf) - before)
	w.pendingBytes += len(w.buf) - before
	if len(w.buf) >= messageBytes {
		w.send(false)
	}
	return nil
}

func (w *Writer) send(end bool) {
	var shape Shape
	if end {
		shape = w.shape()
	}
	h := messageFormat.Marshal(header{w.Feeder, w.FeederID, w.Batch, w.Partition, w.Partitions, end, w.Sensitive, *w.State, shape})[1:]
	message := binary.AppendUvarint([]byte{messageFormat.Version}, uint64(len(h)))
	w.Txn.Send(w.Topic, w.Partition%w.TopicPartitions, append(append(message, h...), w.buf...))
	w.State.Messages++
	w.buf = w.buf[:0]
}

// PendingBytes is how much has been written since Sync.
func (w *Writer) PendingBytes() int { return w.pendingBytes }

// Sync moves all rows to the commit.
func (w *Writer) Sync() error {
	w.pendingBytes = 0
	if len(w.buf) > 0 {
		w.send(false)
	}
	return nil
}

// Seal ends the batch.
func (w *Writer) Seal() error {
	err := w.Sync()
	w.send(true)
	return err
}

// Publish only gives the account, as the commit has published the rows.
func (w *Writer) Publish(context.Context) ([]tally.Output, error) {
	if w.State.Rows == 0 {
		return nil, nil
	}
	return []tally.Output{{Name: w.Topic + ":" + batchName(w.Feeder, w.FeederID, w.Batch), Rows: w.State.Rows, Bytes: w.State.Bytes}}, nil
}

// Sweep has nothing to delete.
func (w *Writer) Sweep(context.Context) error { return nil }

// Close has nothing to let go of.
func (w *Writer) Close() {}
