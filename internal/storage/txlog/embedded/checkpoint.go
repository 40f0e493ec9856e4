package embedded

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	// Messages of this size are stored sooner than they could be waited for.
	fewBytes = 256 << 10
	// From this size on, changes go to Pebble as files.
	fileBytes = 1 << 20
)

// Sync implements txlog.Owner.
func (o *owner) Sync(ctx context.Context, deadline time.Time, streams ...string) error {
	l := o.log
	if err := o.Check(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for wroteAhead := false; ctx.Err() == nil; wroteAhead = true {
		consumption := o.awaits(streams)
		if consumption == nil {
			break
		}
		if !wroteAhead {
			l.writeAhead(o.slot)
		}
		select {
		case <-consumption:
		case <-ctx.Done():
		}
	}
	return l.checkpointFor(o.seat)
}

// awaits returns nil if Sync has no reason to wait, and otherwise a channel that closes when that may have changed.
func (o *owner) awaits(streams []string) <-chan struct{} {
	h := &o.log.held
	o.log.mu.Lock()
	defer o.log.mu.Unlock()
	bytes := 0
	for _, stream := range streams {
		bytes += h.streamBytes[stream]
	}
	if o.seat.latest <= h.durable {
		return nil
	}
	if bytes <= fewBytes {
		h.overflowed = false
		return nil
	}
	// What is held for this partition waits for the Sync to end, and its sender may wait for that in turn.
	if slices.ContainsFunc(streams, o.hasHeld) {
		return nil
	}
	return h.consumption
}

// hasHeld reports whether a message for the owner is only in memory. It needs l.mu.
func (o *owner) hasHeld(stream string) bool {
	q := o.log.queues[slot{stream, o.slot.partition}]
	return q != nil && o.seat.reads[stream] && o.log.held.streamBytes[stream] > 0 &&
		slices.ContainsFunc(q.entries, func(e *entry) bool { return e.deferredBy > 0 })
}

// writeAhead writes a table's changes while its owner waits, so that the checkpoint has only to ingest them.
func (l *Log) writeAhead(s slot) {
	l.mu.Lock()
	t := l.held.tables[s]
	needed := t != nil && t.bytes >= fileBytes && t.file == ""
	l.mu.Unlock()
	if !needed {
		return
	}
	// After a failure the checkpoint tries again, and has the error.
	file, _ := l.db.WriteFile(pebbledb.Changes{Space: s.in(tableSpace), List: t.changes})
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held.tables[s] == t && len(t.since) > 0 {
		t.file = file
	} else { // a checkpoint has begun meanwhile
		l.db.Discard(file)
	}
}

func (l *Log) checkpointAll() error {
	l.checkpointing.Lock()
	defer l.checkpointing.Unlock()
	return l.writeCheckpoint()
}

// checkpointFor makes durable all that a seat's owners have committed or read.
func (l *Log) checkpointFor(s *seat) error {
	l.mu.Lock()
	latest := s.latest
	l.mu.Unlock()
	return l.checkpoint(latest)
}

// checkpoint makes the deferred commits durable up to one, unless they are.
func (l *Log) checkpoint(commit uint64) error {
	isDurable := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return commit <= l.held.durable
	}
	if isDurable() { // and then it must not wait for a checkpoint of others
		return nil
	}
	l.checkpointing.Lock()
	defer l.checkpointing.Unlock()
	if isDurable() {
		return nil
	}
	return l.writeCheckpoint()
}

// checkpoint is all that was held at one moment.
type checkpoint struct {
	commit   uint64
	segment  uint64 // a name for one
	unread   []slotEntry
	copies   []*entry // of those, to be given their places
	consumed []slotEntry
	parts    []part
}

// part is the changes to one space.
type part struct {
	pebbledb.Changes
	bytes int
	file  pebbledb.File
}

// writeCheckpoint makes all deferred commits durable, while others go on. It needs l.checkpointing.
// After a failure they are all still held.
func (l *Log) writeCheckpoint() error {
	c := l.beginCheckpoint()
	if c == nil {
		return nil
	}
	err := l.db.Explain(l.segments.write(c.segment, c.copies))
	if err == nil {
		c.addIndex()
		err = l.store(c.parts)
	}
	if err != nil {
		for _, p := range c.parts {
			l.db.Discard(p.file)
		}
		return err // the next Open sweeps its segment
	}
	l.segments.release(l.endCheckpoint(c))
	return nil
}

// beginCheckpoint returns nil if all is durable.
func (l *Log) beginCheckpoint() *checkpoint {
	h := &l.held
	l.mu.Lock()
	defer l.mu.Unlock()
	if h.durable == h.commits {
		return nil
	}
	c := &checkpoint{commit: h.commits, segment: l.sequence, consumed: slices.Clip(h.consumed)}
	l.sequence++
	for s, q := range l.queues {
		for _, e := range q.entries {
			if e.deferredBy > 0 {
				e.readers++
				c.unread = append(c.unread, slotEntry{s, e})
			}
		}
	}
	slices.SortFunc(c.unread, func(a, b slotEntry) int { return cmp.Compare(a.sequence, b.sequence) })
	for _, e := range c.unread {
		c.copies = append(c.copies, &entry{sequence: e.sequence, inline: e.inline})
	}
	for s, t := range h.tables {
		c.parts = append(c.parts, part{pebbledb.Changes{Space: s.in(tableSpace), List: t.changes}, t.bytes, t.file})
		t.since, t.file = nil, ""
	}
	return c
}

// addIndex adds the changes to the index of messages.
func (c *checkpoint) addIndex() {
	bySlot := map[slot][]table.Change{}
	for _, e := range c.consumed {
		bySlot[e.slot] = append(bySlot[e.slot], table.Change{Key: e.key()})
	}
	for i, e := range c.copies {
		s := c.unread[i].slot
		bySlot[s] = append(bySlot[s], table.Change{Key: e.key(), Value: e.value()})
	}
	for s, changes := range bySlot {
		sorted := pebbledb.Changes{Space: s.in(messageSpace), List: table.Sorted(changes)}
		c.parts = append(c.parts, part{Changes: sorted})
	}
}

// store commits the parts to Pebble as one.
func (l *Log) store(parts []part) error {
	size := 0
	for _, p := range parts {
		size += p.bytes
	}
	if size < fileBytes {
		batch := l.db.NewBatch(size)
		for _, p := range parts {
			for _, c := range p.List {
				batch.Set(p.Space, c.Key, c.Value)
			}
		}
		return batch.Commit()
	}
	files, err := l.writeFiles(parts)
	if err != nil {
		l.db.Discard(files...)
		return err
	}
	return l.db.Ingest(files...)
}

// writeFiles returns a file for each large part, and for each run of small ones between those.
func (l *Log) writeFiles(parts []part) ([]pebbledb.File, error) {
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.Space, b.Space) })
	parts = splitByKind(parts)
	files := make([]pebbledb.File, len(parts))
	var writers errgroup.Group
	writers.SetLimit(2 * cpu.Count) // each also waits for the disk
	for start, end := 0, 0; start < len(parts); start = end {
		var changes []pebbledb.Changes
		for end = start; end < len(parts); end++ {
			if end > start && max(parts[end].bytes, parts[start].bytes) >= fileBytes {
				break
			}
			changes = append(changes, parts[end].Changes)
		}
		files[start] = parts[start].file
		if files[start] == "" {
			writers.Go(func() (err error) {
				files[start], err = l.db.WriteFile(changes...)
				return err
			})
		}
	}
	err := writers.Wait()
	return slices.DeleteFunc(files, func(f pebbledb.File) bool { return f == "" }), err
}

// splitByKind cuts large parts where the first byte of the keys changes. Dedup's keys only ever come after
// those before them, so a file of just those overlaps no earlier one, and Pebble need not write it again.
func splitByKind(parts []part) (split []part) {
	for _, p := range parts {
		if p.bytes < fileBytes || p.file != "" {
			split = append(split, p)
			continue
		}
		for rest := p.List; len(rest) > 0; {
			kind := rest[0].Key[:min(1, len(rest[0].Key))]
			end := 1 + sort.Search(len(rest)-1, func(i int) bool { return !bytes.HasPrefix(rest[1+i].Key, kind) })
			ofKind := pebbledb.Changes{Space: p.Space, List: rest[:end]}
			split = append(split, part{Changes: ofKind, bytes: sizeOf(ofKind.List)})
			rest = rest[end:]
		}
	}
	return split
}

// endCheckpoint frees what a checkpoint has stored, and returns the entries that it took out of the index.
func (l *Log) endCheckpoint(c *checkpoint) (consumed []*entry) {
	h := &l.held
	l.mu.Lock()
	defer l.mu.Unlock()
	h.durable = c.commit
	for i, e := range c.unread {
		if e.deferredBy > 0 { // or else it was consumed meanwhile
			h.release(e.slot.topic, e.entry)
		}
		if e.readers == 1 {
			txlog.FreeBuffer(e.inline)
		}
		e.place, e.inline, e.deferredBy = c.copies[i].place, c.copies[i].inline, 0
	}
	for _, e := range c.consumed {
		consumed = append(consumed, e.entry)
	}
	h.consumed = slices.Clone(h.consumed[len(c.consumed):])
	tables := h.tables
	h.tables = map[slot]*heldTable{}
	for s, t := range tables {
		h.bytes -= t.bytes
		l.db.Discard(t.file)
		if len(t.since) > 0 {
			h.change(s, table.Sorted(slices.Concat(t.since...)))
		}
	}
	h.notifyConsumption()
	return consumed
}
