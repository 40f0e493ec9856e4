package aggregate

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Groups are written back unmerged, so a commit reads nothing. They are sorted by hash
// and cut into packs. Read in key order, packs merge themselves: once the next pack
// starts at hash h, every group below h is complete.
//
//	key     'a' | the first group's hash (4) | serial number (8)
//	value   version (1) | for each group: its key as a string value, and what each column saves
//
// Only one aggregate of a partition runs at a time, and its Close leaves no pack, so
// they need no key space. Version 1 has no spilled records.
var packFormat = codec.Format{Name: "a pack of aggregate groups", Version: 2}

const (
	packKeyBytes = 1 + 4 + 8
	packBytes    = 32 << 10
	noPack       = 1 << 32 // above every hash
)

// flush writes the groups in memory back to state and empties the table.
func (t *groupTable) flush(w table.Writer) { t.writePacks(w, t.index.sortedSlots()) }

// isSplit reports whether the batch has groups both in memory and in state.
func (t *groupTable) isSplit() bool { return t.index.len() > 0 && t.nextSerial > 0 }

// writePacks writes the groups of some sorted slots of the index, and empties the table.
func (t *groupTable) writePacks(w table.Writer, slots []uint64) (writtenBytes int) {
	var pack []byte
	for len(slots) > 0 {
		firstHash, _ := splitSlot(slots[0])
		pack = append(pack[:0], packFormat.Version)
		for ; len(slots) > 0 && len(pack) < packBytes; slots = slots[1:] {
			_, group := splitSlot(slots[0])
			pack = t.appendGroup(pack, group)
		}
		key := binary.BigEndian.AppendUint32([]byte{table.StateGroups}, firstHash)
		w.Put(binary.BigEndian.AppendUint64(key, t.nextSerial), slices.Clone(pack)) // with no room to spare
		t.nextSerial++
		writtenBytes += len(pack)
	}
	t.reset()
	return writtenBytes
}

func (t *groupTable) appendGroup(pack []byte, group int) []byte {
	groupKey := record.Value{Type: record.String, Text: t.index.key(group)}
	return t.columns.save(groupKey.Pack(pack), group)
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
		lowest = min(lowest, first)
		readBytes += len(pack)
		w.Delete(slices.Clone(key))
		return t.merge(pack, nil)
	})
	return unread, err
}

// merge adds the groups of a pack to those in memory. Check, which may be nil, can refuse a group's key.
func (t *groupTable) merge(pack []byte, check func(groupKey []byte) error) error {
	pack, err := packFormat.Open(pack)
	for err == nil && len(pack) > 0 {
		var key record.Value
		pack, err = key.Unpack(pack)
		if err == nil && check != nil {
			err = check(key.Text)
		}
		if err == nil {
			pack, err = t.columns.merge(t.find(key.Text), pack)
		}
	}
	return err
}

// findNextSerial goes on from the packs that an earlier owner wrote in this batch.
func (t *groupTable) findNextSerial() error {
	return t.state.Scan([]byte{table.StateGroups}, func(key, _ []byte) error {
		if len(key) != packKeyBytes {
			return packFormat.Damaged()
		}
		t.nextSerial = max(t.nextSerial, binary.BigEndian.Uint64(key[5:])+1)
		return nil
	})
}
