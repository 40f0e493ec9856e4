package machine

import (
	"slices"
	"time"
)

// Command is a message to a partition.
type Command struct {
	// Asker wants the answer. With none, there is no answer.
	Asker string `json:"asker,omitempty"`

	Jobs    []Job         `json:"-"` // to enqueue
	Moved   bool          `json:"moved,omitempty"`
	Results []Result      `json:"results,omitempty"`
	Renew   []uint64      `json:"renew,omitempty"`
	Term    time.Duration `json:"term,omitempty"` // that those leases have from now on, if it is longer
	Restart *Restart      `json:"restart,omitempty"`
	Marker  time.Time     `json:"marker,omitzero"` // see watchLeases
	Take    *Take         `json:"take,omitempty"`
	Turns   []Turn        `json:"turns,omitempty"`

	// Schedules asks how they stand, after the one named by Suspend has stopped ticking.
	Schedules bool   `json:"schedules,omitempty"`
	Suspend   string `json:"suspend,omitempty"`

	// These look at committed state, so they must come first in a round.
	Filter *Filter  `json:"filter,omitempty"`
	Limit  int      `json:"limit,omitempty"`  // of the jobs to list
	Action *Action  `json:"action,omitempty"` // in place of a listing
	Tally  *Verb    `json:"tally,omitempty"`  // likewise: count the jobs, or those that a verb applies to
	Needed []string `json:"needed,omitempty"` // asks which of these large messages a job refers to

	// Starts asks partition 0 for that many starts under the queue's rate limit, this far apart.
	Starts  int           `json:"starts,omitempty"`
	Spacing time.Duration `json:"spacing,omitempty"`

	ownsJobs bool // no sender has them, so the Table need not copy them
}

// Take leases jobs to an outside consumer.
type Take struct {
	Most   int           `json:"most"`
	Worker string        `json:"worker"`
	Term   time.Duration `json:"term"`
}

// Answer is what became of a Command.
type Answer struct {
	Asker string `json:"asker,omitempty"`

	Jobs   []Job    `json:"-"`                // listed or leased
	Tokens []uint64 `json:"tokens,omitempty"` // of those leased
	Next   Position `json:"next,omitzero"`    // to go on from; zero at the end
	// Changed counts jobs added, tallied or acted on, live leases and starts granted. Refused counts the rest.
	Changed int    `json:"changed,omitempty"`
	Refused int    `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"` // for one of those

	Reasons   Reasons         `json:"reasons,omitempty"` // of a tally
	Needed    []string        `json:"needed,omitempty"`
	StartsIn  time.Duration   `json:"starts_in,omitempty"`
	Counts    Counts          `json:"counts,omitzero"`
	Runnable  int64           `json:"runnable,omitempty"`
	First     Position        `json:"first,omitzero"`   // of the jobs that could be leased
	Worked    bool            `json:"worked,omitempty"` // the partition is with a worker, and no stand-in
	Schedules []ScheduleState `json:"schedules,omitempty"`
	Events    []Event         `json:"events,omitempty"` // for a trace
	Logs      []LogBacklog    `json:"logs,omitempty"`
}

// ReadsCommitted reports whether the command scans committed state, and so must come before any change in its round.
func (c *Command) ReadsCommitted() bool {
	return c.Filter != nil || c.Needed != nil || (len(c.Turns) > 0 && c.Turns[0].Kind == Forget)
}

// Apply carries out a command. Its answer holds once the round is committed.
func (t *Table) Apply(c *Command) (a Answer) {
	switch {
	case c.Action != nil:
		a = t.act(*c.Filter, c.Action)
	case c.Tally != nil:
		a = t.tally(*c.Filter, *c.Tally)
	case c.Filter != nil:
		a = t.list(c.Filter, c.Limit)
	case c.Take != nil:
		a = t.take(c.Take)
	case c.Starts > 0:
		a = t.grantStarts(c.Starts, c.Spacing)
	}
	count := func(changed bool) {
		if changed {
			a.Changed++
		} else {
			a.Refused++
		}
	}
	t.prefetchAbsent(c.Jobs)
	jobs := c.Jobs
	if !c.ownsJobs {
		jobs = slices.Clone(jobs)
	}
	for i := range jobs {
		if c.Moved {
			t.enqueueMoved(&jobs[i])
		} else {
			count(t.Enqueue(&jobs[i]))
		}
	}
	for _, r := range c.Results {
		count(t.Settle(r))
	}
	for _, token := range c.Renew {
		t.lengthen(token, c.Term)
		count(t.Renew(token))
	}
	if c.Restart != nil {
		t.endLeasesBefore(c.Restart)
	}
	t.takeTurns(c.Turns)
	t.reclaim(c.Marker)
	// Read again after a crash, a command could add what has since been deleted.
	t.dirty = t.dirty || len(c.Jobs)+len(c.Renew)+len(c.Turns) > 0 || c.Action != nil || c.Take != nil
	a.Asker = c.Asker
	a.Needed = t.needed(c.Needed)
	a.Counts = t.Count()
	a.Runnable = t.Runnable()
	_, a.First = t.Waiting()
	a.Worked = !t.round.Idle
	if c.Schedules {
		a.Schedules = t.scheduleStates(c.Suspend)
	}
	return a
}

// GrantHorizon is how far ahead starts are granted. One that is granted is lost if
// its worker stops, which under a limit of one a day would cost a day.
const GrantHorizon = 5 * time.Second

// grantStarts reserves n starts under the rate limit, unless the first would be beyond the GrantHorizon.
func (t *Table) grantStarts(n int, spacing time.Duration) (a Answer) {
	a.StartsIn = max(0, t.LastStart.Add(spacing).Sub(t.Now))
	if a.StartsIn <= GrantHorizon {
		a.Changed = n
		t.LastStart = t.Now.Add(a.StartsIn + time.Duration(n-1)*spacing)
		t.dirty = true
	}
	return a
}

// take leases ready jobs to an outside consumer, as many as it asks for and an answer can hold.
func (t *Table) take(take *Take) (a Answer) {
	for size := 0; len(a.Jobs) < take.Most && size < answerBytes; {
		attempt := t.Lease(take.Worker, take.Term)
		if attempt == nil {
			break
		}
		a.Jobs = append(a.Jobs, attempt.Job)
		a.Tokens = append(a.Tokens, attempt.Token)
		size += len(attempt.marshal())
	}
	return a
}
