package machine

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/table"
)

// A delayed or parked job joins its key's line only when its partition gets round to it. After a hold or an outage,
// a later job of another queue could ask for the lock first. So a queue claims each key from its lock group, with
// the time at which the first such job is due, and the group grants the key to no later job of another queue.
//
//	table.QueueUpcoming | the key's length (4) | key | due (8) | serial (8)  ->  nothing
//	table.QueueClaimed | key                                                 ->  the claim

var claimFormat = codec.Format{Name: "a queue's claim in its lock group", Version: 1}

// claim is what a lock group was last told of a key.
type claim struct {
	Group string `json:"group"`
	Due   int64  `json:"due"`
}

func claimKey(key string) string { return string(table.QueueClaimed) + key }

func upcomingPrefix(key string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{table.QueueUpcoming}, uint32(len(key))), key...)
}

// upcomingEntry returns the table key of a delayed job that locks and has yet to join its line. For any other job,
// and in a queue that has never been in a group, that is empty.
func (t *Table) upcomingEntry(j *Job) string {
	if j.at.index != delayed || j.turn > 0 || !j.Locks || !t.inGroup() {
		return ""
	}
	entry := binary.BigEndian.AppendUint64(upcomingPrefix(j.Key), uint64(cmp.Or(j.Due, j.RunAt.UnixMicro())))
	return string(binary.BigEndian.AppendUint64(entry, j.at.serial))
}

func parseUpcoming(entry string) (key string, due int64) {
	end := len(entry) - 16
	return entry[5:end], int64(binary.BigEndian.Uint64([]byte(entry[end : end+8])))
}

// updateClaims stores the entries of the jobs that the round has changed, and tells the group what follows.
func (t *Table) updateClaims() {
	if !t.inGroup() {
		return
	}
	byKey := map[string]entryChanges{}
	for _, c := range t.changed {
		if c.wasUpcoming != "" {
			key, _ := parseUpcoming(c.wasUpcoming)
			t.writes[c.wasUpcoming] = nil
			byKey[key] = entryChanges{byKey[key].added, true}
		}
		if entry := t.upcomingEntry(c.job); entry != "" && t.rules.LockGroup != "" {
			key, due := parseUpcoming(entry)
			t.writes[entry] = []byte{claimFormat.Version}
			byKey[key] = entryChanges{earlier(byKey[key].added, due), byKey[key].removed}
		}
	}
	others := t.effects.Turns // which go last, so that a key is claimed before it is released
	t.effects.Turns = nil
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		t.updateClaim(key, byKey[key])
	}
	t.effects.Turns = append(t.effects.Turns, others...)
}

// entryChanges is what a round has done to a key's entries.
type entryChanges struct {
	added   int64 // when the earliest is due
	removed bool
}

// updateClaim claims a key anew.
func (t *Table) updateClaim(key string, changes entryChanges) {
	var was, now claim
	if stored := t.get(claimKey(key)); len(stored) > 0 {
		t.fail(claimFormat.Unmarshal(stored, &was))
	}
	kept := was.Due
	if changes.removed {
		kept = t.firstKept(key, was.Due)
	}
	if due := earlier(kept, changes.added); due != 0 && t.rules.LockGroup != "" {
		now = claim{t.rules.LockGroup, due}
	}
	if now == was {
		return
	}
	if was.Group != "" && was.Group != now.Group {
		t.writes[claimKey(key)] = nil
		t.sendTurn(Claim, was.Group, key, 0)
	}
	if now.Group != "" {
		t.writes[claimKey(key)] = claimFormat.Marshal(now)
		t.sendTurn(Claim, now.Group, key, now.Due)
	}
}

// firstKept returns when the first of a key's entries is due that the round has left alone, or zero. It looks from
// a time on, so as not to cross all that were deleted before.
func (t *Table) firstKept(key string, from int64) (due int64) {
	prefix := upcomingPrefix(key)
	start := binary.BigEndian.AppendUint64(slices.Clone(prefix), uint64(from))
	t.fail(t.store.Range(start, table.End(prefix), false, func(entry, _ []byte) error {
		if _, written := t.writes[string(entry)]; written {
			return nil
		}
		_, due = parseUpcoming(string(entry))
		return table.ErrStop
	}))
	return due
}
