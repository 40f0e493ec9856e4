package machine

import "time"

// Schedule makes a job at each tick. Its partition is that of its job's key.
type Schedule struct {
	Name    string
	Spec    string // a change to it starts the schedule afresh
	Next    func(after time.Time) time.Time
	Job     Job
	Overlap string // skip, queue or allow
	Missed  string // once, skip or all
}

// A tick counts as missed once it is this old.
const missedAfter = time.Minute

// progress is how far a schedule has come.
type progress struct {
	Spec    string    `json:"spec"`
	Through time.Time `json:"through"`
	LastID  string    `json:"last_id,omitempty"`
	next    time.Time
}

// ScheduleState is a schedule as it stands.
type ScheduleState struct {
	Name    string    `json:"name"`
	Queue   string    `json:"queue"`
	Cron    string    `json:"cron"`
	Next    time.Time `json:"next"`
	LastJob string    `json:"last_job,omitempty"`
}

// progressOf returns how far a schedule has come. One that is new, or has a new Spec, starts from now.
func (t *Table) progressOf(s *Schedule) *progress {
	p := t.Ticks[s.Name]
	if p == nil || p.Spec != s.Spec {
		p = &progress{Spec: s.Spec, Through: t.Now}
		t.dirty = true
		if t.Ticks == nil {
			t.Ticks = map[string]*progress{}
		}
		t.Ticks[s.Name] = p
	}
	if p.next.IsZero() {
		p.next = s.Next(p.Through)
	}
	return p
}

// tick makes a schedule's jobs up to now, and returns its next tick.
func (t *Table) tick(s *Schedule) time.Time {
	p := t.progressOf(s)
	for n := 0; n < jobsPerRound && !p.next.After(t.Now); n++ {
		p.Through = p.next
		p.next = s.Next(p.Through)
		t.dirty = true
		if t.skipsTick(s, p) {
			continue
		}
		j := s.Job
		j.ID = s.Name + "@" + p.Through.UTC().Format(time.RFC3339)
		j.RunAt = p.Through
		p.LastID = j.ID
		t.Enqueue(&j)
	}
	return p.next
}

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
		return last != nil && last.at.index < broken // it has not finished
	}
	return false
}
