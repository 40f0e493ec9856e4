package aggregate

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/state"
	"example.com/weir/internal/stored"
)

// Groups are written back unmerged, so a commit reads nothing. They are sorted
// by hash and cut into packs, each stored under 'a', its first hash and a serial
// number. Read in key order, packs merge themselves: once the next pack starts at
// hash h, every group below h is complete.
const (
	packPrefix   = 'a'
	packKeyBytes = 1 + 4 + 8
	packBytes    = 32 << 10
	noPack       = 1 << 32 // above every hash
)

var packFormat = stored.Format{Name: "a pack of aggregate groups", Version: 1}

// Flush writes the groups in memory back to state and empties the table.
func (t *Table) Flush(w state.Writer) { t.writePacks(w, 0) }

// writePacks writes the groups whose hash is at least from, and empties the table.
func (t *Table) writePacks(w state.Writer, from uint64) (writtenBytes int) {
	entries := slices.DeleteFunc(t.groups.slots, func(entry uint64) bool { return entry == 0 || entry>>32 < from })
	slices.Sort(entries)
	for len(entries) > 0 {
		first, _ := splitEntry(entries[0])
		pack := []byte{packFormat.Version}
		for ; len(entries) > 0 && len(pack) < packBytes; entries = entries[1:] {
			_, group := splitEntry(entries[0])
			key := record.Value{Type: record.String, Text: t.groups.key(group)}
			pack = key.Pack(pack)
			for _, c := range t.columns {
				pack = c.save(pack, group)
			}
		}
		w.Put(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32([]byte{packPrefix}, first), t.nextSerial), pack)
		t.nextSerial++
		writtenBytes += len(pack)
	}
	t.reset()
	return writtenBytes
}

// readPacks moves packs from state to memory, and returns the first hash of
// the first one that it left, or noPack.
func (t *Table) readPacks(w state.Writer, budgetBytes int) (unread uint64, err error) {
	unread = noPack
	lowest, readBytes := uint64(noPack), 0
	err = t.store.Scan([]byte{packPrefix}, func(key, pack []byte) error {
		first := uint64(binary.BigEndian.Uint32(key[1:]))
		// Each round must finish a group, and read well beyond what it reads again.
		if first > lowest && t.SizeBytes() >= budgetBytes && readBytes >= 2*t.carriedBytes {
			unread = first
			return state.ErrStop
		}
		lowest, readBytes = min(lowest, first), readBytes+len(pack)
		w.Delete(slices.Clone(key))
		return t.merge(pack)
	})
	return unread, err
}

func (t *Table) merge(pack []byte) error {
	pack, err := packFormat.Open(pack)
	for err == nil && len(pack) > 0 {
		var key record.Value
		pack, err = key.Unpack(pack)
		group := t.find(key.Text, hashKey(key.Text))
		for i := 0; err == nil && i < len(t.columns); i++ {
			pack, err = t.columns[i].merge(group, pack)
		}
	}
	return err
}

func (t *Table) findNextSerial() error {
	return t.store.Scan([]byte{packPrefix}, func(key, _ []byte) error {
		if len(key) != packKeyBytes {
			return packFormat.Damaged()
		}
		t.nextSerial = max(t.nextSerial, binary.BigEndian.Uint64(key[5:])+1)
		return nil
	})
}
