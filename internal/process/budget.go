package process

import "sync/atomic"

// Larger commits are no faster, and hold more memory.
const maxCommitBytes = 4 << 20

// Budget shares memory among the partitions that a process owns. It covers open
// groups and uncommitted changes, and not the dedup tag tables.
type Budget struct {
	Bytes  int
	owners atomic.Int64
}

func (b *Budget) join() (leave func()) {
	b.owners.Add(1)
	return func() { b.owners.Add(-1) }
}

func (b *Budget) share() int { return b.Bytes / int(max(1, b.owners.Load())) }

// A commit's bytes are copied on their way to the log, so they count double.
func (b *Budget) commitBytes() int { return min(b.share()/4, maxCommitBytes) }
func (b *Budget) tableBytes() int  { return b.share() / 2 }
