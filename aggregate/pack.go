package aggregate

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Groups are written back unmerged, so a commit reads nothing. They are sorted
// by hash and cut into packs, each stored under 'a', its first hash and a serial
// number. Read in key order, packs merge themselves: once the next pack starts at
// hash h, every group below h is complete.
const (
	packKeyBytes = 1 + 4 + 8
	packBytes    = 32 << 10
	noPack       = 1 << 32 // above every hash
)

// Version 1 has no spilled records.
var packFormat = codec.Format{Name: "a pack of aggregate groups", Version: 2}

// Flush writes the groups in memory back to state and empties the table.
func (t *groupTable) Flush(w table.Writer) { t.writePacks(w, t.sortedSlots()) }

// isSplit reports whether the batch has groups both in memory and in state.
func (t *groupTable) isSplit() bool { return t.index.len() > 0 && t.nextSerial > 0 }

// writePacks writes the groups of some entries, and empties the table.
func (t *groupTable) writePacks(w table.Writer, entries []uint64) (writtenBytes int) {
	for len(entries) > 0 {
		first, _ := splitSlot(entries[0])
		pack := []byte{packFormat.Version}
		for ; len(entries) > 0 && len(pack) < packBytes; entries = entries[1:] {
			_, group := splitSlot(entries[0])
			key := record.Value{Type: record.String, Text: t.index.key(group)}
			pack = t.columns.save(key.Pack(pack), group)
		}
		w.Put(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32([]byte{table.StateGroups}, first), t.nextSerial), pack)
		t.nextSerial++
		writtenBytes += len(pack)
	}
	t.reset()
	return writtenBytes
}

// readPacks moves packs from state to memory, and returns the first hash of
// the first one that it left, or noPack.
func (t *groupTable) readPacks(w table.Writer, budgetBytes int) (unread uint64, err error) {
	unread = noPack
	lowest, readBytes := uint64(noPack), 0
	err = t.state.Scan([]byte{table.StateGroups}, func(key, pack []byte) error {
		first := uint64(binary.BigEndian.Uint32(key[1:]))
		// Each round must finish a group, and read well beyond what it reads again.
		if first > lowest && t.sizeBytes() >= budgetBytes && readBytes >= 2*t.carriedBytes {
			unread = first
			return table.ErrStop
		}
		lowest, readBytes = min(lowest, first), readBytes+len(pack)
		w.Delete(slices.Clone(key))
		return t.merge(pack)
	})
	return unread, err
}

func (t *groupTable) merge(pack []byte) error {
	pack, err := packFormat.Open(pack)
	for err == nil && len(pack) > 0 {
		var key record.Value
		if pack, err = key.Unpack(pack); err == nil {
			pack, err = t.columns.merge(t.find(key.Text, hashKey(key.Text)), pack)
		}
	}
	return err
}

func (t *groupTable) findNextSerial() error {
	return t.state.Scan([]byte{table.StateGroups}, func(key, _ []byte) error {
		if len(key) != packKeyBytes {
			return packFormat.Damaged()
		}
		t.nextSerial = max(t.nextSerial, binary.BigEndian.Uint64(key[5:])+1)
		return nil
	})
}
