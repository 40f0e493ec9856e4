package chain

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	commitBytes = 4 << 20
	// So that feeders who are faster than the reader cannot keep it from collecting.
	commitsPerPass = 256
	atOnce         = 16
)

// The spool's keys go on with a batch's name, a zero byte and the feeder's partition.
const (
	endPrefix  = table.ChainEnd
	textPrefix = table.ChainText // and then a serial number
)

// ErrTaken means that a topic has another reader.
var ErrTaken = errors.New("only one workflow can collect from a topic")

var readerKey = []byte(table.ChainReader)

func spoolKey(prefix byte, name string, partition int) []byte {
	return binary.BigEndian.AppendUint16(append(append([]byte{prefix}, name...), 0), uint16(partition))
}

var textLayout = blob.Layout{Format: messageFormat}

// textOf returns the rows of a batch from one of the feeder's partitions, with a piece for each message.
func textOf(name string, partition int) blob.Blob {
	return textLayout.At(spoolKey(textPrefix, name, partition))
}

// Reader owns a topic's spool.
type Reader struct {
	topic  string
	owners []txlog.Owner
}

// Open takes the topic for a workflow, and refuses it if another collects from it.
func Open(ctx context.Context, log txlog.Log, topic string, partitions int, workflow string) (_ *Reader, err error) {
	if partitions, err = Create(ctx, log, topic, partitions); err != nil {
		return nil, err
	}
	if err := log.Create(ctx, partitions, txlog.Topic{Name: spool(topic), Table: true}); err != nil {
		return nil, err
	}
	r := &Reader{topic: topic, owners: make([]txlog.Owner, partitions)}
	if r.owners[0], err = log.Own(ctx, spool(topic), 0); err != nil {
		return nil, err
	}
	if err = r.claim(ctx, workflow); err == nil {
		err = r.each(func(partition int) (err error) {
			if partition > 0 {
				r.owners[partition], err = log.Own(ctx, spool(topic), partition)
			}
			return err
		})
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) claim(ctx context.Context, workflow string) error {
	var reader string
	found, err := table.Load(r.owners[0], readerKey, messageFormat, &reader)
	switch {
	case err != nil || reader == workflow:
		return err
	case found:
		return fmt.Errorf("%s: %w, and that is %s; have the feeders forward, or route a copy, to another topic",
			r.topic, ErrTaken, reader)
	}
	var txn txlog.Txn
	txn.Put(readerKey, messageFormat.Marshal(workflow))
	return r.owners[0].Commit(ctx, &txn)
}

func (r *Reader) each(do func(partition int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for partition := range r.owners {
		group.Go(func() error { return do(partition) })
	}
	return group.Wait()
}

// Close lets go of the spool.
func (r *Reader) Close() {
	for _, owner := range r.owners {
		if owner != nil {
			owner.Close()
		}
	}
}

// Receive moves what has come to the spool.
func (r *Reader) Receive(ctx context.Context) error {
	return r.each(func(partition int) error {
		owner := r.owners[partition]
		for range commitsPerPass {
			if more, err := r.spoolSome(ctx, owner); err != nil {
				return txlog.Confirm(ctx, owner, err)
			} else if !more {
				break
			}
		}
		return nil
	})
}

func (r *Reader) spoolSome(ctx context.Context, owner txlog.Owner) (more bool, err error) {
	var txn txlog.Txn
	size := 0
	for size < commitBytes {
		message, err := owner.Next(ctx, r.topic, 0)
		if err != nil {
			return false, err
		}
		if message == nil {
			break
		}
		h, text, err := parse(message)
		if err != nil {
			return false, fmt.Errorf("%s: %w", r.topic, err)
		}
		size += len(message)
		if h.End {
			txn.Put(spoolKey(endPrefix, h.name(), h.Partition), messageFormat.Marshal(h))
		} else {
			textOf(h.name(), h.Partition).Put(&txn, h.Messages, text)
		}
	}
	if size == 0 {
		return false, nil
	}
	return size >= commitBytes, owner.Commit(ctx, &txn)
}

// Batch is a feeder's batch in the spool.
type Batch struct {
	Name, Feeder string
	Bytes        int64
	Whole        bool
	ends         []header // by partition, once whole
}

// Shape is that of the batch's rows.
func (b *Batch) Shape() Shape { return b.ends[0].Shape }

// Follows reports whether two batches have one feeder.
func (b *Batch) Follows(other *Batch) bool { return b.ends[0].FeederID == other.ends[0].FeederID }

// Sensitive returns the columns that the feeder keeps from observers.
func (b *Batch) Sensitive() (columns []string) {
	for _, end := range b.ends {
		columns = append(columns, end.Sensitive...)
	}
	return columns
}

// List returns the batches of which some End has come, by feeder and in order.
func (r *Reader) List() ([]*Batch, error) {
	byName := map[string]*Batch{}
	for _, owner := range r.owners {
		if err := table.LoadAll(owner, []byte{endPrefix}, messageFormat, func(h *header) error {
			b := cmp.Or(byName[h.name()], &Batch{Name: h.name(), Feeder: h.Feeder})
			byName[b.Name], b.ends, b.Bytes = b, append(b.ends, *h), b.Bytes+h.Bytes
			b.Whole = len(b.ends) == h.Partitions
			return nil
		}); err != nil {
			return nil, err
		}
	}
	for _, b := range byName {
		slices.SortFunc(b.ends, func(a, b header) int { return a.Partition - b.Partition })
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Batch) int {
		return cmp.Or(strings.Compare(a.Feeder, b.Feeder), strings.Compare(a.ends[0].FeederID, b.ends[0].FeederID), cmp.Compare(a.ends[0].Batch, b.ends[0].Batch))
	}), nil
}

// Remove deletes batches from the spool. If it is cut short, what is left of one is listed again.
func (r *Reader) Remove(ctx context.Context, batches []*Batch) error {
	txns := make([]txlog.Txn, len(r.owners))
	for _, b := range batches {
		for _, end := range b.ends {
			txn := &txns[end.Partition%len(txns)]
			txn.Delete(spoolKey(endPrefix, b.Name, end.Partition))
			textOf(b.Name, end.Partition).Delete(txn, 0, end.Messages)
		}
	}
	return r.each(func(partition int) error {
		if len(txns[partition].Writes) == 0 {
			return nil
		}
		return r.owners[partition].Commit(ctx, &txns[partition])
	})
}
