package chain

import (
	"bytes"
	"cmp"
	"container/heap"
	"io"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// rows returns a whole batch's rows in the order of their origins, so that which
// duplicate wins does not depend on how the feeder is partitioned.
func (s *spool) rows(b *batch) io.Reader { return &mergedRows{spool: s, unopened: b.ends} }

// mergedRows merges the rows of the feeder's partitions, each of which is in order.
type mergedRows struct {
	spool    *spool
	unopened []header
	open     partitionHeap
}

func (m *mergedRows) Read(p []byte) (n int, err error) {
	for ; len(m.unopened) > 0; m.unopened = m.unopened[1:] {
		end := m.unopened[0]
		rows := &partitionRows{end: end, table: m.spool.owners[end.Partition%len(m.spool.owners)]}
		if err := rows.advance(); err != nil {
			return 0, err
		}
		if len(rows.row) > 0 {
			heap.Push(&m.open, rows)
		}
	}
	for n < len(p) && err == nil {
		if len(m.open) == 0 {
			return n, io.EOF
		}
		first := m.open[0]
		copied := copy(p[n:], first.row)
		n += copied
		first.row = first.row[copied:]
		if len(first.row) > 0 {
			break
		}
		err = first.advance()
		if len(first.row) == 0 {
			heap.Pop(&m.open)
		} else {
			heap.Fix(&m.open, 0)
		}
	}
	return n, err
}

// partitionRows goes through the rows from one of the feeder's partitions.
type partitionRows struct {
	end         header
	table       table.Reader
	nextMessage int
	rest        []byte // of the current message

	file, line int64  // the current row's origin
	row        []byte // what is left of its text
}

// advance moves to the next row, and leaves it empty if there is none.
func (p *partitionRows) advance() (err error) {
	for ; len(p.rest) == 0; p.nextMessage++ {
		if p.nextMessage == p.end.Messages {
			return nil
		}
		if p.rest, err = textOf(&p.end).Get(p.table, p.nextMessage); err != nil {
			return err
		}
	}
	r := codec.Reader{Rest: p.rest}
	p.file = r.Int()
	p.line = r.Int()
	size := bytes.IndexByte(r.Rest, '\n') + 1
	if size == 0 { // as also after a number that is cut short
		return messageFormat.Damaged()
	}
	p.row = r.Rest[:size]
	p.rest = r.Rest[size:]
	return nil
}

// partitionHeap has on top the partition whose row is the earliest.
type partitionHeap []*partitionRows

func (h partitionHeap) Len() int      { return len(h) }
func (h partitionHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *partitionHeap) Push(p any)   { *h = append(*h, p.(*partitionRows)) }

func (h partitionHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line), a.end.Partition-b.end.Partition) < 0
}

func (h *partitionHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
