package aggregate

import (
	"encoding/binary"

	"example.com/weir/internal/storage/table"
)

// KeySpace is where an aggregate with Rules keeps its state between batches. The caller
// chooses it, and must give the same one for as long as that state is to be found.
//
//	watermark   'h' | Number (1) | Name
//	entry       's' | Hash (4) | the hash of the group's key (4) | the group's key
//	timers      't' | Hash (4) | ..., see timer.go
//	index       'w' | Hash (4) | the group's key
//	balance     'n' | Hash (4) | the group's key
//
// A group's key is its By fields, as record.AppendKey writes them. If the Spec Folds,
// the start and the end of its window follow. That hides the entry from one who knows only
// the By fields, or the first of them, so the index lists the open entries that have windows.
type KeySpace struct {
	// Number, or else Name, tells this aggregate's record time from another's in the partition.
	Number uint8
	Name   string
	// Hash tells its sessions and timers from another aggregate's, and from its own
	// under an earlier meaning of its key.
	Hash uint32
}

// Where the hash and the group's key start in the key of an entry.
const (
	entryPrefixBytes = 1 + 4
	entryKeyStart    = entryPrefixBytes + 4
)

func (k KeySpace) watermarkKey() []byte {
	return append([]byte{table.StateWatermark, k.Number}, k.Name...)
}

// indexKey returns where the index lists a group's key. The value there is indexed.
func (k KeySpace) indexKey(groupKey []byte) []byte {
	return append(k.prefix(nil, table.StateWindows), groupKey...)
}

var indexed = []byte{1}

// hasIndex reports whether an aggregate with Rules keeps the index.
func (s Spec) hasIndex() bool { return s.Rules.Window != nil && len(s.By) > 0 }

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
