package machine

import (
	"cmp"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// This file is a queue's side of a lock group, and lockgroup.go the group's. The first job of a key's line
// stays blocked until the group grants the key to the queue.

var grantFormat = codec.Format{Name: "a queue's lock in its group", Version: 1}

// grant is stored for as long as the queue holds a key's lock.
type grant struct {
	Group   string `json:"group"`
	Through int64  `json:"through"` // it is for the jobs that were due by then
}

func grantKey(key string) string { return string(table.QueueGranted) + key }

// inGroup reports whether the queue is in a lock group, or has ever been.
func (t *Table) inGroup() bool { return t.rules.LockGroup != "" || t.Grouped }

// grantOf returns the zero grant if the queue does not hold a key's lock.
func (t *Table) grantOf(key string) (g grant) {
	if stored := t.get(grantKey(key)); len(stored) > 0 {
		t.fail(grantFormat.Unmarshal(stored, &g))
	}
	return g
}

func (t *Table) sendTurn(kind TurnKind, group, key string, due int64) {
	t.dirty = true
	t.effects.Turns = append(t.effects.Turns, Turn{Kind: kind, Group: group, Queue: t.rules.Queue, Key: key, Due: due})
}

// want asks the lock group for the key of a job that is first in line.
func (t *Table) want(j *Job) {
	kind := Want
	if j.Urgent {
		kind = Hurry
	}
	t.sendTurn(kind, t.rules.LockGroup, j.Key, j.Due)
}

// Reservation returns what asks a queue's lock group for the key of a job that is sent to the queue now. In one
// commit with the job, it keeps a later job from getting ahead because its own queue was quicker to ask.
func Reservation(group, queue string, j *Job, now time.Time) (turn Turn, needed bool) {
	turn = Turn{Want, group, queue, j.Key, cmp.Or(j.Due, now.UnixMicro())}
	if j.RunAt.After(now) {
		turn.Kind, turn.Due = Book, j.RunAt.UnixMicro()
	}
	return turn, group != "" && j.Locks
}

// lacksGrant reports whether a job that is first in line must wait for its lock group.
func (t *Table) lacksGrant(j *Job) bool {
	return t.rules.LockGroup != "" && j.Locks && t.grantOf(j.Key).Group != t.rules.LockGroup
}

// passGrantOn has the job that has become first in a key's line take over, if there is one. The queue keeps the
// key's lock if that was granted for this job too. If not, it gives the lock back and asks again in one message,
// so that no later job of another queue gets in between.
func (t *Table) passGrantOn(key string, next *Job) {
	var g grant
	if t.inGroup() {
		g = t.grantOf(key)
	}
	needed := next != nil && next.Locks && g.Group == t.rules.LockGroup
	if g.Group != "" && (!needed || next.Due > g.Through) {
		t.writes[grantKey(key)] = nil
		if needed {
			t.block(next)
			t.sendTurn(Release, g.Group, key, next.Due)
			if next.Urgent {
				t.want(next)
			}
			return
		}
		t.sendTurn(Release, g.Group, key, 0)
	}
	if next != nil {
		t.becomeDue(next)
	}
}

// takeGrant gives a key's lock to the job that waits for it, or else back to the group.
func (t *Table) takeGrant(turn Turn) {
	if turn.Group != t.rules.LockGroup {
		t.sendTurn(Release, turn.Group, turn.Key, 0)
		return
	}
	t.returnStaleGrant(turn.Key)
	t.writes[grantKey(turn.Key)] = grantFormat.Marshal(grant{turn.Group, turn.Due})
	first, _ := t.line(turn.Key)
	// A first job that is not blocked had its turn before the queue joined the group, and keeps it.
	if waiting := t.unblock(turn.Key, first); waiting != nil || first == 0 {
		t.passGrantOn(turn.Key, waiting)
	}
}

// returnIdleGrants gives back the locks of the keys that have no line.
func (t *Table) returnIdleGrants() {
	t.fail(t.store.Scan([]byte{table.QueueGranted}, func(stored, _ []byte) error {
		key := string(stored[1:])
		if first, _ := t.line(key); first == 0 {
			t.passGrantOn(key, nil)
		}
		return t.err
	}))
}

// returnStaleGrant gives a key's lock back to a group that the queue has left.
func (t *Table) returnStaleGrant(key string) {
	if !t.inGroup() {
		return
	}
	if group := t.grantOf(key).Group; group != "" && group != t.rules.LockGroup {
		t.writes[grantKey(key)] = nil
		t.sendTurn(Release, group, key, 0)
	}
}
