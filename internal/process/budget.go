package process

import (
	"sync/atomic"

	"example.com/weir/internal/cores"
)

// Larger commits are no faster, and hold more memory.
const maxCommitBytes = 4 << 20

// Budget shares memory and cores among the partitions that a process owns.
type Budget struct {
	bytes  int
	owners atomic.Int64
	cores  chan struct{}
}

// NewBudget takes the memory for dedup's tag tables, open groups and uncommitted changes.
func NewBudget(bytes int) *Budget {
	return &Budget{bytes: bytes, cores: make(chan struct{}, cores.Count)}
}

func (b *Budget) join() (leave func()) {
	b.owners.Add(1)
	return func() { b.owners.Add(-1) }
}

func (b *Budget) share() int { return b.bytes / int(max(1, b.owners.Load())) }

func (b *Budget) keyBytes() int { return b.share() / 8 * 5 }

// tableBytes is for open groups, which also get the share of the keys if there are none.
func (t *task) tableBytes() int {
	if t.dedup == nil {
		return t.Budget.share()/4 + t.Budget.keyBytes()
	}
	return t.Budget.share() / 4
}

// A commit's bytes are copied on their way to the log, so they count double.
func (b *Budget) commitBytes() int { return min(b.share()/16, maxCommitBytes) }
