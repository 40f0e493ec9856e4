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

func (t *Table) progressOf(s *Schedule) *progress {
	k := t.Ticks[s.Name]
	if k == nil || k.Spec != s.Spec {
		k = (&progress{Spec: s.Spec, Through: t.Now})
		t.dirty = true
		if t.Ticks == nil {
			t.Ticks = map[string]*progress{}
		}
		t.Ticks[s.Name] = k
	}
	if k.next.IsZero() {
		k.next = s.Next(k.Through)
	}
	return k
}

// tick makes a schedule's jobs up to now, and returns its next tick.
func (t *Table) tick(s *Schedule) time.Time {
	k := t.progressOf(s)
	for n := 0; n < jobsPerRound && !k.next.After(t.Now); n++ {
		k.Through, k.next, t.dirty = k.next, s.Next(k.next), true
		if missed := t.Now.Sub(k.Through) > missedAfter; t.round.Disabled ||
			(missed && s.Missed == "skip") || (missed && s.Missed == "once" && !k.next.After(t.Now)) {
			continue
		}
		j := s.Job
		j.ID = k.LastID
		if s.Overlap == "skip" && k.LastID != "" {
			if last := t.find(j.ref()); last != nil && last.at.index < broken {
				continue
			}
		}
		j.ID = s.Name + "@" + k.Through.UTC().Format(time.RFC3339)
		j.RunAt = k.Through
		k.LastID = j.ID
		t.Enqueue(&j)
	}
	return k.next
}
