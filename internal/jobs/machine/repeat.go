package machine

import (
	"fmt"
	"time"

	"example.com/weir/internal/base/calendar"
	"example.com/weir/internal/base/zone"
)

// A job that repeats keeps its id, by which it can be edited, replaced and cancelled. Each time that
// it runs is known to the handler, and stays in the history, under an id of its own.

// runID is the id that the handler sees.
func (j *Job) runID() string {
	if j.Schedule == "" {
		return j.ID
	}
	return TickID(j.ID, j.occurrence)
}

// repeat files the run of a job that is done or broken, and has the job wait for its next tick.
func (t *Table) repeat(j *Job, ended time.Time) {
	next := &Job{
		ID: j.ID, Key: j.Key, Locks: j.Locks, Label: j.Label, Priority: j.Priority,
		Handler: j.Handler, Loader: j.Loader, Args: j.Args, Sensitive: j.Sensitive, By: j.By, As: j.As,
		Schedule: j.Schedule, Recurrence: j.Recurrence,
		Replace: j.Replace, Submission: j.Submission, replaced: j.replaced, Due: ended.UnixMicro(),
	}
	t.refile(j, t.freeID(j.runID(), j.Key))
	var err error
	if next.RunAt, err = t.nextTick(j, ended); err != nil {
		next.FinishedAt = t.Now
		next.Failures = []Failure{{At: t.Now, Error: fmt.Sprintf("cannot tell when %s is next: %v", j.Schedule, err)}}
	}
	t.Enqueue(next)
}

// nextTick returns the first after a run ended. A job that was run early has had the tick that it waited for.
func (t *Table) nextTick(j *Job, ended time.Time) (time.Time, error) {
	r := j.Recurrence
	if t.ticksOf[r] == nil {
		location, err := zone.Load(r.Zone)
		if err != nil {
			return time.Time{}, err
		}
		if t.ticksOf[r], err = calendar.Cron(r.Cron, location); err != nil {
			return time.Time{}, err
		}
	}
	return t.ticksOf[r](later(ended, j.occurrence)), nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
