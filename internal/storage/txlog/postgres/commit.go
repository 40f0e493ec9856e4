package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"

	"example.com/weir/internal/storage/txlog"
)

// The server takes no message of a gigabyte.
const mostCommitBytes = 1_000_000_000

// appends is the entries that a commit adds to each partition, compressed.
type appends map[slot][][]byte

// appendsOf returns a transaction's messages and Inserts.
func appendsOf(txn *txlog.Txn) (appends, error) {
	if len(txn.Exports) > 0 {
		return nil, txlog.ErrNoBrokers
	}
	a := appends{}
	for _, m := range txn.Messages {
		a.add(slot{m.Stream, m.Partition}, m.Data)
	}
	inserts := map[slot]changes{}
	for _, w := range txn.Writes {
		if s := (slot{w.Table, w.Partition}); w.Table != "" {
			inserts[s] = inserts[s].with(kindValue, w.Key, w.Value)
		}
	}
	for s, inserted := range inserts {
		a.add(s, inserted)
	}
	return a, nil
}

func (a appends) add(s slot, data []byte) { a[s] = append(a[s], s2.Encode(nil, data)) }

func (a appends) size() (bytes int) {
	for _, entries := range a {
		for _, e := range entries {
			bytes += len(e)
		}
	}
	return bytes
}

// cut is the entries of a partition after one position, and up to a place. With a stamp, that must still be there.
type cut struct {
	partition, after int64
	to               place
}

// commit is one call of weir_commit, which schema.sql describes.
type commit struct {
	stamp   int64
	appends appends
	cuts    []cut

	held                 slot
	heldToken, heldStamp int64

	sender, serial int64
	inDoubt        bool
}

// commit tries once. Its error is one that txlog promises.
func (l *Log) commit(ctx context.Context, c commit) error {
	if size := c.appends.size(); size > mostCommitBytes {
		return fmt.Errorf("a commit of %d bytes is more than PostgreSQL takes; add less at a time", size)
	}
	slots := slices.SortedFunc(maps.Keys(c.appends), func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	})
	var topics []string
	var numbers, counts []int
	var entries [][]byte
	for _, s := range slots {
		topics = append(topics, s.topic)
		numbers = append(numbers, s.partition)
		counts = append(counts, len(c.appends[s]))
		entries = append(entries, c.appends[s]...)
	}
	var partitions, after, to, stamps []int64
	for _, one := range c.cuts {
		partitions = append(partitions, one.partition)
		after = append(after, one.after)
		to = append(to, one.to.Position)
		stamps = append(stamps, one.to.Stamp)
	}
	err := l.pool.do(ctx, usualSilence, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "CALL weir_commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)",
			c.stamp, topics, numbers, counts, entries,
			slices.Index(slots, c.held)+1, c.heldToken, c.heldStamp,
			c.sender, c.serial, c.inDoubt,
			partitions, after, to, stamps)
		return err
	})
	if isOfNotifying(err) { // which follows the commit; readers also poll
		return nil
	}
	if err != nil && codeOf(err) == "" && ctx.Err() == nil && !errors.Is(err, errClosed) {
		l.warnUnreachable(err)
	}
	return l.lost(err)
}
