package machine

import (
	"encoding/binary"
	"maps"
	"slices"

	"example.com/weir/internal/storage/table"
)

// To delete millions of jobs at once, an index starts a new generation, whose entries have other keys. A job
// of an earlier generation counts as gone, and later rounds sweep it away. The lines have the generation of
// the ready index, so all jobs that have a turn must go with that.
//
//	table.QueueGeneration | generation (8 bytes) | the key, as in generation 0

// purged is an earlier generation of an index.
type purged struct {
	Index      index  `json:"index"`
	Generation uint64 `json:"generation"`
	Lines      uint64 `json:"lines"` // the generation of its jobs' lines
}

func appendGeneration(key []byte, generation uint64) []byte {
	if generation == 0 {
		return key
	}
	return binary.BigEndian.AppendUint64(append(key, table.QueueGeneration), generation)
}

// worthPurging reports whether a filter picks whole indexes, and more jobs than a round could delete one by one.
// Before is left aside, as it only keeps a deletion of many rounds from going on for ever.
func (t *Table) worthPurging(f *Filter) bool {
	if f.ID+f.Key+f.Label+f.Handler+f.Text+f.Reason != "" || f.NoKey || f.From != (Position{}) {
		return false
	}
	if !f.AsOf.IsZero() && t.ChangedAt.After(f.AsOf) {
		return false
	}
	someLinesStay := !f.wants(Ready) || !f.wants(Retrying) || !f.wants(Delayed)
	delayedMayHaveTurns := t.DelayedTurns > 0 || !t.TurnsCounted
	if someLinesStay && (f.wants(Ready) || f.wants(Retrying) || (f.wants(Delayed) && delayedMayHaveTurns)) {
		return false
	}
	var picked int64
	for i := retrying; i < indexes; i++ {
		if f.wants(stateOf[i]) {
			picked += t.Counts[i]
		}
	}
	return picked > jobsPerRound
}

// purge starts a new generation of the indexes that a filter picks, and returns how many jobs they had.
func (t *Table) purge(f *Filter) (deleted int) {
	t.dirty = true
	lines := t.Generations[ready]
	if f.wants(Ready) {
		t.carryRunning()
	}
	if f.wants(Delayed) {
		t.DelayedTurns, t.TurnsCounted = 0, true
	}
	for i := retrying; i < indexes; i++ {
		if !f.wants(stateOf[i]) {
			continue
		}
		deleted += int(t.Counts[i])
		t.Counts[i] = 0
		t.Purged = append(t.Purged, purged{i, t.Generations[i], lines})
		t.Generations[i]++
		if head := t.heads[i]; head != nil {
			head.entries, head.limit = nil, head.end
		}
	}
	if f.wants(Ready) {
		t.returnIdleGrants()
	}
	return deleted
}

// carryRunning takes the running jobs and their locks into the next generation.
func (t *Table) carryRunning() {
	generation := t.Generations[ready]
	for _, token := range slices.Sorted(maps.Keys(t.leases.byToken)) {
		t.rewriteRunning(t.leases.byToken[token], func(j *Job) *Job {
			t.willChange(j)
			j.at.generation++
			if j.turn > 0 {
				t.writes[lockKey(generation, j.Key)] = nil
				t.writes[lockKey(generation+1, j.Key)] = lineEnds(j.turn, j.turn)
			}
			return j
		})
	}
}

// sweep deletes some of the jobs of the first purged generation.
func (t *Table) sweep() {
	if len(t.Purged) == 0 {
		return
	}
	p := t.Purged[0]
	from := t.swept
	if from.index == nowhere {
		from = startOf(p.Index)
	}
	t.swept = Position{}
	n := 0
	t.fail(scan(t.store, p.Generation, from, startOf(p.Index+1), false, func(e entry) error {
		if n == jobsPerRound {
			t.swept = e.at
			return table.ErrStop
		}
		n++
		t.find(e.ref) // which buries it
		return t.err
	}))
	if t.swept.index == nowhere {
		t.Purged = t.Purged[1:]
	}
	t.dirty = true
}

// bury deletes all that is stored of a job that was purged.
func (t *Table) bury(j *Job) {
	t.willChange(j)
	t.lastChange.hadDelayedTurn = false // the purge has taken it off the count
	t.dropLarge(j)
	for _, p := range t.Purged {
		if j.turn > 0 && p.Index == j.at.index && p.Generation == j.at.generation {
			t.writes[lockKey(p.Lines, j.Key)] = nil
			t.writes[turnKey(p.Lines, j.Key, j.turn)] = nil
		}
	}
	t.emit(Delete.Past(), j)
	j.at = Position{}
}

// hasDelayedTurn reports whether a job keeps its turn while it is delayed, as one that has snoozed does.
func (j *Job) hasDelayedTurn() bool { return j.at.index == delayed && j.turn > 0 }

// countDelayedTurns takes a round's changes into account.
func (t *Table) countDelayedTurns() {
	for _, c := range t.changed {
		if c.hadDelayedTurn {
			t.DelayedTurns--
		}
		if c.job.hasDelayedTurn() {
			t.DelayedTurns++
		}
	}
	if t.Counts[delayed] == 0 {
		t.DelayedTurns, t.TurnsCounted = 0, true
	}
}
