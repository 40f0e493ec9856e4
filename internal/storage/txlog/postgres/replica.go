package postgres

import (
	"context"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

var markFormat = codec.Format{Name: "the cache of a table in PostgreSQL", Version: 1}

// mark says what a replica is a copy of. It commits with the data.
type mark struct {
	place            // of the latest entry that it has
	First      int64 `json:"first"`   // the position of the earliest
	Written    int64 `json:"written"` // the size of those since a compaction last ended
	Compaction compaction
}

// replica is the local copy of a table's partition.
type replica struct {
	pebbledb.Reader // of its values
	log             *Log
	slot            slot
	space           pebbledb.Space
	mark            mark
	id, token       int64 // of the partition, as it was last read
}

func valuesOf(space pebbledb.Space) pebbledb.Space { return space + pebbledb.Space(kindValue) }

// newReplica returns one that takes its space for empty, until load.
func (l *Log) newReplica(s slot, space pebbledb.Space) *replica {
	return &replica{Reader: l.cache.db.Reader(valuesOf(space)), log: l, slot: s, space: space}
}

func (r *replica) load() error {
	_, err := table.Load(r.log.cache.db.Reader(r.space), []byte{kindMark}, markFormat, &r.mark)
	return err
}

// restore is catchUp for a replica that may be far behind, and shows its progress.
func (r *replica) restore(ctx context.Context) error {
	c := &r.log.cache
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.restores, r.slot)
	}()
	began, logged, from := time.Now(), time.Now(), r.mark.Position
	return r.catchUp(ctx, func(end int64) {
		start := max(from, r.mark.First-1)
		if r.mark.Position <= start {
			return
		}
		done := float64(r.mark.Position-start) / float64(end-start)
		left := time.Since(began).Seconds() * (1 - done) / done
		progress := txlog.Restore{Percent: int(100 * done), SecondsLeft: int(left)}
		c.mu.Lock()
		c.restores[r.slot] = progress
		c.mu.Unlock()
		if time.Since(logged) >= 2*time.Second {
			logged = time.Now()
			r.log.config.Logger.Info("restoring", zap.Stringer("state", r.slot), zap.Int("percent", progress.Percent))
		}
	})
}

// catchUp reads at least all that was committed before the call. After an error the replica may have only
// part of the table, until a later call succeeds. progress may be nil.
func (r *replica) catchUp(ctx context.Context, progress func(end int64)) error {
	for end := int64(-1); r.mark.Position < end || end < 0; {
		if progress != nil && end > 0 {
			progress(end)
		}
		p, err := r.log.read(ctx, r.slot, r.mark.Position)
		if err != nil {
			return err
		}
		// The replica's last entry has been compacted away, or is from before a restore, or from a deleted topic.
		if p.anchor != r.mark.place {
			r.log.config.Logger.Debug("discarding cache", zap.Stringer("of", r.slot))
			r.mark, end = mark{}, -1
			if err := r.log.cache.db.Clear(r.space); err != nil {
				return err
			}
			continue
		}
		if end < 0 || p.head < end {
			end = p.head
		}
		r.id, r.token = p.id, p.token
		if err := r.applyPage(p); err != nil {
			return err
		}
	}
	if needed := max(r.mark.Compaction.Floor, 1); r.mark.First > needed {
		return gap(r.slot, needed)
	}
	return nil
}

func (r *replica) applyPage(p page) error {
	if len(p.entries) == 0 && p.head > r.mark.Position {
		return gap(r.slot, p.head)
	}
	for _, e := range p.entries {
		if r.mark.Position > 0 && e.Position != r.mark.Position+1 {
			return gap(r.slot, r.mark.Position+1)
		}
		data, err := e.unpack()
		if err == nil {
			err = r.apply(e.place, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// apply takes in an entry that is committed.
func (r *replica) apply(at place, entry changes) error {
	// A row costs the server about this much besides its data.
	const rowBytes = 200
	m := r.mark
	m.place = at
	m.Written += int64(len(entry)) + rowBytes
	if m.First == 0 {
		m.First = at.Position
	}
	batch := r.log.cache.db.NewBatch(2*len(entry) + 512)
	err := entry.each(func(key, value []byte) error {
		if key[0] != kindCompaction {
			batch.Set(r.space, key, value)
			return nil
		}
		m.Compaction = compaction{}
		return compactionFormat.Unmarshal(value, &m.Compaction)
	})
	if err != nil {
		return err
	}
	if m.Compaction.Floor != r.mark.Compaction.Floor {
		m.Written = 0
	}
	batch.Set(r.space, []byte{kindMark}, markFormat.Marshal(m))
	if err := batch.Commit(); err != nil {
		return err
	}
	r.mark = m
	return nil
}

// commit commits some changes to the table along with c, if the table is still as the replica has it and has
// that token. Only then does it take them in, so a crash leaves the cache behind the table, and never beside it.
func (r *replica) commit(ctx context.Context, token int64, own changes, c commit) error {
	copies, next, err := r.compact(len(own))
	if err != nil {
		return err
	}
	if next != nil {
		own = own.with(kindCompaction, nil, compactionFormat.Marshal(next))
		c.cuts = append(c.cuts, cut{r.id, r.mark.Compaction.Trimmed, place{Position: next.Trimmed}})
	}
	c.appends.add(r.slot, append(copies, own...))
	c.stamp, c.held, c.heldToken, c.heldStamp = newStamp(), r.slot, token, r.mark.Stamp
	if err := r.log.commit(ctx, c); err != nil {
		return err
	}
	return r.apply(place{r.mark.Position + 1, c.stamp}, own)
}
