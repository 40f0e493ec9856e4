package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/s2"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog"
)

// An entry's data is compressed with S2. In a stream it is then a message. In a table it is a list of changes:
//
//	| kind and key: length, bytes | value: length, bytes, or a length of 0 to delete | ...
const (
	kindValue      = 'v'
	kindCompaction = 'c' // has no key
	kindMark       = 'm' // likewise, and is only in the cache
)

var entryFormat = codec.Format{Name: "a row of weir_entries", Version: schemaVersion}

// changes is a table's entry, before it is compressed.
type changes []byte

func (c changes) with(kind byte, key, value []byte) changes {
	c = codec.AppendInt(c, 1+len(key))
	c = append(append(c, kind), key...)
	return codec.AppendBytes(c, value)
}

// each visits the changes in order. A key starts with its kind, and a deleted one has a value of nil.
func (c changes) each(visit func(key, value []byte) error) error {
	for r := (codec.Reader{Rest: c}); len(r.Rest) > 0; {
		key, value := r.Bytes(), r.Bytes()
		if len(key) == 0 {
			r.Fail()
		}
		if err := r.Err(entryFormat); err != nil {
			return err
		}
		if len(value) == 0 {
			value = nil
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// place names an entry. With the stamp, it cannot be taken for another that has its position after a restore.
type place struct {
	Position int64 `json:"position"`
	Stamp    int64 `json:"stamp"`
}

type entry struct {
	place
	packed []byte
}

func (e entry) unpack() ([]byte, error) {
	data, err := s2.Decode(nil, e.packed)
	if err != nil {
		return nil, entryFormat.Damaged()
	}
	return data, nil
}

// page is some entries of a partition, and the partition as it was at the same moment.
type page struct {
	id, token, head int64
	anchor          place // the entry at the position that was asked for, or zero if there is none
	entries         []entry
}

// A page has about a megabyte, and at least one entry if there is any.
const pageQuery = `
	SELECT p.id, p.token, p.head, coalesce(e.position, 0), coalesce(e.stamp, 0), e.data
	FROM weir_partitions AS p LEFT JOIN LATERAL (
		SELECT *, sum(octet_length(data)) OVER (ORDER BY position) - octet_length(data) AS before FROM (
			SELECT position, stamp, CASE WHEN position > $3 THEN data ELSE '' END AS data
			FROM weir_entries WHERE partition = p.id AND position >= $3 ORDER BY position LIMIT 500
		) AS next
	) AS e ON e.before < 1000000
	WHERE p.topic = $1 AND p.number = $2 ORDER BY e.position`

// read returns the first entries that a partition has after a position.
func (l *Log) read(ctx context.Context, s slot, after int64) (p page, _ error) {
	found := false
	err := l.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		p = page{}
		var e entry
		rows, _ := conn.Query(ctx, pageQuery, s.topic, s.partition, after)
		columns := []any{&p.id, &p.token, &p.head, &e.Position, &e.Stamp, &e.packed}
		done, err := pgx.ForEachRow(rows, columns, func() error {
			if e.Position == after {
				p.anchor = e.place
			} else if e.Position > 0 {
				p.entries = append(p.entries, e)
			}
			return nil
		})
		found = done.RowsAffected() > 0
		return err
	})
	if err == nil && !found {
		err = missing(s)
	}
	return p, err
}

func missing(s slot) error { return fmt.Errorf("%s: %w", s, txlog.ErrNoTopic) }

// gap is the error for an entry that nobody should have deleted.
func gap(s slot, position int64) error {
	return fmt.Errorf("%s: entry %d is missing from weir_entries; restore all of Weir's tables from one backup",
		s, position)
}
