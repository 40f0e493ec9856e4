package machine

import (
	"cmp"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// A lock group has partitions as a queue does, with no jobs. Each key's lock is granted to one queue at a
// time: the one whose job has been due the longest. Turns are sent in commits, so none is lost or repeated.

// TurnKind is what a Turn says.
type TurnKind string

// The kinds. A Grant goes to the queue, and the others to the group.
const (
	// Want asks for a lock, for a job that was due at Due. A spare one does no harm, as its Grant is given back.
	Want TurnKind = "want"
	// Grant gives a lock, for the jobs that were due by Due.
	Grant TurnKind = "grant"
	// Release gives a lock back. With a Due, it is also a Want.
	Release TurnKind = "release"
	// Forget ends all that a queue holds and wants. It has no key, and comes alone in its Command.
	Forget TurnKind = "forget"
)

// Turn is a message between a queue and its lock group, about one key.
type Turn struct {
	Kind  TurnKind `json:"kind"`
	Group string   `json:"group"`
	Queue string   `json:"queue"`
	Key   string   `json:"key,omitempty"`
	Due   int64    `json:"due,omitempty"`
}

var groupLockFormat = codec.Format{Name: "a lock of a lock group", Version: 1}

// groupLock is stored for as long as it has a holder.
type groupLock struct {
	Holder  string   `json:"holder"`
	Waiting []waiter `json:"waiting,omitempty"` // one for each queue, the earliest first
	// Latest is the highest Due that was asked with. A job that is due when it is added asks
	// then, so none such from before this is unheard of.
	Latest int64 `json:"latest"`
}

type waiter struct {
	Queue string `json:"queue"`
	Due   int64  `json:"due"`
}

func (t *Table) takeTurn(turn Turn) {
	switch turn.Kind {
	case Grant:
		t.takeGrant(turn)
	case Forget:
		t.fail(t.store.Scan([]byte{table.QueueGroupLock}, func(stored, _ []byte) error {
			turn.Key = string(stored[1:])
			t.arbitrate(turn)
			return t.err
		}))
	default:
		t.arbitrate(turn)
	}
}

// arbitrate takes a queue's Turn into account, and grants the key's lock if that is free.
func (t *Table) arbitrate(turn Turn) {
	stored := string(table.QueueGroupLock) + turn.Key
	var l groupLock
	if value := t.get(stored); len(value) > 0 {
		t.fail(groupLockFormat.Unmarshal(value, &l))
	}
	if turn.Kind != Want && l.Holder == turn.Queue {
		l.Holder = ""
	}
	l.Latest = max(l.Latest, turn.Due)
	i := slices.IndexFunc(l.Waiting, func(w waiter) bool { return w.Queue == turn.Queue })
	switch {
	case turn.Kind == Forget && i >= 0:
		l.Waiting = slices.Delete(l.Waiting, i, i+1)
	case turn.Kind == Forget, turn.Kind == Release && turn.Due == 0:
	case i >= 0:
		l.Waiting[i].Due = min(l.Waiting[i].Due, turn.Due)
	default:
		l.Waiting = append(l.Waiting, waiter{turn.Queue, turn.Due})
	}
	slices.SortStableFunc(l.Waiting, func(a, b waiter) int { return cmp.Compare(a.Due, b.Due) })
	if l.Holder == "" && len(l.Waiting) > 0 {
		first := l.Waiting[0]
		l.Holder, l.Waiting = first.Queue, l.Waiting[1:]
		through := l.Latest
		if len(l.Waiting) > 0 {
			through = l.Waiting[0].Due
		}
		t.effects.Turns = append(t.effects.Turns, Turn{Grant, turn.Group, l.Holder, turn.Key, through})
	}
	t.writes[stored] = nil
	if l.Holder != "" {
		t.writes[stored] = groupLockFormat.Marshal(l)
	}
}
