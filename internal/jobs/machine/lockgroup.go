package machine

import (
	"cmp"
	"maps"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// A lock group has partitions as a queue does, with no jobs. Each key's lock is granted to one queue at a
// time: the one whose job has been due the longest. Turns are sent in commits, so none is lost or repeated.

// TurnKind is what a Turn says.
type TurnKind string

// The kinds.
const (
	// Want asks for a lock, for a job that was due at Due. A spare one does no harm, as its Grant is given back.
	Want TurnKind = "want"
	// Hurry is a Want for an urgent job, which goes ahead of delayed ones as it does in its own queue.
	Hurry TurnKind = "hurry"
	// Grant gives a lock, for the jobs that were due by Due.
	Grant TurnKind = "grant"
	// Release gives a lock back. With a Due, it is also a Want.
	Release TurnKind = "release"
	// Claim says when the queue's first delayed job is due, or with no Due that it has none. See claim.go.
	Claim TurnKind = "claim"
	// Book stands for the Claim of a delayed job that the queue has yet to read. Whoever adds the job sends it.
	Book TurnKind = "book"
	// Ping follows a booked job into its queue, which answers with a Pong. The booking then ends.
	Ping TurnKind = "ping"
	Pong TurnKind = "pong"
	// Forget ends all that a queue holds, wants and claims. It has no key, and comes alone in its Command.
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

// IsForQueue reports whether a Turn goes to the queue, and not to the group.
func (turn Turn) IsForQueue() bool { return turn.Kind == Grant || turn.Kind == Ping }

// Declined returns the answer to a Turn of a queue that has no use for it.
func (turn Turn) Declined() Turn {
	turn.Kind, turn.Due = map[TurnKind]TurnKind{Grant: Release, Ping: Pong}[turn.Kind], 0
	return turn
}

var groupLockFormat = codec.Format{Name: "a lock of a lock group", Version: 1}

// groupLock is stored for as long as any queue holds, wants or claims it.
type groupLock struct {
	Holder  string              `json:"holder"`
	Waiting []waiter            `json:"waiting,omitempty"` // one for each queue, the earliest first
	Coming  map[string]upcoming `json:"coming,omitempty"`  // by queue
	// Latest is the highest Due that was asked with. Every job from before this has been asked for or claimed.
	Latest int64 `json:"latest"`
}

type waiter struct {
	Queue  string `json:"queue"`
	Due    int64  `json:"due"`
	Urgent bool   `json:"urgent,omitempty"`
}

// upcoming has the earliest times at which a queue's delayed jobs are due. Zero is none.
type upcoming struct {
	Claimed int64 `json:"claimed,omitempty"`
	Pinged  int64 `json:"pinged,omitempty"` // booked before the Ping that is under way
	Booked  int64 `json:"booked,omitempty"` // since then
}

// earlier returns the earlier of two times, of which zero is none.
func earlier(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// takeTurns grants no lock until it has all of a command's turns, as those of one commit are true only together.
func (t *Table) takeTurns(turns []Turn) {
	if len(turns) == 0 {
		return
	}
	locks := map[string]*groupLock{}
	note := func(turn Turn) {
		if locks[turn.Key] == nil {
			locks[turn.Key] = t.groupLock(turn.Key)
		}
		locks[turn.Key].note(turn)
	}
	for _, turn := range turns {
		switch turn.Kind {
		case Grant:
			t.takeGrant(turn)
		case Ping:
			t.sendTurn(Pong, turn.Group, turn.Key, 0)
		case Forget:
			t.fail(t.store.Scan([]byte{table.QueueGroupLock}, func(stored, _ []byte) error {
				turn.Key = string(stored[1:])
				note(turn)
				return t.err
			}))
		default:
			note(turn)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(locks)) {
		t.arbitrate(turns[0].Group, key, locks[key])
	}
}

func groupLockKey(key string) string { return string(table.QueueGroupLock) + key }

func (t *Table) groupLock(key string) *groupLock {
	l := &groupLock{Coming: map[string]upcoming{}}
	if value := t.get(groupLockKey(key)); len(value) > 0 {
		t.fail(groupLockFormat.Unmarshal(value, l))
	}
	return l
}

// note takes a queue's Turn into account.
func (l *groupLock) note(turn Turn) {
	if l.Holder == turn.Queue && (turn.Kind == Release || turn.Kind == Forget) {
		l.Holder = ""
	}
	coming := l.Coming[turn.Queue]
	switch turn.Kind {
	case Claim:
		coming.Claimed = turn.Due
	case Book:
		coming.Booked = earlier(coming.Booked, turn.Due)
	case Pong:
		coming.Pinged = 0
	case Forget:
		coming = upcoming{}
		l.Waiting = slices.DeleteFunc(l.Waiting, func(w waiter) bool { return w.Queue == turn.Queue })
	default:
		if turn.Kind != Release || turn.Due != 0 {
			l.want(waiter{turn.Queue, turn.Due, turn.Kind == Hurry})
		}
	}
	l.Coming[turn.Queue] = coming
	if coming == (upcoming{}) {
		delete(l.Coming, turn.Queue)
	}
}

func (l *groupLock) want(w waiter) {
	l.Latest = max(l.Latest, w.Due)
	if i := slices.IndexFunc(l.Waiting, func(known waiter) bool { return known.Queue == w.Queue }); i >= 0 {
		l.Waiting[i] = waiter{w.Queue, min(l.Waiting[i].Due, w.Due), l.Waiting[i].Urgent || w.Urgent}
	} else {
		l.Waiting = append(l.Waiting, w)
	}
	slices.SortStableFunc(l.Waiting, func(a, b waiter) int { return cmp.Compare(a.Due, b.Due) })
}

// arbitrate sends what a key's lock now calls for, and stores it.
func (t *Table) arbitrate(group, key string, l *groupLock) {
	for _, queue := range slices.Sorted(maps.Keys(l.Coming)) {
		if c := l.Coming[queue]; c.Pinged == 0 && c.Booked != 0 {
			l.Coming[queue] = upcoming{Claimed: c.Claimed, Pinged: c.Booked}
			t.effects.Turns = append(t.effects.Turns, Turn{Ping, group, queue, key, 0})
		}
	}
	if l.Holder == "" && len(l.Waiting) > 0 {
		if first, rival := l.Waiting[0], l.firstRival(); first.Due <= rival || first.Urgent {
			l.Holder, l.Waiting = first.Queue, l.Waiting[1:]
			t.effects.Turns = append(t.effects.Turns, Turn{Grant, group, l.Holder, key, max(first.Due, rival)})
		}
	}
	t.writes[groupLockKey(key)] = nil
	if l.Holder != "" || len(l.Waiting)+len(l.Coming) > 0 {
		t.writes[groupLockKey(key)] = groupLockFormat.Marshal(l)
	}
}

// firstRival returns the earliest time at which a queue other than the first that waits may have a job due.
func (l *groupLock) firstRival() int64 {
	due := l.Latest
	if len(l.Waiting) > 1 {
		due = l.Waiting[1].Due
	}
	for queue, c := range l.Coming {
		if queue != l.Waiting[0].Queue {
			due = min(due, earlier(c.Claimed, earlier(c.Pinged, c.Booked)))
		}
	}
	return due
}
