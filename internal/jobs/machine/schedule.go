package machine

import (
	"cmp"
	"slices"
	"time"
)

// Schedule makes a job at each tick. Its partition is that of its job's key.
type Schedule struct {
	Name    string
	Spec    string // a change to it starts the schedule afresh
	Next    func(after time.Time) time.Time
	Job     Job
	Overlap string // skip, queue or allow
	Missed  string // once, skip or all

	// From is when the Spec began to count. It is zero for a schedule from a file, which counts from when it is seen.
	From    time.Time
	Paused  bool
	Resumed time.Time // the ticks until then have passed in a pause
}

const (
	// A tick counts as missed once it is this old.
	missedAfter = time.Minute
	// SuspendedFor is how long a schedule that is to leave its partition makes no job there. If it has
	// not left by then, it goes on.
	SuspendedFor = 50 * time.Second
)

// progress is how far a schedule has come.
type progress struct {
	Spec      string    `json:"spec"`
	From      time.Time `json:"from,omitzero"`
	Through   time.Time `json:"through"`
	LastID    string    `json:"last_id,omitempty"`
	Suspended time.Time `json:"suspended,omitzero"` // until
	Absent    bool      `json:"absent,omitempty"`   // it has left the partition, or does not fit its queue
	next      time.Time
}

// ScheduleState is a schedule as it stands.
type ScheduleState struct {
	Name    string    `json:"name"`
	Queue   string    `json:"queue"`
	Cron    string    `json:"cron"`
	Next    time.Time `json:"next,omitzero"` // unless it is paused
	Through time.Time `json:"through,omitzero" jsonschema:"every tick until then has been dealt with"`
	LastJob string    `json:"last_job,omitempty"`
}

// progressOf returns how far a schedule has come, and starts that afresh if it is new.
func (t *Table) progressOf(s *Schedule) *progress {
	p := t.Ticks[s.Name]
	if p == nil || p.Spec != s.Spec || !p.From.Equal(s.From) {
		fresh := &progress{Spec: s.Spec, From: s.From, Through: cmp.Or(s.From, t.Now)}
		if p != nil && !p.Absent {
			fresh.LastID = p.LastID
			fresh.Through = later(fresh.Through, p.Through)
		}
		p = fresh
		t.dirty = true
		if t.Ticks == nil {
			t.Ticks = map[string]*progress{}
		}
		t.Ticks[s.Name] = p
	}
	if p.Absent { // the ticks in between were another partition's, or nobody's
		p.Through, p.Absent, p.next = t.Now, false, time.Time{}
		t.dirty = true
	}
	if s.Resumed.After(p.Through) {
		p.Through, p.next = s.Resumed, time.Time{}
	}
	if p.next.IsZero() {
		p.next = s.Next(p.Through)
	}
	return p
}

// forgetSchedules drops the progress of schedules that were deleted, and notes those that are only absent.
// That of one from a file stays as it is, as the next owner may have that file.
func (t *Table) forgetSchedules() {
	for name, p := range t.Ticks {
		switch {
		case p.From.IsZero():
		case !t.round.StoredSchedules[name]:
			delete(t.Ticks, name)
		case !p.Absent && !t.hasSchedule(name):
			p.Absent, t.dirty = true, true
		}
	}
}

func (t *Table) hasSchedule(name string) bool {
	_, found := slices.BinarySearchFunc(t.round.Schedules, name, func(s Schedule, name string) int {
		return cmp.Compare(s.Name, name)
	})
	return found
}

// scheduleStates returns how the schedules stand, and suspends the one that is named.
func (t *Table) scheduleStates(suspend string) (states []ScheduleState) {
	for i := range t.round.Schedules {
		s := &t.round.Schedules[i]
		p := t.progressOf(s)
		if s.Name == suspend {
			p.Suspended = t.Now.Add(SuspendedFor)
			t.dirty = true
		}
		state := ScheduleState{Name: s.Name, Queue: t.rules.Queue, Cron: s.Spec, Through: p.Through, LastJob: p.LastID}
		if !s.Paused {
			state.Next = p.next
		}
		states = append(states, state)
	}
	return states
}

// tick makes a schedule's jobs up to now, and returns its next tick, if it is ticking.
func (t *Table) tick(s *Schedule) (next time.Time, ticking bool) {
	if t.round.Idle || s.Paused {
		return next, false
	}
	p := t.progressOf(s)
	if t.Now.Before(p.Suspended) {
		return p.Suspended, true
	}
	for n := 0; n < jobsPerRound && !p.next.After(t.Now); n++ {
		p.Through = p.next
		p.next = s.Next(p.Through)
		t.dirty = true
		if t.skipsTick(s, p) {
			continue
		}
		j := s.Job
		j.ID = TickID(s.Name, p.Through)
		j.RunAt = p.Through
		p.LastID = j.ID
		t.Enqueue(&j)
	}
	return p.next, true
}

// TickID is the id of the job for one tick.
func TickID(name string, tick time.Time) string { return name + "@" + tick.UTC().Format(time.RFC3339) }

// skipsTick reports whether the tick that a schedule has just come through makes no job.
func (t *Table) skipsTick(s *Schedule, p *progress) bool {
	missed := t.Now.Sub(p.Through) > missedAfter
	switch {
	case t.round.Disabled:
		return true
	case missed && s.Missed == "skip":
		return true
	case missed && s.Missed == "once" && !p.next.After(t.Now): // a later tick makes the one job
		return true
	case s.Overlap == "skip" && p.LastID != "":
		last := t.find((&Job{ID: p.LastID, Key: s.Job.Key}).ref())
		return last != nil && !last.finished()
	}
	return false
}
