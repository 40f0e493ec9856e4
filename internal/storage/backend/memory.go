package backend

import (
	"runtime/debug"

	"example.com/weir/internal/storage/pebbledb"
)

// The program itself, its stacks and its connections take about this much.
const baseBytes = 56 << 20

// Memory is how Options.MemoryBytes is shared out. What is left is room for garbage.
type Memory struct {
	PartitionBytes int
	// IndexBytes is for dedup keys that are indexed on disk. It includes their part of PartitionBytes, and takes the
	// rest from the room for garbage, as such an index makes less of that than a table that grows.
	IndexBytes int
	// A collector holds about five times this: read ahead, decoded, and on its way to the log.
	CollectorCommitBytes int
	StoreBytes           int
	// DeferredBytes is for the commits that an embedded log has yet to make durable.
	DeferredBytes int
	// RuntimeBytes is the limit for Go's garbage collector, in a process that is Weir's alone.
	RuntimeBytes int
}

// Shares takes options with their defaults.
func Shares(o Options) Memory {
	// Below twice the base the bound is out of reach, and the shares only keep shrinking.
	free := max(o.MemoryBytes-baseBytes, o.MemoryBytes/2)
	m := Memory{PartitionBytes: free / 2, CollectorCommitBytes: min(free/64, 16<<20), StoreBytes: free / 8}
	m.IndexBytes = free / 16 * 7
	if !IsShared(o) { // where a commit costs next to nothing, and small ones stay in the processor's cache
		m.CollectorCommitBytes, m.DeferredBytes = min(m.CollectorCommitBytes, 1<<20), free/6
		m.IndexBytes = free / 8 * 3
	}
	if pebbledb.OffHeap {
		free -= m.StoreBytes
		// A busy Pebble then takes 1.8 times its size, as malloc keeps what the cache gives up to memtables.
		m.StoreBytes = m.StoreBytes / 9 * 5
	}
	m.RuntimeBytes = max(free, baseBytes)
	return m
}

// Ballast returns a block to hold and never touch. Go collects garbage whenever the heap has doubled, and with
// Pebble's memory outside it, that is so often that a queue's worker would lose a quarter of its speed.
func Ballast(o Options) []byte {
	if !pebbledb.OffHeap {
		return nil
	}
	limit := min(int64(WithDefaults(o, "").MemoryBytes), debug.SetMemoryLimit(-1)) // GOMEMLIMIT counts it
	return make([]byte, min(limit/32, 64<<20))
}
