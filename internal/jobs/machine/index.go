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
	nowhere   index = iota
	running         // by serial, and only in memory
	retrying        // by when it is due
	ready           // by priority
	delayed         // by when it is due
	blocked         // by serial
	broken          // the first to break first, so that a retry keeps each key's order
	done            // this and the next: the latest to finish first
	cancelled       //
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
	index  index
	order  int64
	serial uint64
}

const (
	positionBytes = 1 + 1 + 8 + 8
	urgentOrder   = math.MinInt64
)

func startOf(i index) Position { return Position{index: i, order: math.MinInt64} }

// finishOrder is the order of a job that finished at that time.
func finishOrder(i index, at time.Time) int64 {
	if i == broken {
		return at.UnixMicro()
	}
	return -at.UnixMicro()
}

// Compare orders positions as their keys are ordered.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.index, other.index), cmp.Compare(p.order, other.order), cmp.Compare(p.serial, other.serial))
}

// Rank is the same for ready jobs of one priority, and lower for those that go first.
func (p Position) Rank() int64 { return p.order }

// Urgent reports whether a ready job here starts whatever holds its queue back.
func (p Position) Urgent() bool { return p.index == ready && p.order == urgentOrder }

func (p Position) key() []byte {
	key := append(make([]byte, 0, positionBytes), indexPrefix, byte(p.index))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, uint64(p.order)^1<<63), p.serial)
}

func parsePosition(key []byte) (Position, error) {
	if len(key) != positionBytes {
		return Position{}, jobFormat.Damaged()
	}
	return Position{index(key[1]), int64(binary.BigEndian.Uint64(key[2:]) ^ 1<<63), binary.BigEndian.Uint64(key[10:])}, nil
}

type entry struct {
	at  Position
	ref string
}

// scan visits the committed entries from one position up to another.
func scan(store table.Ranger, from, to Position, backwards bool, visit func(entry) error) error {
	return store.Range(from.key(), to.key(), backwards, func(key, ref []byte) error {
		at, err := parsePosition(key)
		if err != nil {
			return err
		}
		return visit(entry{at, string(ref)})
	})
}

// headEntries is how many entries a front is filled to, and so about the most that one round can take.
const headEntries = 2048

// indexHead is the start of an index, in memory. It shows uncommitted entries too, and
// spares the store from scanning past all that has been deleted.
type indexHead struct {
	entries []entry  // all that are before limit
	limit   Position // from which entries are only in the store
	end     Position
}

func newIndexHead(i index) *indexHead { return &indexHead{limit: startOf(i), end: startOf(i + 1)} }

// whole reports whether the index has no more than the front shows.
func (f *indexHead) whole() bool { return f.limit == f.end }

func (f *indexHead) find(at Position) (int, bool) {
	return slices.BinarySearchFunc(f.entries, at, func(e entry, at Position) int { return e.at.Compare(at) })
}

func (f *indexHead) add(e entry) {
	if e.at.Compare(f.limit) >= 0 {
		return
	}
	i, _ := f.find(e.at)
	f.entries = slices.Insert(f.entries, i, e)
	if len(f.entries) > 2*headEntries {
		f.limit = f.entries[headEntries].at
		f.entries = slices.Delete(f.entries, headEntries, len(f.entries))
	}
}

func (f *indexHead) remove(at Position) {
	if len(f.entries) > 0 && f.entries[0].at == at {
		f.entries = f.entries[1:]
	} else if i, found := f.find(at); found {
		f.entries = slices.Delete(f.entries, i, i+1)
	}
}

// fill needs a store that has all changes so far.
func (f *indexHead) fill(store table.Ranger, leased map[string]*lease) error {
	if f.whole() || len(f.entries) > headEntries/2 {
		return nil
	}
	from := f.limit
	f.limit = f.end
	return scan(store, from, f.end, false, func(e entry) error {
		if len(f.entries) == headEntries {
			f.limit = e.at
			return table.ErrStop
		}
		if leased[e.ref] == nil {
			f.entries = append(f.entries, e)
		}
		return nil
	})
}
