package embedded

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/weir/internal/base/cpu"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// sizeOf is about how much memory some changes take.
func sizeOf(changes []table.Change) (bytes int) {
	const overheadBytes = 160 // a change is listed twice, and once more during a merge
	for _, c := range changes {
		bytes += len(c.Key) + len(c.Value) + overheadBytes
	}
	return bytes
}

// held is what the deferred commits since the last checkpoint have left in memory. Their
// messages are in the queues. It needs the log's mu.
type held struct {
	commits, durable uint64 // how many there have been, and how many of those a checkpoint has covered

	tables   map[slot]*heldTable
	consumed []slotEntry // which the index may still have

	bytes, limitBytes int
	streamBytes       map[string]int
	waiting           map[string]int // by stream, the bytes that deferred commits have sent and nobody has read
	consumption       chan struct{}  // closed and replaced when those fall
	spilling          bool           // a checkpoint is under way in the background
	overflowed        bool           // one has been needed since memory was last free
}

func newHeld() held {
	return held{
		tables: map[slot]*heldTable{}, streamBytes: map[string]int{}, waiting: map[string]int{},
		consumption: make(chan struct{}),
	}
}

// heldTable is the changes to a table's partition. A commit replaces it, so that readers need no lock.
type heldTable struct {
	changes []table.Change
	bytes   int
	// since has the changes of each commit since a checkpoint last began.
	since [][]table.Change
	file  pebbledb.File // with the changes, if that has been written ahead
}

type slotEntry struct {
	slot slot
	*entry
}

func (h *held) full() bool { return h.bytes > h.limitBytes }

func (h *held) changesOf(s slot) []table.Change {
	if t := h.tables[s]; t != nil {
		return t.changes
	}
	return nil
}

// change adds sorted changes to a table's. It returns any file that this makes useless.
func (h *held) change(s slot, changes []table.Change) pebbledb.File {
	was := cmp.Or(h.tables[s], &heldTable{})
	t := &heldTable{changes: table.Merge(was.changes, changes), since: append(was.since, changes)}
	t.bytes = was.bytes + sizeOf(changes)
	h.tables[s] = t
	h.bytes += t.bytes - was.bytes
	return was.file
}

// release stops counting a message that was only in memory.
func (h *held) release(stream string, e *entry) {
	h.bytes -= cap(e.inline)
	h.streamBytes[stream] -= cap(e.inline)
}

func (h *held) notifyConsumption() {
	close(h.consumption)
	h.consumption = make(chan struct{})
}

// commitDeferred makes a commit in memory.
func (o *owner) commitDeferred(ctx context.Context, txn *txlog.Txn) error {
	l := o.log
	if err := l.db.Err(); err != nil {
		return err
	}
	sent := make([]*entry, len(txn.Messages))
	for i, m := range txn.Messages {
		sent[i] = &entry{inline: m.Data}
		if !m.Given || len(m.Data) < cap(m.Data)/4*3 { // which would hold too much memory
			sent[i].inline = append(txlog.NewBuffer(len(m.Data)), m.Data...)
			if m.Given {
				txlog.FreeBuffer(m.Data)
			}
		}
	}
	changes := map[slot][]table.Change{}
	own := make([]table.Change, 0, len(txn.Writes))
	for _, w := range txn.Writes {
		if c := (table.Change{Key: w.Key, Value: w.Value}); w.Table == "" {
			own = append(own, c)
		} else {
			changes[o.tableOf(w)] = append(changes[o.tableOf(w)], c)
		}
	}
	if len(own) > 0 {
		changes[o.slot] = own
	}
	for s := range changes {
		changes[s] = table.Sorted(changes[s])
	}
	if len(o.taken) == 0 && len(sent) > 0 {
		l.pace(ctx, txn.Messages[0].Stream)
	}
	useless, err := o.hold(txn, sent, changes)
	l.db.Discard(useless...)
	if err != nil {
		return err
	}
	return l.keepWithinLimit()
}

// pace holds back a sender who only sends, while a stream's readers are far behind. It would otherwise fill
// the memory, and have all its messages written. It does not wait long, as those may be stuck or held to a rate.
func (l *Log) pace(ctx context.Context, stream string) {
	const pause, mostPauses = time.Millisecond, 30
	leadBytes := min(max(l.held.limitBytes/4, 1<<20), cpu.Count*(4<<20))
	isAhead := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.held.waiting[stream] > leadBytes
	}
	for pauses := 0; pauses < mostPauses && isAhead() && ctx.Err() == nil; pauses++ {
		time.Sleep(pause)
	}
}

// hold is the moment at which a deferred commit takes effect.
func (o *owner) hold(txn *txlog.Txn, sent []*entry, changes map[slot][]table.Change) ([]pebbledb.File, error) {
	l, h := o.log, &o.log.held
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := o.checkTopics(txn); err != nil {
		return nil, err
	}
	h.commits++
	o.seat.latest = h.commits
	var useless []pebbledb.File
	for s, list := range changes {
		useless = append(useless, h.change(s, list))
	}
	for i, e := range sent {
		e.sequence, e.deferredBy = l.sequence, h.commits
		l.sequence++
		e.waitingBytes = len(e.inline)
		h.waiting[txn.Messages[i].Stream] += e.waitingBytes
		h.bytes += cap(e.inline)
		h.streamBytes[txn.Messages[i].Stream] += cap(e.inline)
	}
	for s, e := range o.consumed {
		onlyHere := e.deferredBy > 0 && e.readers == 1 // no checkpoint or earlier owner has seen it
		if e.deferredBy > 0 {
			h.release(s.topic, e)
			e.deferredBy = 0
		}
		if onlyHere {
			txlog.FreeBuffer(e.inline)
		} else {
			h.consumed = append(h.consumed, slotEntry{s, e})
		}
	}
	o.deliver(txn, sent)
	h.notifyConsumption()
	return useless, nil
}

// keepWithinLimit starts a checkpoint when memory is filling up, and waits for one when it is full.
func (l *Log) keepWithinLimit() error {
	h := &l.held
	l.mu.Lock()
	latest, full := h.commits, h.full()
	// A batch that fits is never written. One that does not is written early, so that nobody has to wait.
	nearlyFull := h.bytes > h.limitBytes/8*7 || (h.overflowed && h.bytes > h.limitBytes/4)
	spill := nearlyFull && !full && !h.spilling
	h.overflowed = h.overflowed || nearlyFull
	if spill {
		h.spilling = true
		l.background.Go(func() {
			_ = l.checkpoint(latest) // whoever needs it tries again, and has the error
			l.mu.Lock()
			defer l.mu.Unlock()
			h.spilling = false
		})
	}
	l.mu.Unlock()
	if !full {
		return nil
	}
	l.checkpointing.Lock()
	defer l.checkpointing.Unlock()
	l.mu.Lock()
	full = h.full() // unless a checkpoint was under way
	l.mu.Unlock()
	if !full {
		return nil
	}
	return l.writeCheckpoint()
}

// awaitRoom holds back a reader of deferred messages while a checkpoint empties a memory that is full.
// Otherwise every partition would add one more commit, however large, before it waits.
func (l *Log) awaitRoom(stream string) {
	l.mu.Lock()
	_, deferred := l.held.streamBytes[stream]
	full := l.held.full()
	l.mu.Unlock()
	if deferred && full {
		l.checkpointing.Lock()
		defer l.checkpointing.Unlock()
	}
}

// forget drops what is held for topics that have been deleted. It needs l.mu.
func (l *Log) forget(topics []string) {
	h := &l.held
	for s, t := range h.tables {
		if slices.Contains(topics, s.topic) {
			h.bytes -= t.bytes
			delete(h.tables, s)
		}
	}
	for _, name := range topics {
		h.bytes -= h.streamBytes[name]
		delete(h.streamBytes, name)
		delete(h.waiting, name)
	}
}
