package postgres

import (
	"bytes"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// A changelog is compacted by writing the whole table into it again, in the order of its keys, a part with
// each commit. Once the last key is copied, the entries from before the first are needless, and are deleted.

const (
	// A compaction starts when the changelog has grown by the table's size and this.
	slackBytes = 1 << 20
	// Or after this long, so that what was deleted from a quiet table goes from the database too.
	compactionInterval = 24 * time.Hour
	// A commit copies this much and twice its own size, so that the copying outruns new keys.
	leastCopyBytes = 256 << 10
	// It deletes at most this many entries.
	mostTrimmed = 256
)

var compactionFormat = codec.Format{Name: "a table's compaction", Version: 1}

// compaction is how far that has come. It is in the changelog, so a new owner goes on with it.
type compaction struct {
	// Of the one under way:
	From   int64  `json:"from,omitempty"` // the position of the last entry before it, or 0 if there is none
	Next   []byte `json:"next,omitempty"` // the key to go on from
	Copied int64  `json:"copied,omitempty"`

	// Of the last that ended:
	Floor   int64     `json:"floor"` // its From. That entry stays, for a replica that ends with it
	Size    int64     `json:"size"`  // its Copied
	EndedAt time.Time `json:"ended_at"`
	Trimmed int64     `json:"trimmed"` // the entries up to here are deleted
}

// hasUpkeep reports whether a commit would do some compacting.
func (m *mark) hasUpkeep() bool { return m.copies() || m.Compaction.Trimmed < m.Compaction.Floor-1 }

func (m *mark) copies() bool {
	c := &m.Compaction
	isOld := m.Written > 0 && time.Since(c.EndedAt) > compactionInterval
	return c.From > 0 || m.Written > c.Size+slackBytes || isOld
}

// compact returns the copies for a commit of some size to start with, and how far those bring the compaction.
// That is nil if there is nothing to do.
func (r *replica) compact(commitBytes int) (copies changes, _ *compaction, err error) {
	if !r.mark.hasUpkeep() {
		return nil, nil, nil
	}
	c := r.mark.Compaction
	if r.mark.copies() {
		if c.From == 0 {
			c.From = r.mark.Position
		}
		if copies, c.Next, err = r.copyFrom(c.Next, leastCopyBytes+2*commitBytes); err != nil {
			return nil, nil, err
		}
		c.Copied += int64(len(copies))
		if c.Next == nil {
			c = compaction{Floor: c.From, Size: c.Copied, EndedAt: time.Now().UTC(), Trimmed: c.Trimmed}
		}
	}
	c.Trimmed = max(c.Trimmed, min(c.Floor-1, c.Trimmed+mostTrimmed))
	return copies, &c, nil
}

// copyFrom returns about so many bytes of the table from a key on, and the key after those, or nil at the end.
func (r *replica) copyFrom(from []byte, size int) (copies changes, next []byte, _ error) {
	all := r.log.cache.db.Reader(r.space)
	err := all.Range(append([]byte{kindValue}, from...), []byte{kindValue + 1}, false, func(key, value []byte) error {
		if len(copies) >= size {
			next = bytes.Clone(key[1:])
			return table.ErrStop
		}
		copies = copies.with(kindValue, key[1:], value)
		return nil
	})
	return copies, next, err
}
