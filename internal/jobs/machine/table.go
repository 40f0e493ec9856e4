package machine

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Rules are a queue's settings, as far as a Table needs them.
type Rules struct {
	Queue, Stream       string
	MaxAttempts         int
	Backoff, MaxBackoff time.Duration
	KeepHistory         time.Duration
	KeepBroken          time.Duration // 0 is for good
	Schedules           []Schedule    // this partition's
}

// Round is what holds from one commit to the next.
type Round struct {
	Now      time.Time
	Held     bool // no job becomes due
	Disabled bool // schedules let their ticks pass
	Idle     bool // nobody works, so schedules keep their ticks for later
	Observed bool // events are wanted
}

// Effects are what to do once a round is committed.
type Effects struct {
	Events   []Event
	Unneeded []string // names in the repository
}

var (
	checkpointKey    = []byte(table.QueueCheckpoint)
	checkpointFormat = codec.Format{Name: "a queue's checkpoint", Version: 1}
)

type checkpoint struct {
	Now       time.Time            `json:"now"` // never goes back
	Serial    uint64               `json:"serial"`
	Counts    [indexes]int64       `json:"counts"`
	Succeeded int64                `json:"succeeded"`
	Failed    int64                `json:"failed"`
	LastStart time.Time            `json:"last_start,omitzero"` // that the rate limit has granted
	Ticks     map[string]*progress `json:"ticks,omitempty"`
}

// change is a job that the round has touched, and what the store has of it.
type change struct {
	job      *Job // deleted if it is nowhere
	wasAt    Position
	wasLarge string
}

// Table is one partition's jobs. After an error it does nothing, and Flush reports that.
type Table struct {
	rules     Rules
	store     table.Ranger
	partition int
	random    *rand.Rand

	checkpoint
	heads  [indexes]*indexHead
	leases leases
	// No lease ends, and nothing is old enough to purge, before these.
	reclaimAt, purgeAt time.Time
	markerSentAt       time.Time         // when the marker that is on its way was sent
	purged             [indexes]Position // up to here, from the oldest

	round      Round
	changes    map[string]*change // by ref
	prefetched map[string]*Job    // likewise, as stored; nil if known not to be
	writes     map[string][]byte  // of locks and lines; nil deletes
	sent       []txlog.Message
	dirty      bool
	effects    Effects
	buffer     []byte
	err        error
}

// Open goes on from what a partition has committed.
func Open(store table.Ranger, partition int, rules Rules, random *rand.Rand) (*Table, error) {
	t := &Table{
		rules: rules, store: store, partition: partition, random: random,
		leases: newLeases(), changes: map[string]*change{}, prefetched: map[string]*Job{}, writes: map[string][]byte{},
	}
	for _, i := range []index{ready, delayed, retrying} {
		t.heads[i] = newIndexHead(i)
	}
	t.purged[broken], t.purged[done], t.purged[cancelled] = startOf(broken), startOf(done+1), startOf(cancelled+1)
	if _, err := table.Load(store, checkpointKey, checkpointFormat, &t.checkpoint); err != nil {
		return nil, err
	}
	t.fail(store.Scan([]byte{leasePrefix}, t.loadLeases))
	return t, t.err
}

func (t *Table) fail(err error) { t.err = cmp.Or(t.err, err) }

// Begin starts a round. The last one must have been committed.
func (t *Table) Begin(round Round) {
	if now := round.Now.UTC().Truncate(time.Microsecond); now.After(t.Now) {
		t.Now = now
	}
	t.round = round
	for _, f := range t.heads {
		if f != nil {
			t.fail(f.fill(t.store, t.leases.byRef))
		}
	}
}

// Dirty reports whether the round has anything to commit.
func (t *Table) Dirty() bool { return t.dirty || t.err != nil }

// Flush ends the round.
func (t *Table) Flush(txn *txlog.Txn) (Effects, error) {
	txn.Writes = slices.Grow(txn.Writes, 3*len(t.changes)+len(t.writes)+len(t.leases.changed)+1)
	for ref, c := range t.changes {
		var at Position
		var large string
		if key := prefixed(jobPrefix, ref); c.job.at.index == nowhere {
			txn.Delete(key)
		} else {
			txn.Put(key, c.job.marshal())
			at, large = c.job.at, c.job.Large.Name
		}
		if at != c.wasAt && c.wasAt.index != nowhere {
			txn.Delete(c.wasAt.key())
		}
		if at != c.wasAt && at.index != nowhere {
			txn.Put(at.key(), []byte(ref))
		}
		if large != c.wasLarge && c.wasLarge != "" {
			txn.Delete(prefixed(largePrefix, c.wasLarge))
		}
		if large != c.wasLarge && large != "" {
			txn.Put(prefixed(largePrefix, large), []byte{jobFormat.Version})
		}
	}
	for key, value := range t.writes {
		txn.Writes = append(txn.Writes, txlog.Write{Key: []byte(key), Value: value})
	}
	txn.Messages = append(txn.Messages, t.sent...)
	txn.Put(checkpointKey, checkpointFormat.Marshal(t.checkpoint))
	t.leases.flush(txn)
	// Pebble takes keys in order several times as fast.
	slices.SortFunc(txn.Writes, func(a, b txlog.Write) int { return bytes.Compare(a.Key, b.Key) })
	effects := t.effects
	clear(t.prefetched)
	clear(t.changes)
	clear(t.writes)
	t.sent = nil
	t.effects = Effects{}
	t.dirty = false
	return effects, t.err
}

func prefixed(prefix byte, rest string) []byte {
	return append(append(make([]byte, 0, 1+len(rest)), prefix), rest...)
}

// find returns a job as the round has left it, or nil.
func (t *Table) find(ref string) *Job {
	if l := t.leases.byRef[ref]; l != nil {
		return l.job
	}
	if c := t.changes[ref]; c != nil && c.job.at.index == nowhere {
		return nil
	} else if c != nil {
		return c.job
	}
	if j, known := t.prefetched[ref]; known {
		return j
	}
	data, err := t.store.Get(t.buffer[:0], prefixed(jobPrefix, ref))
	t.fail(err)
	if len(data) == 0 {
		return nil
	}
	t.buffer = data
	return t.decode(data)
}

func (t *Table) decode(data []byte) *Job {
	j := &Job{Queue: t.rules.Queue}
	t.fail(j.unmarshal(data))
	return j
}

// mustFind returns a job that an index refers to.
func (t *Table) mustFind(ref string) *Job {
	j := t.find(ref)
	if j == nil {
		t.fail(jobFormat.Damaged())
		return &Job{}
	}
	return j
}

// jobAt returns an entry's job. An entry that its job has left would run it again and again.
func (t *Table) jobAt(e entry) *Job {
	j := t.mustFind(e.ref)
	if j.at != e.at {
		t.fail(jobFormat.Damaged())
	}
	return j
}

// willChange must come before any change to a job.
func (t *Table) willChange(j *Job) (ref string) {
	ref = j.ref()
	t.dirty = true
	if c := t.changes[ref]; c != nil {
		c.job = j
	} else {
		t.changes[ref] = &change{j, j.at, j.Large.Name}
	}
	return ref
}

// moveTo moves a job to an index, or to nowhere, which deletes it.
func (t *Table) moveTo(j *Job, i index) {
	ref := t.willChange(j)
	if f := t.heads[j.at.index]; f != nil {
		f.remove(j.at)
	}
	t.Counts[j.at.index]--
	t.Counts[i]++
	j.at.index, j.at.order = i, 0
	switch i {
	case ready:
		j.at.order = -int64(j.Priority)
		if j.Urgent {
			j.at.order = urgentOrder
		}
	case delayed, retrying:
		j.at.order = j.RunAt.UnixMicro()
	case broken, done, cancelled:
		j.at.order = finishOrder(i, j.FinishedAt)
	}
	j.derive()
	if t.heads[i] != nil {
		t.heads[i].add(entry{j.at, ref})
	}
}

// partitionBits is the end of a serial that tells partitions apart.
const partitionBits = 10

func (t *Table) nextSerial() uint64 {
	t.Serial = max(t.Serial+1, uint64(t.Now.UnixMicro()))
	return t.Serial<<partitionBits | uint64(t.partition)
}

// dropLarge gives up a job's arguments in the repository.
func (t *Table) dropLarge(j *Job) {
	if j.Large.Name != "" {
		t.willChange(j)
		t.effects.Unneeded = append(t.effects.Unneeded, j.Large.Name)
		j.Large = Large{}
	}
}

func (t *Table) emit(what string, j *Job) {
	if !t.round.Observed {
		return
	}
	e := Event{At: t.Now, Event: what, Queue: t.rules.Queue, ID: j.ID, Key: j.Key, Label: j.Label, Handler: j.Handler}
	if j.leased {
		e.Attempt, e.Worker, e.Seconds = j.Attempts, j.Worker, t.Now.Sub(j.StartedAt).Seconds()
	}
	if what == "failed" || what == "broken" {
		e.Error, e.SensitiveError = j.Error, j.Sensitive.Any()
	}
	e.SensitiveKey = j.Sensitive.Key
	t.effects.Events = append(t.effects.Events, e)
}
