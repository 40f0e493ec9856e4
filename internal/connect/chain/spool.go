package chain

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/storage/blob"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	commitBytes = 4 << 20
	// So that feeders who are faster than the reader cannot keep it from collecting.
	commitsPerPass     = 256
	parallelPartitions = 16
)

// errTaken means that a topic has another reader.
var errTaken = errors.New("only one workflow can collect from a topic")

// The spool's table holds:
//
//	ChainReader                                             the workflow that reads, in partition 0
//	ChainEnd  | batch's name | 0 | partition (2)            the header of that partition's End
//	ChainText | batch's name | 0 | partition (2) | n (4)    the rows of its nth message
//
// The partition in a key is the feeder's. Numbers are big-endian.
var (
	readerKey  = []byte(table.ChainReader)
	textLayout = blob.Layout{Format: messageFormat}
)

func spoolKey(prefix byte, h *header) []byte {
	key := append([]byte{prefix}, h.name()+"\x00"...)
	return binary.BigEndian.AppendUint16(key, uint16(h.Partition))
}

// textOf returns the rows of a batch from one of the feeder's partitions, with a piece for each message.
func textOf(h *header) blob.Blob { return textLayout.At(spoolKey(table.ChainText, h)) }

func spoolName(topic string) string { return topic + ".spool" }

// spool owns the table in which a topic's messages wait until their batch is whole and has been collected.
type spool struct {
	topic  string
	owners []txlog.Owner // by partition
}

// openSpool takes the topic for a workflow, and refuses it if another collects from it.
func openSpool(ctx context.Context, log txlog.Log, topic string, partitions int, workflow string) (*spool, error) {
	partitions, err := Create(ctx, log, topic, partitions)
	if err != nil {
		return nil, err
	}
	name := spoolName(topic)
	if err := log.Create(ctx, partitions, txlog.Topic{Name: name, Table: true}); err != nil {
		return nil, err
	}
	s := &spool{topic: topic, owners: make([]txlog.Owner, partitions)}
	if s.owners[0], err = log.Own(ctx, name, 0); err != nil {
		return nil, err
	}
	if err = s.claim(ctx, workflow); err == nil {
		err = s.eachPartition(func(partition int) (err error) {
			if partition > 0 {
				s.owners[partition], err = log.Own(ctx, name, partition)
			}
			return err
		})
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// claim enters a workflow as the topic's reader for good, unless it has one.
func (s *spool) claim(ctx context.Context, workflow string) error {
	var reader string
	found, err := table.Load(s.owners[0], readerKey, messageFormat, &reader)
	switch {
	case err != nil || reader == workflow:
		return err
	case found:
		return fmt.Errorf("%s: %w, and that is %s; have the feeders forward, or route a copy, to another topic",
			s.topic, errTaken, reader)
	}
	var txn txlog.Txn
	txn.Put(readerKey, messageFormat.Marshal(workflow))
	return s.owners[0].Commit(ctx, &txn)
}

func (s *spool) eachPartition(do func(partition int) error) error {
	var group errgroup.Group
	group.SetLimit(parallelPartitions)
	for partition := range s.owners {
		group.Go(func() error { return do(partition) })
	}
	return group.Wait()
}

func (s *spool) close() {
	for _, owner := range s.owners {
		if owner != nil {
			owner.Close()
		}
	}
}

// receive moves the messages that have come from the topic to the spool.
func (s *spool) receive(ctx context.Context) error {
	return s.eachPartition(func(partition int) error {
		owner := s.owners[partition]
		for range commitsPerPass {
			more, err := s.receiveSome(ctx, owner)
			if err != nil {
				return txlog.Confirm(ctx, owner, err)
			}
			if !more {
				break
			}
		}
		return nil
	})
}

// receiveSome moves as many of one partition's messages as a commit holds.
func (s *spool) receiveSome(ctx context.Context, owner txlog.Owner) (more bool, _ error) {
	var txn txlog.Txn
	size := 0
	for size < commitBytes {
		message, err := owner.Next(ctx, s.topic, 0)
		if err != nil {
			return false, err
		}
		if message == nil {
			break
		}
		h, rows, err := parseMessage(message)
		if err != nil {
			return false, fmt.Errorf("%s: %w", s.topic, err)
		}
		size += len(message)
		if h.End {
			txn.Put(spoolKey(table.ChainEnd, &h), messageFormat.Marshal(h))
		} else {
			textOf(&h).Put(&txn, h.Messages, rows)
		}
	}
	if size == 0 {
		return false, nil
	}
	return size >= commitBytes, owner.Commit(ctx, &txn)
}

// batch is a feeder's batch in the spool.
type batch struct {
	name, feeder string
	bytes        int64
	whole        bool     // every partition's End has come
	ends         []header // in the order of their partitions
}

// isVoid reports a batch that brings no rows, and takes none back.
func (b *batch) isVoid() bool { return b.bytes == 0 && b.ends[0].Restates == 0 }

func (b *batch) hasFeederOf(other *batch) bool { return b.ends[0].FeederID == other.ends[0].FeederID }

// sensitive returns the columns that the feeder keeps from observers.
func (b *batch) sensitive() (columns []string) {
	for _, end := range b.ends {
		columns = append(columns, end.Sensitive...)
	}
	return columns
}

// list returns the batches of which some End has come, by feeder and in order.
func (s *spool) list() ([]*batch, error) {
	byName := map[string]*batch{}
	addEnd := func(h *header) error {
		b := byName[h.name()]
		if b == nil {
			b = &batch{name: h.name(), feeder: h.Feeder}
			byName[b.name] = b
		}
		b.ends = append(b.ends, *h)
		b.bytes += h.Bytes
		b.whole = len(b.ends) == h.Partitions
		return nil
	}
	for _, owner := range s.owners {
		if err := table.LoadAll(owner, []byte{table.ChainEnd}, messageFormat, addEnd); err != nil {
			return nil, err
		}
	}
	for _, b := range byName {
		slices.SortFunc(b.ends, func(a, b header) int { return a.Partition - b.Partition })
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *batch) int {
		x, y := &a.ends[0], &b.ends[0]
		return cmp.Or(
			cmp.Compare(x.Feeder, y.Feeder),
			cmp.Compare(x.FeederID, y.FeederID),
			cmp.Compare(x.Batch, y.Batch),
			cmp.Compare(x.Restates, y.Restates),
		)
	}), nil
}

// remove deletes batches from the spool. If it is cut short, what is left of one is listed again.
func (s *spool) remove(ctx context.Context, batches []*batch) error {
	txns := make([]txlog.Txn, len(s.owners))
	for _, b := range batches {
		for _, end := range b.ends {
			txn := &txns[end.Partition%len(txns)]
			txn.Delete(spoolKey(table.ChainEnd, &end))
			textOf(&end).Delete(txn, 0, end.Messages)
		}
	}
	return s.eachPartition(func(partition int) error {
		if len(txns[partition].Writes) == 0 {
			return nil
		}
		return s.owners[partition].Commit(ctx, &txns[partition])
	})
}
