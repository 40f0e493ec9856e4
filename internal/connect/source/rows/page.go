package rows

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/connect/database"
)

// A row is remembered under its key, with a digest of its latest values in the columns that the workflow reads.
//
// With no real key, the rows that share a cursor are a group, and may come in any order. Its members are then
// remembered under the cursor and a number from 0, and are matched by their digests. Otherwise a group is one row.

const (
	// Rows are sifted, and committed, a page at a time.
	pageBytes = 4 << 20
	// A page holds whole groups.
	mostGroupBytes = 64 << 20
)

// page is some rows that are yet to be sifted.
type page struct {
	text   []byte
	ends   []int32
	ids    []dedup.Key
	starts []bool   // a group
	sums   []int64  // in today's basis
	older  []uint32 // in each of the others

	ranges []cursorRange // that are to be committed with them, if any are
}

func (p *page) offset(row int) int {
	if row == 0 {
		return 0
	}
	return int(p.ends[row-1])
}

func (p *page) reset() {
	*p = page{p.text[:0], p.ends[:0], p.ids[:0], p.starts[:0], p.sums[:0], p.older[:0], nil}
}

// groupEnd returns the row after the group that some row starts. Any other row is taken alone.
func (p *page) groupEnd(row int) int {
	end := row + 1
	for end < len(p.ids) && p.starts[row] && !p.starts[end] {
		end++
	}
	return end
}

// basis is some columns that rows are compared in.
type basis struct {
	id      uint32
	columns []int
}

// pager puts rows on pages.
type pager struct {
	identity
	relation *database.Relation
	seed     uint64
	key      []int
	bases    []basis

	*page
	group, packed []byte // the key of the last row, and room for packing
	groupStart    int    // in the page
}

func newPager(s *state, r *database.Relation) *pager {
	p := &pager{identity: s.identity, relation: r, seed: s.Seed + uint64(s.Epoch), page: &page{}}
	p.key, _ = columnsOf(r, "", s.Key) // identify has found them
	for _, names := range s.Bases {
		columns, _ := columnsOf(r, "", names) // as has withBasis
		p.bases = append(p.bases, basis{uint32(xxh3.HashString(strings.Join(names, "\x00"))) | 1, columns})
	}
	return p
}

func (p *pager) pack(cells [][]byte, columns []int) []byte {
	packed := p.packed[:0]
	for _, i := range columns {
		packed = codec.AppendBytes(packed, p.relation.Columns[i].Essence(cells[i]))
	}
	if cap(packed) > cap(p.packed) {
		p.packed = packed
	}
	return packed
}

// memberKey returns the key of a group's member, given that of its first.
func memberKey(first *dedup.Key, member int, seed uint64) (k dedup.Key) {
	if member == 0 {
		return *first
	}
	k.Fill(binary.AppendUvarint(first[:len(first):len(first)], uint64(member)), ^seed)
	return k
}

// add takes the next row. If the page is full, it first calls turn, which must give it an empty one.
func (p *pager) add(cells [][]byte, turn func() error) error {
	key := p.pack(cells, p.key)
	starts := !p.Ties || len(p.ids) == 0 || !bytes.Equal(key, p.group)
	switch {
	case starts && len(p.text) >= pageBytes:
		if err := turn(); err != nil {
			return err
		}
	case !starts && len(p.text)-p.offset(p.groupStart) > mostGroupBytes:
		return fmt.Errorf("rows of over %d MiB have the same %s, and nothing else tells them apart; set collect.key",
			mostGroupBytes>>20, p.Cursor)
	}
	if starts {
		p.group, p.groupStart = append(p.group[:0], key...), len(p.ids)
	}
	row := len(p.ids)
	p.ids, p.starts = append(p.ids, dedup.Key{}), append(p.starts, starts)
	if starts {
		p.ids[row].Fill(key, p.seed)
	} else {
		p.ids[row] = memberKey(&p.ids[p.groupStart], row-p.groupStart, p.seed)
	}

	for i, b := range p.bases {
		sum := uint32(xxh3.HashSeed(p.pack(cells, b.columns), p.seed))
		if i == len(p.bases)-1 {
			p.sums = append(p.sums, int64(sum))
		} else {
			p.older = append(p.older, sum)
		}
	}
	p.text = p.relation.AppendCSV(p.text, cells)
	p.ends = append(p.ends, int32(len(p.text)))
	return nil
}
