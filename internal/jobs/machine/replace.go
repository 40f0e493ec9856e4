package machine

import (
	"cmp"
	"slices"
	"strconv"
)

// A job remembers this many of those whose place it has taken, so that none of them comes back if it is sent again.
const keptSubmissions = 64

// replaces reports whether a new job is to take the place of one with its id and key.
func (j *Job) replaces(same *Job) bool {
	return j.Replace && j.Submission != same.Submission && !slices.Contains(same.replaced, j.Submission)
}

// replace makes way for a new job. If the old one waits, the new one takes its place, and replace reports
// that. One that has started keeps its history under another id, and the new one is yet to be added.
func (t *Table) replace(old, j *Job) (placed bool) {
	j.replaced = slices.Clone(old.replaced[max(0, len(old.replaced)+1-keptSubmissions):])
	if old.Replace {
		j.replaced = append(j.replaced, old.Submission)
	}
	if old.leased || old.finished() {
		t.setAside(old)
		return false
	}
	t.dropLarge(old)
	t.willChange(old)
	j.at, j.turn = old.at, old.turn
	t.willChange(j)
	j.derive()
	j.at = old.at
	parked := old.State == Delayed && old.turn == 0 && !old.RunAt.After(t.Now)
	hasPlace := old.State == Ready || old.turn > 0 || parked
	switch {
	case !hasPlace || j.RunAt.After(t.Now) || j.Locks != old.Locks:
		t.leaveLine(j)
		t.schedule(j)
	case parked:
		j.Due, j.RunAt = old.Due, old.RunAt
	case old.Blocked:
		j.Due = old.Due
	default:
		j.Due = min(old.Due, cmp.Or(j.Due, t.Now.UnixMicro()))
		t.becomeDue(j)
	}
	t.emit("replaced", j)
	return true
}

// setAside frees the id of a job that runs or has finished.
func (t *Table) setAside(j *Job) {
	id := t.freeID(j.runID()+"~"+strconv.FormatUint(j.at.serial, 36), j.Key)
	if !j.leased {
		t.refile(j, id)
		return
	}
	t.rewriteRunning(t.leases.byRef[j.ref()], func(stored *Job) *Job {
		renamed := t.refile(stored, id)
		renamed.superseded = true
		return renamed
	})
}

// refile gives a stored job another id, under which it does not repeat. Its counts and its turn stay as they are.
func (t *Table) refile(j *Job, id string) *Job {
	renamed := *j
	renamed.ID, renamed.Schedule = id, ""
	renamed.Submission, renamed.replaced = 0, nil
	renamed.at.serial = t.nextSerial()
	was := t.changes[t.willChange(j)]
	// The note of a large message goes with the job, as one commit cannot both delete and write it.
	wasLarge := was.wasLarge
	was.job, was.wasLarge = &Job{}, ""
	at := renamed.at
	t.willAdd(&renamed)
	renamed.at = at
	t.changes[renamed.ref()].wasLarge = wasLarge
	return &renamed
}
