package aggregate

import (
	"encoding/binary"

	"example.com/weir/internal/storage/table"
)

// KeySpace is where an aggregate with Rules keeps its state between batches. The caller
// chooses it, and must give the same one for as long as that state is to be found.
//
//	watermark   'h' | Number (1)
//	entry       's' | Hash (4) | the hash of the group's key (4) | the group's key
//	timers      't' | Hash (4) | ..., see timer.go
//
// A group's key is its By fields, as record.AppendKey writes them. If the Spec Folds,
// the start and the end of its window follow.
type KeySpace struct {
	// Number tells this aggregate's record time from another's in the partition.
	Number uint8
	// Hash tells its sessions and timers from another aggregate's, and from its own
	// under an earlier meaning of its key.
	Hash uint32
}

// Where the hash and the group's key start in the key of an entry.
const (
	entryPrefixBytes = 1 + 4
	entryKeyStart    = entryPrefixBytes + 4
)

func (k KeySpace) watermarkKey() []byte { return []byte{table.StateWatermark, k.Number} }

// prefix appends the start of all keys of one kind in the space.
func (k KeySpace) prefix(dst []byte, kind byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, kind), k.Hash)
}

// entryKey returns where the entry of a group's key is stored.
func (k KeySpace) entryKey(groupKey []byte) []byte {
	return k.appendEntryKey(make([]byte, 0, entryKeyStart+len(groupKey)), groupKey)
}

func (k KeySpace) appendEntryKey(dst, groupKey []byte) []byte {
	dst = k.prefix(dst, table.StateSessions)
	dst = binary.BigEndian.AppendUint32(dst, hashKey(groupKey))
	return append(dst, groupKey...)
}
