package service

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
	"example.com/weir/profiles"
)

// This file gives each partition its schedules: those in the files, and those in the control table.

// These keys of the control table go on with a schedule's name.
const (
	schedulePrefix        = table.ControlSchedule
	schedulePausedPrefix  = table.ControlSchedulePaused
	scheduleResumedPrefix = table.ControlScheduleResumed
)

// storedSchedule is the text of the control that defines a schedule, as JSON.
type storedSchedule struct {
	Settings string    `json:"settings"`
	Queue    string    `json:"queue"`
	Key      string    `json:"key"` // of its jobs
	From     time.Time `json:"from"`
	// Sensitive is what the queues that it had before hide.
	Sensitive record.Sensitive `json:"sensitive,omitzero"`
}

// storedSchedule returns a schedule that was made while Weir ran, unless one in the files has its name.
func (s *Service) storedSchedule(name string, m controls) (stored storedSchedule, found bool) {
	control, found := m[schedulePrefix+name]
	if !found || s.scheduleInFiles(name) != nil {
		return stored, false
	}
	return stored, json.Unmarshal([]byte(control.Text), &stored) == nil
}

func (s *Service) scheduleInFiles(name string) *profiles.Schedule {
	if i := slices.IndexFunc(s.config.Schedules, func(s profiles.Schedule) bool { return s.Name == name }); i >= 0 {
		return &s.config.Schedules[i]
	}
	return nil
}

// scheduleCache has a queue's schedules as some controls define them.
type scheduleCache struct {
	mu          sync.Mutex
	controls    *controls
	all         []machine.Schedule // by name
	byPartition map[int][]machine.Schedule
	stored      map[string]bool // of any queue
}

func (q *queue) schedulesOf(partition int) (_ []machine.Schedule, stored map[string]bool) {
	q.schedules.mu.Lock()
	defer q.schedules.mu.Unlock()
	q.updateSchedules()
	return q.schedules.byPartition[partition], q.schedules.stored
}

func (q *queue) schedulesByName() []machine.Schedule {
	q.schedules.mu.Lock()
	defer q.schedules.mu.Unlock()
	q.updateSchedules()
	return q.schedules.all
}

// updateSchedules needs q.schedules.mu.
func (q *queue) updateSchedules() {
	cache, conn := &q.schedules, q.conn
	current := conn.controlView.current.Load()
	if cache.controls == current {
		return
	}
	m := *current
	var all []machine.Schedule
	for _, settings := range conn.config.Schedules {
		if settings.Queue == q.Name {
			all = append(all, q.schedule(settings, record.Sensitive{}))
		}
	}
	cache.stored = map[string]bool{}
	for _, name := range m.namesUnder(schedulePrefix) {
		cache.stored[name] = true
		stored, found := conn.storedSchedule(name, m)
		if !found || stored.Queue != q.Name {
			continue
		}
		own := func(string) *profiles.Queue { return q.Queue }
		settings, err := conn.config.DefineSchedule(name, stored.Settings, own)
		if err != nil {
			conn.logger.Warn("a schedule no longer fits its queue, so it makes no jobs", zap.Error(err))
			continue
		}
		s := q.schedule(settings, stored.Sensitive)
		if s.Job.Key == stored.Key { // or the queue's lock has changed, and another partition has had its ticks
			s.From = stored.From
		}
		all = append(all, s)
	}
	slices.SortFunc(all, func(a, b machine.Schedule) int { return cmp.Compare(a.Name, b.Name) })
	cache.controls, cache.all, cache.byPartition = current, all, map[int][]machine.Schedule{}
	for _, s := range all {
		s.Paused = m.has(schedulePausedPrefix + s.Name)
		s.Resumed = m[scheduleResumedPrefix+s.Name].At
		partition := q.address.Of(&s.Job)
		cache.byPartition[partition] = append(cache.byPartition[partition], s)
	}
}

// schedule turns the settings of one of the queue's schedules into the rule and the job that it repeats.
func (q *queue) schedule(s profiles.Schedule, sensitive record.Sensitive) machine.Schedule {
	job := machine.Job{
		Queue:     s.Queue,
		Handler:   s.Handler,
		Args:      s.Args,
		Label:     s.Label,
		Priority:  s.Priority,
		Key:       "schedule:" + s.Name,
		By:        "schedule:" + s.Name,
		Sensitive: sensitive,
	}
	if q.Lock.Argument != "" {
		_ = q.address.Lock.Apply(&job) // reading the settings has checked the argument
	}
	job.Locks = job.Locks || s.Overlap != "allow"
	return machine.Schedule{Name: s.Name, Spec: s.Spec, Next: s.Next, Job: job, Overlap: s.Overlap, Missed: s.Missed}
}
