package sorter

import (
	"encoding/binary"

	"example.com/weir/internal/storage/txlog"
)

const (
	headBytes     = 8 // the sizes of an item's key and value, which follow
	maxBlockBytes = 256 << 10
)

// arena holds items in blocks, so that growing copies nothing, and the next stage can use the same memory.
type arena struct {
	blocks    [][]byte
	sizeBytes int
}

// place is where an item starts.
type place struct{ block, offset uint32 }

func (a *arena) add(key, value []byte) place {
	size, last := headBytes+len(key)+len(value), len(a.blocks)-1
	// A key is read a word at a time, and so a little beyond its end.
	if room := size + wordBytes; last < 0 || cap(a.blocks[last])-len(a.blocks[last]) < room {
		a.blocks, last = append(a.blocks, txlog.NewBuffer(max(room, min(a.sizeBytes, maxBlockBytes)))), last+1
	}
	start := len(a.blocks[last])
	a.blocks[last] = a.blocks[last][:start+size]
	item := a.blocks[last][start:]
	binary.LittleEndian.PutUint64(item, uint64(len(key))|uint64(len(value))<<32)
	copy(item[headBytes:], key)
	copy(item[headBytes+len(key):], value)
	a.sizeBytes += size
	return place{uint32(last), uint32(start)}
}

func (a *arena) key(p place) []byte {
	item := a.blocks[p.block][p.offset:]
	return item[headBytes:][:binary.LittleEndian.Uint32(item)]
}

func (a *arena) item(p place) (key, value []byte) {
	item := a.blocks[p.block][p.offset:]
	sizes := binary.LittleEndian.Uint64(item)
	return item[headBytes:][:uint32(sizes)], item[headBytes+uint64(uint32(sizes)):][:sizes>>32]
}

// free drops all items, whose memory may then be written over.
func (a *arena) free() {
	for _, block := range a.blocks {
		txlog.FreeBuffer(block)
	}
	*a = arena{}
}
