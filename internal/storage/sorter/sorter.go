// Package sorter puts a stage's rows in order, however many they are and through any crash.
//
// Each commit writes what has been added to the partition's table, sorted and cut into packs.
// Read in key order, packs merge themselves: once the next pack starts at a key, every item
// before that key has been read. Items that never see a commit never leave memory.
//
//	key     'q' | the first item's key, cut or padded to keyBytes | serial number (8)
//	value   version (1) | for each item: bytes key | bytes value
//
// Only one stage of a partition runs at a time, and it leaves no pack.
package sorter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

var format = codec.Format{Name: "a pack of sorted rows", Version: 1}

const (
	keyBytes  = 256
	packBytes = 32 << 10
	itemBytes = 48 // in memory, besides its text
)

// Sorter holds items, each a key and a value. Items with one key are ordered by their values.
type Sorter struct {
	state        table.Reader
	text         arena
	items, spare []ranked

	nextSerial   uint64 // 0 if nothing has been stored
	carriedBytes int    // what the last round wrote back
	touched      byte   // keeps prefetch from being optimised away
}

// Open goes on from the packs that an earlier owner has committed.
func Open(state table.Reader) (*Sorter, error) {
	s := &Sorter{state: state}
	return s, state.Scan([]byte{table.StateSorted}, func(key, _ []byte) error {
		if len(key) != 1+keyBytes+8 {
			return format.Damaged()
		}
		s.nextSerial = max(s.nextSerial, binary.BigEndian.Uint64(key[1+keyBytes:])+1)
		return nil
	})
}

// Add copies an item.
func (s *Sorter) Add(key, value []byte) {
	s.Release()
	if len(s.items) == cap(s.items) { // append would copy a large slice for every quarter that it grows
		s.items = slices.Grow(s.items, len(s.items))
	}
	s.items = append(s.items, ranked{place: s.text.add(key, value)})
}

// Release lets others use the memory of the items that Drain has visited.
func (s *Sorter) Release() {
	if len(s.items) == 0 {
		s.text.free()
	}
}

// Full reports whether the items in memory are as much as one commit should hold.
func (s *Sorter) Full(budgetBytes int) bool {
	return len(s.items) > 0 && s.text.sizeBytes+itemBytes*len(s.items) >= roundBytes(budgetBytes)
}

func roundBytes(budgetBytes int) int { return min(budgetBytes/2, 64<<20) }

// Flush writes back the items in memory. Call it for every commit.
func (s *Sorter) Flush(w table.Writer) {
	s.sort()
	s.writeBack(w, s.items)
}

// writeBack stores some sorted items, and drops all from memory.
func (s *Sorter) writeBack(w table.Writer, items []ranked) (writtenBytes int) {
	var pack []byte
	for len(items) > 0 {
		key := binary.BigEndian.AppendUint64(packStart(s.text.key(items[0].place)), s.nextSerial)
		pack = append(pack[:0], format.Version)
		for ; len(items) > 0 && len(pack) < packBytes; items = items[1:] {
			key, value := s.text.item(items[0].place)
			pack = codec.AppendBytes(codec.AppendBytes(pack, key), value)
		}
		w.Put(key, slices.Clone(pack)) // with no room to spare
		s.nextSerial++
		writtenBytes += len(pack)
	}
	s.items = s.items[:0]
	return writtenBytes
}

// packStart returns how the key of a pack starts whose first item has a key.
func packStart(key []byte) []byte {
	start := make([]byte, 1+keyBytes, 1+keyBytes+8)
	start[0] = table.StateSorted
	copy(start[1:], key)
	return start
}

// Drain is one round of visiting the items in order, which fits the budget. Until it reports done, commit its
// changes and call it again. What visit is given is valid until the next Add, Drain or Release.
func (s *Sorter) Drain(w table.Writer, budgetBytes int, visit func(key, value []byte) error) (done bool, err error) {
	unread, err := s.readPacks(w, roundBytes(budgetBytes))
	if err != nil {
		return false, err
	}
	s.sort()
	complete := len(s.items)
	if unread != nil {
		complete = sort.Search(len(s.items), func(i int) bool {
			return bytes.Compare(packStart(s.text.key(s.items[i].place)), unread) >= 0
		})
	}
	for some := range slices.Chunk(s.items[:complete], 32) {
		s.prefetch(some)
		for _, i := range some {
			if err := visit(s.text.item(i.place)); err != nil {
				return false, err
			}
		}
	}
	s.carriedBytes = s.writeBack(w, s.items[complete:])
	return unread == nil, nil
}

// prefetch waits for the memory of some items at once.
func (s *Sorter) prefetch(items []ranked) {
	const lineBytes, lines = 64, 5
	for _, i := range items {
		text := s.text.blocks[i.block][i.offset:]
		for at := 0; at < min(len(text), lines*lineBytes); at += lineBytes {
			s.touched += text[at]
		}
	}
}

// readPacks moves packs from the table to memory. It returns the packStart of the first that it left, or nil.
func (s *Sorter) readPacks(w table.Writer, budgetBytes int) (unread []byte, err error) {
	var lowest []byte
	readBytes := 0
	err = s.state.Scan([]byte{table.StateSorted}, func(key, value []byte) error {
		start := key[:1+keyBytes]
		if lowest == nil {
			lowest = slices.Clone(start)
		}
		// Each round must finish an item, and read well beyond what it reads again.
		if readBytes >= max(budgetBytes, 2*s.carriedBytes) && !bytes.Equal(start, lowest) {
			unread = slices.Clone(start)
			return table.ErrStop
		}
		readBytes += len(value)
		w.Delete(slices.Clone(key))
		pack, err := format.Open(value)
		r := codec.Reader{Rest: pack}
		for len(r.Rest) > 0 && !r.Damaged {
			s.Add(r.Bytes(), r.Bytes())
		}
		return cmp.Or(err, r.Err(format))
	})
	return unread, err
}
