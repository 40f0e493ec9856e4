package worker

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/cpu"
)

// Larger commits are no faster, and hold more memory.
const maxCommitBytes = 4 << 20

// Budget shares memory and cores among the partitions that a process owns.
type Budget struct {
	// IndexBytes, if it is more than the tag tables' part, takes the place of that for keys that are indexed on disk.
	IndexBytes int

	bytes  int
	owners atomic.Int64
	held   atomic.Int64 // partitions that are owned or kept warm
	cores  chan struct{}
	files  *semaphore.Weighted // memory for making files
}

// NewBudget takes the memory for dedup's tag tables, open groups and uncommitted changes.
func NewBudget(bytes int) *Budget {
	return &Budget{bytes: bytes, cores: make(chan struct{}, cpu.Count), files: semaphore.NewWeighted(int64(bytes / 2))}
}

// holdsFile reports whether a file that takes that much to make, even with no rows, can be made.
func (b *Budget) holdsFile(bytes int64) bool {
	const always = 16 << 20 // however small the budget, as the program itself takes more
	return bytes <= int64(max(b.bytes, always))
}

// reserve keeps partitions from making large files all at once. One that needs more than there is goes alone.
func (b *Budget) reserve(ctx context.Context, bytes int64) (release func(), _ error) {
	bytes = min(bytes, int64(b.bytes/2))
	return func() { b.files.Release(bytes) }, b.files.Acquire(ctx, bytes)
}

func (b *Budget) join() (leave func()) {
	b.owners.Add(1)
	return func() { b.owners.Add(-1) }
}

func (b *Budget) share() int { return b.bytes / int(max(1, b.owners.Load())) }

// keyLimits is for each of a partition's dedups.
func (b *Budget) keyLimits(dedups int) dedup.Limits {
	sets := int(max(1, b.held.Load())) * dedups
	tableBytes := b.bytes / 8 * 5
	return dedup.Limits{TableBytes: tableBytes / sets, IndexBytes: max(tableBytes, b.IndexBytes) / sets}
}

// tableBytes is for open groups, which also get what the keys leave of their share.
func (t *task) tableBytes() int {
	spare := t.Budget.keyLimits(1).TableBytes
	if t.dedup != nil {
		spare -= t.dedup.SizeBytes()
	}
	if len(t.laterKeys) > 0 { // which grow as rows are drained
		spare = 0
	}
	return t.Budget.share()/4 + max(0, spare)
}

// A commit's bytes are copied on their way to the log, so they count double. Among many
// partitions each has a frame for every other, so a small share gives more of itself.
func (b *Budget) commitBytes() int {
	const smallBytes = 256 << 10
	return min(max(b.share()/16, min(b.share()/8, smallBytes)), maxCommitBytes)
}
