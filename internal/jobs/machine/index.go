package machine

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"example.com/weir/internal/storage/table"
)

// Each job has an entry in one index. Listings go through them in this order.
type index byte

const (
	nowhere  index = iota
	running        // by serial, and only in memory
	retrying       // by when it is due
	ready          // by priority, and then by when it became due
	delayed        // by when it is due
	blocked        // by serial
	broken         // the first to break first, so that a retry keeps each key's order
	done           // as is cancelled: the latest to finish first
	cancelled
	indexes
)

var stateOf = [indexes]State{
	running:   Running,
	retrying:  Retrying,
	ready:     Ready,
	delayed:   Delayed,
	blocked:   Ready,
	broken:    Broken,
	done:      Done,
	cancelled: Cancelled,
}

// What a partition stores, by the first byte of the key.
const (
	jobPrefix   = table.QueueJob     // and a job's ref: the job
	indexPrefix = table.QueueIndex   // and a Position: a job's ref
	lockPrefix  = table.QueueLock    // and a key: the ends of its line
	linePrefix  = table.QueueLine    // a turn and a key: a blocked job's ref
	leasePrefix = table.QueueLeases  // and a number: a page of leases
	largePrefix = table.QueuePayload // and a name in the repository: nothing
)

// Position is a job's place in the indexes. Serials follow the clock and differ
// between partitions, so positions order the jobs of a whole queue.
type Position struct {
	generation uint64 // of the index; see purge.go
	index      index
	order      int64
	due        uint64 // of a ready job: its Due, scaled as a serial is, which this then goes before
	serial     uint64
}

const (
	positionBytes     = 1 + 1 + 8 + 8
	mostPositionBytes = 1 + 8 + positionBytes + 8 // with a generation and a due
	urgentOrder       = math.MinInt64
	signBit           = 1 << 63 // flipped in a key, so that negative orders sort first
)

// startOf is before every position in an index, and after all in earlier ones.
func startOf(i index) Position { return Position{index: i, order: math.MinInt64} }

// finishOrder is the order of a job that finished at that time.
func finishOrder(i index, at time.Time) int64 {
	if i == broken {
		return at.UnixMicro()
	}
	return -at.UnixMicro()
}

// oldestEnd is the end of an index of finished jobs at which the oldest are.
func oldestEnd(i index) Position {
	if i == broken {
		return startOf(i)
	}
	return startOf(i + 1)
}

// Compare orders positions as their keys are ordered within a generation.
func (p Position) Compare(other Position) int {
	return cmp.Or(
		cmp.Compare(p.index, other.index),
		cmp.Compare(p.order, other.order),
		cmp.Compare(cmp.Or(p.due, p.serial), cmp.Or(other.due, other.serial)),
		cmp.Compare(p.due, other.due),
		cmp.Compare(p.serial, other.serial))
}

// Rank is the same for ready jobs of one priority, and lower for those that go first.
func (p Position) Rank() int64 { return p.order }

// Urgent reports whether a ready job here starts whatever holds its queue back.
func (p Position) Urgent() bool { return p.index == ready && p.order == urgentOrder }

// key returns the key of an index entry:
//
//	indexPrefix | index | order (8 bytes) | due (8 bytes), unless that is 0 | serial (8 bytes)
func (p Position) key() []byte { return p.appendKey(make([]byte, 0, mostPositionBytes)) }

func (p Position) appendKey(key []byte) []byte {
	key = appendGeneration(key, p.generation)
	key = append(key, indexPrefix, byte(p.index))
	key = binary.BigEndian.AppendUint64(key, uint64(p.order)^signBit)
	if p.due != 0 {
		key = binary.BigEndian.AppendUint64(key, p.due)
	}
	return binary.BigEndian.AppendUint64(key, p.serial)
}

// parsePosition takes a key with no generation.
func parsePosition(key []byte) (Position, error) {
	if len(key) != positionBytes && len(key) != positionBytes+8 {
		return Position{}, jobFormat.Damaged()
	}
	p := Position{index: index(key[1]), serial: binary.BigEndian.Uint64(key[len(key)-8:])}
	p.order = int64(binary.BigEndian.Uint64(key[2:]) ^ signBit)
	if len(key) > positionBytes {
		p.due = binary.BigEndian.Uint64(key[10:])
	}
	return p, nil
}

// entry is one job's place in an index.
type entry struct {
	at  Position
	ref string
}

// scan visits a generation's committed entries from one position up to another.
func scan(store table.Ranger, generation uint64, from, to Position, backwards bool, visit func(entry) error) error {
	from.generation, to.generation = generation, generation
	skipped := len(appendGeneration(nil, generation))
	return store.Range(from.key(), to.key(), backwards, func(key, ref []byte) error {
		at, err := parsePosition(key[skipped:])
		if err != nil {
			return err
		}
		at.generation = generation
		return visit(entry{at, string(ref)})
	})
}

// headEntries is how many entries an indexHead is filled to, and so about the most that one round can take.
const headEntries = 2048

// indexHead caches the first entries of an index. It shows uncommitted entries too, and spares the
// store from scanning past all that has been deleted.
type indexHead struct {
	entries []entry  // all that are before limit
	limit   Position // from which entries are only in the store
	end     Position
}

func newIndexHead(i index) *indexHead { return &indexHead{limit: startOf(i), end: startOf(i + 1)} }

// whole reports whether the head holds all of its index.
func (h *indexHead) whole() bool { return h.limit == h.end }

func (h *indexHead) find(at Position) (int, bool) {
	return slices.BinarySearchFunc(h.entries, at, func(e entry, at Position) int { return e.at.Compare(at) })
}

// add enters a job, unless that comes after what the head holds. A head that has grown too long drops its end.
func (h *indexHead) add(e entry) {
	if e.at.Compare(h.limit) >= 0 {
		return
	}
	i := len(h.entries)
	if i > 0 && e.at.Compare(h.entries[i-1].at) < 0 {
		i, _ = h.find(e.at)
	}
	h.entries = slices.Insert(h.entries, i, e)
	if len(h.entries) > 2*headEntries {
		h.limit = h.entries[headEntries].at
		h.entries = slices.Delete(h.entries, headEntries, len(h.entries))
	}
}

// remove takes out an entry and returns its ref, if the head holds it.
func (h *indexHead) remove(at Position) (ref string) {
	if len(h.entries) == 0 || at.Compare(h.entries[0].at) < 0 { // as most are that were leased
		return ""
	}
	if h.entries[0].at == at {
		ref = h.entries[0].ref
		h.entries = h.entries[1:]
	} else if i, found := h.find(at); found {
		ref = h.entries[i].ref
		h.entries = slices.Delete(h.entries, i, i+1)
	}
	return ref
}

// fill reads more entries if the head is running low. Every change so far must have been committed.
func (h *indexHead) fill(store table.Ranger, generation uint64, leased map[string]*lease) error {
	if h.whole() || len(h.entries) > headEntries/2 {
		return nil
	}
	from := h.limit
	h.limit = h.end
	return scan(store, generation, from, h.end, false, func(e entry) error {
		if len(h.entries) == headEntries {
			h.limit = e.at
			return table.ErrStop
		}
		if leased[e.ref] == nil {
			h.entries = append(h.entries, e)
		}
		return nil
	})
}
