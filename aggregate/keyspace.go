package aggregate

import (
	"encoding/binary"

	"example.com/weir/internal/storage/table"
)

// KeySpace is where an aggregate with Rules keeps its state between batches. The caller
// chooses it, and must give the same one for as long as that state is to be found.
type KeySpace struct {
	// Number tells this aggregate's record time from another's in the partition.
	Number uint8
	// Hash tells its sessions and timers from another aggregate's, and from its own
	// under an earlier meaning of its key.
	Hash uint32
}

func (k KeySpace) watermarkKey() []byte { return []byte{table.StateWatermark, k.Number} }

func (k KeySpace) prefix(dst []byte, kind byte) []byte {
	return binary.BigEndian.AppendUint32(append(dst, kind), k.Hash)
}

func (k KeySpace) entryKey(key []byte) []byte {
	return k.appendEntryKey(make([]byte, 0, entryKeyStart+len(key)), key)
}

func (k KeySpace) appendEntryKey(dst, key []byte) []byte {
	return append(binary.BigEndian.AppendUint32(k.prefix(dst, table.StateSessions), hashKey(key)), key...)
}
