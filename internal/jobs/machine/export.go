package machine

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Export deals all that a queue's partitions store out to other partitions, which must be empty. Jobs keep their
// positions, turns and leases. What was purged is left out, so every index starts again at generation 0.
//
// The same tables always give the same writes, so an Export that was cut short can be run over its own remains.
type Export struct {
	From []table.Ranger
	To   Address
	// Schedules are those that are known. Every partition gets the progress of any other.
	Schedules []Schedule
	// LogHome returns the partition, of some count, for a key under table.QueueLogs.
	LogHome func(key []byte, partitions int) int
	// CarryLarge returns what stands for a large message at the destination.
	CarryLarge func(Large) (Large, error)
	// Group is the name of a lock group that is exported, and Stays reports whether a queue does not go with it.
	Group string
	Stays func(queue string) bool
	// Put writes to a partition. It may keep the slices.
	Put func(partition int, key, value []byte) error

	parts  []exportedPart
	writes writeSet
}

// exportedPart is what a new partition gets last.
type exportedPart struct {
	counts       [indexes]int64
	delayedTurns int64
	leases       leases
}

// Run returns how many jobs each new partition has. It fails unless it has found all that the old ones count.
func (e *Export) Run() (jobs []int64, _ error) {
	e.parts = make([]exportedPart, e.To.Partitions)
	for i := range e.parts {
		e.parts[i].leases = newLeases()
	}
	var whole checkpoint
	for partition, store := range e.From {
		t, err := Open(store, partition, Rules{}, nil)
		if err == nil {
			err = e.exportTable(t)
		}
		if err != nil {
			return nil, fmt.Errorf("partition %d: %w", partition, err)
		}
		whole.absorb(&t.checkpoint)
	}
	jobs = make([]int64, len(e.parts))
	for partition := range e.parts {
		for _, n := range e.parts[partition].counts {
			jobs[partition] += n
		}
		if err := e.finish(partition, whole); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

func (e *Export) exportTable(t *Table) error {
	var found [indexes]int64
	err := t.store.Scan(nil, func(key, value []byte) error {
		if key[0] != jobPrefix {
			return e.exportOther(t, key, value)
		}
		var j Job
		if err := j.unmarshal(value); err != nil || j.at.generation != t.Generations[j.at.index] {
			return err
		}
		i, err := e.exportJob(t, &j)
		found[i]++
		return err
	})
	if err == nil && !slices.Equal(found[running:], t.Counts[running:]) {
		return fmt.Errorf("it counts %v jobs in its indexes, and has %v", t.Counts[running:], found[running:])
	}
	return err
}

// exportJob returns the index that the job counts in.
func (e *Export) exportJob(t *Table, j *Job) (_ index, err error) {
	held := t.leases.byRef[j.ref()]
	if err := e.keepApart(t.partition, j); err != nil {
		return nowhere, err
	}
	partition := e.To.Of(j)
	if j.Large.Name != "" {
		if j.Large, err = e.CarryLarge(j.Large); err != nil {
			return nowhere, fmt.Errorf("job %s: %w", j.ID, err)
		}
	}
	j.at.generation = 0
	i := j.at.index
	if held != nil {
		i = running
		e.parts[partition].leases.add(new(*held), j.ref(), new(*j))
	}
	e.parts[partition].counts[i]++
	if j.hasDelayedTurn() {
		e.parts[partition].delayedTurns++
	}
	var txn txlog.Txn
	e.writes.addJob(&change{ref: j.ref(), job: j})
	e.writes.moveTo(&txn)
	return i, e.putAll(partition, txn.Writes)
}

// keepApart renames a job that would take the place of another. That can only be one with no key which got a
// suffix to its id, and so is not in the partition where the queue looks for that id.
func (e *Export) keepApart(partition int, j *Job) error {
	if (Address{Partitions: len(e.From)}).Of(j) == partition {
		return nil
	}
	for other, store := range e.From {
		if other == partition {
			continue
		}
		stored, err := store.Get(nil, prefixed(jobPrefix, j.ref()))
		if err != nil {
			return err
		}
		if len(stored) > 0 {
			j.ID += "~" + strconv.FormatUint(j.at.serial, 36)
			return nil
		}
	}
	return nil
}

// exportOther exports a key that is no job's, unless it follows from the jobs.
func (e *Export) exportOther(t *Table, key, value []byte) error {
	var generation uint64
	if key[0] == table.QueueGeneration {
		generation, key = binary.BigEndian.Uint64(key[1:]), key[9:]
	}
	var jobKey string
	switch key[0] {
	case indexPrefix, leasePrefix, largePrefix, checkpointKey[0]:
		return nil
	case table.QueueLogs:
		return e.Put(e.LogHome(key, e.To.Partitions), slices.Clone(key), slices.Clone(value))
	case lockPrefix, linePrefix:
		if generation != t.Generations[ready] {
			return nil
		}
		jobKey = string(key[1:])
		if key[0] == linePrefix {
			jobKey = jobKey[8:]
		}
	case table.QueueStarted, table.QueueGranted, table.QueueClaimed:
		jobKey = string(key[1:])
	case table.QueueGroupLock:
		return e.exportLock(t, string(key[1:]))
	case table.QueueUpcoming:
		jobKey, _ = parseUpcoming(string(key))
	case table.QueueUnsent:
		var turn Turn
		if err := unsentFormat.Unmarshal(value, &turn); err != nil {
			return err
		}
		jobKey = turn.Key
	default:
		return fmt.Errorf("it has a key that starts with %q, which this release does not know; use the latest", key[0])
	}
	return e.Put(e.To.Of(&Job{Key: jobKey}), slices.Clone(key), slices.Clone(value))
}

// exportLock exports a group's lock, less all that the queues that stay hold, want and claim.
func (e *Export) exportLock(t *Table, key string) error {
	l := t.groupLock(key)
	queues := append(slices.Collect(maps.Keys(l.Coming)), l.Holder)
	for _, w := range l.Waiting {
		queues = append(queues, w.Queue)
	}
	for _, queue := range queues {
		if e.Stays != nil && e.Stays(queue) {
			l.note(Turn{Kind: Forget, Queue: queue})
		}
	}
	t.arbitrate(e.Group, key, l)
	t.KeepTurns()
	defer clear(t.writes)
	for _, stored := range slices.Sorted(maps.Keys(t.writes)) {
		if value := t.writes[stored]; value != nil && t.err == nil {
			t.fail(e.Put(e.To.Of(&Job{Key: key}), []byte(stored), value))
		}
	}
	return t.err
}

// absorb adds another partition's checkpoint, but for what describes its jobs.
func (c *checkpoint) absorb(other *checkpoint) {
	c.Now = later(c.Now, other.Now)
	c.LastStart = later(c.LastStart, other.LastStart)
	c.Serial = max(c.Serial, other.Serial)
	c.Succeeded += other.Succeeded
	c.Failed += other.Failed
	c.Rechecking = c.Rechecking || other.Rechecking || (c.Grouped && other.Grouped && c.LockGroup != other.LockGroup)
	c.KeySpacing = max(c.KeySpacing, other.KeySpacing)
	c.LockGroup = cmp.Or(c.LockGroup, other.LockGroup)
	c.Grouped = c.Grouped || other.Grouped
	for name, p := range other.Ticks {
		if c.Ticks == nil {
			c.Ticks = map[string]*progress{}
		}
		// One that has changed its key has left its old progress in another partition.
		if known := c.Ticks[name]; known == nil || known.Absent || (!p.Absent && p.Through.After(known.Through)) {
			c.Ticks[name] = p
		}
	}
}

// finish writes a new partition's leases and its checkpoint.
func (e *Export) finish(partition int, c checkpoint) error {
	part := &e.parts[partition]
	c.Counts, c.DelayedTurns, c.TurnsCounted = part.counts, part.delayedTurns, true
	if partition > 0 {
		c.Succeeded, c.Failed, c.LastStart = 0, 0, time.Time{}
	}
	c.Ticks = maps.Clone(c.Ticks)
	for i := range e.Schedules {
		if s := &e.Schedules[i]; e.To.Of(&s.Job) != partition {
			delete(c.Ticks, s.Name)
		}
	}
	var txn txlog.Txn
	part.leases.flush(&txn)
	txn.Put(checkpointKey, checkpointFormat.Marshal(c))
	return e.putAll(partition, txn.Writes)
}

func (e *Export) putAll(partition int, writes []txlog.Write) error {
	for _, w := range writes {
		if err := e.Put(partition, w.Key, w.Value); err != nil {
			return err
		}
	}
	return nil
}

// CheckExported fails unless a partition that an Export has written has that many jobs, each in an index.
func CheckExported(store table.Reader, jobs int64) error {
	for _, prefix := range []byte{jobPrefix, indexPrefix} {
		var found int64
		err := store.Scan([]byte{prefix}, func(_, _ []byte) error {
			found++
			return nil
		})
		if err != nil {
			return err
		}
		if found != jobs {
			return fmt.Errorf("%d jobs were copied to it, and it has %d", jobs, found)
		}
	}
	return nil
}

// IsEmpty reports whether a partition has no job, and nothing of a lock group's.
func IsEmpty(store table.Reader) (empty bool, err error) {
	empty = true
	for _, prefix := range []byte{jobPrefix, table.QueueGroupLock, table.QueueUnsent} {
		err = cmp.Or(err, store.Scan([]byte{prefix}, func(_, _ []byte) error {
			empty = false
			return table.ErrStop
		}))
	}
	return empty, err
}

// EachLargeName visits the names in the repository that a partition's jobs refer to.
func EachLargeName(store table.Reader, visit func(name string) error) error {
	return store.Scan([]byte{largePrefix}, func(key, _ []byte) error { return visit(string(key[1:])) })
}
