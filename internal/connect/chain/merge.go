package chain

import (
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"io"
)

// Text returns a whole batch's rows in the order of their origins, so that which
// duplicate wins does not depend on how the feeder is partitioned.
func (r *Reader) Text(b *Batch) io.Reader { return &merge{r: r, unopened: b.ends} }

// cursor is at a row of one of the feeder's partitions, whose rows are in order.
type cursor struct {
	end        header
	serial     int // of the next message
	file, line int64
	row, rest  []byte
}

// advance moves to the next row, and leaves it empty if there is none.
func (c *cursor) advance(r *Reader) error {
	for ; len(c.rest) == 0; c.serial++ {
		if c.serial == c.end.Messages {
			return nil
		}
		text, err := textOf(c.end.name(), c.end.Partition).Get(r.owners[c.end.Partition%len(r.owners)], c.serial)
		if err != nil {
			return err
		}
		c.rest = text
	}
	for _, n := range []*int64{&c.file, &c.line} {
		var used int
		if *n, used = binary.Varint(c.rest); used <= 0 {
			return messageFormat.Damaged()
		}
		c.rest = c.rest[used:]
	}
	size := bytes.IndexByte(c.rest, '\n') + 1
	c.row, c.rest = c.rest[:size], c.rest[size:]
	if size == 0 {
		return messageFormat.Damaged()
	}
	return nil
}

// cursors is a heap.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.line, b.line), a.end.Partition-b.end.Partition) < 0
}

func (h *cursors) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

type merge struct {
	r        *Reader
	unopened []header
	open     cursors
}

func (m *merge) Read(p []byte) (n int, err error) {
	for ; len(m.unopened) > 0; m.unopened = m.unopened[1:] {
		c := &cursor{end: m.unopened[0]}
		if err := c.advance(m.r); err != nil {
			return 0, err
		}
		if len(c.row) > 0 {
			heap.Push(&m.open, c)
		}
	}
	for n < len(p) && err == nil {
		if len(m.open) == 0 {
			return n, io.EOF
		}
		c := m.open[0]
		copied := copy(p[n:], c.row)
		n, c.row = n+copied, c.row[copied:]
		if len(c.row) > 0 {
			break
		}
		err = c.advance(m.r)
		if len(c.row) == 0 {
			heap.Pop(&m.open)
		} else {
			heap.Fix(&m.open, 0)
		}
	}
	return n, err
}
