package service

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// State is whether a queue starts jobs.
type State string

// The states in which a queue is at rest. All of them take new jobs.
const (
	Running  State = "Running"
	Paused   State = "Paused"
	Enabled  State = "Enabled" // and outside its calendar
	Disabled State = "Disabled"
	Virtual  State = "Virtual"
	// NoHandler is Running, but for the lack of any worker that has the handler.
	NoHandler State = "No handler"
)

func (q *queue) state(m controls) State {
	switch {
	case q.layout.Phase != settled:
		return q.layout.state()
	case q.unlisted || m.has(disabledPrefix+q.Name) || m.has(deletingPrefix+q.Name):
		return Disabled
	case m.has(pausedPrefix + q.Name):
		return Paused
	case !q.Calendar.Active(q.conn.now()):
		return Enabled
	case q.Virtual:
		return Virtual
	}
	return Running
}

// Status is a queue as it stands.
type Status struct {
	Name      string   `json:"name"`
	State     State    `json:"state"`
	Because   *Control `json:"because,omitempty"`
	Held      *Control `json:"held,omitempty" jsonschema:"with all queues"`
	HeldAlone *Control `json:"held_alone,omitempty" jsonschema:"by a hold of this queue"`
	Created   *Control `json:"created,omitempty"` // unless it is from a file
	// Given has the settings that it was created with, or that override those of its file.
	Given map[string]json.RawMessage `json:"given,omitempty" jsonschema:"the settings that are not from a file"`

	Topic       string `json:"topic"`
	Partitions  int    `json:"partitions"`
	Handler     string `json:"handler,omitempty"`
	Threads     int    `json:"threads"`
	NodeType    string `json:"node_type,omitempty"`
	MaxAttempts int    `json:"max_attempts"`
	Backoff     string `json:"backoff"`
	Timeout     string `json:"timeout"`
	Rate        string `json:"rate,omitempty"`
	RatePerKey  string `json:"rate_per_key,omitempty"`
	LockGroup   string `json:"lock_group,omitempty"`

	Waiting        int64 `json:"waiting" jsonschema:"ready jobs that could start now, given a thread"`
	DesiredWorkers int   `json:"desired_workers" jsonschema:"that the waiting and running jobs call for"`

	Counts      machine.Counts          `json:"counts"`
	Schedules   []machine.ScheduleState `json:"schedules,omitempty"`
	Logs        []machine.LogBacklog    `json:"logs,omitempty" jsonschema:"that have lines waiting"`
	IntakeError string                  `json:"intake_error,omitempty" jsonschema:"why this node cannot take in jobs from an outbox or SQS"`
	Missing     string                  `json:"missing,omitempty"` // why the counts leave something out
}

// Status returns a queue's settings and state, and the counts of all its partitions that answer.
func (s *Service) Status(ctx context.Context, queue string) (Status, error) {
	q, err := s.queue(ctx, queue)
	if err != nil {
		return Status{}, err
	}
	m := q.conn.controls()
	status := Status{
		Name:        q.Name,
		State:       q.state(m),
		Because:     cmp.Or(m.find(deletingPrefix+q.Name), m.find(disabledPrefix+q.Name), m.find(pausedPrefix+q.Name)),
		Held:        m.find(heldKey),
		HeldAlone:   m.find(heldPrefix + q.Name),
		Given:       profiles.SettingsAsJSON(q.definition.Text),
		Topic:       q.address.Stream,
		Partitions:  len(q.runners),
		Handler:     q.Handler,
		Threads:     q.Threads,
		NodeType:    q.NodeType,
		MaxAttempts: q.MaxAttempts,
		Backoff:     q.Backoff.String() + " to " + q.MostBackoff.String(),
		Timeout:     q.Timeout.String(),
		Rate:        q.Rate,
		RatePerKey:  q.RatePerKey,
		IntakeError: s.IntakeError(q.Name),
		LockGroup:   q.LockGroup,
	}
	status.Created = m.find(definedPrefix + q.Name)
	if status.Created != nil {
		status.Created.Text = "" // the settings, which are no reason
	}
	if q.unlisted {
		status.Because = &Control{At: q.conn.now().UTC(), Text: "it is in no queue file here"}
	}
	answers, err := q.askAll(ctx, machine.Command{Schedules: true})
	if err != nil {
		status.Missing = err.Error()
	}
	worked := slices.ContainsFunc(answers, func(a machine.Answer) bool { return a.Worked })
	if status.State == Running && status.Created != nil && !s.hasHandler(q.Handler) && err == nil && !worked {
		status.State = NoHandler
		status.Because = &Control{At: q.definition.At, Text: fmt.Sprintf("no worker that runs has the handler %q, "+
			"so its jobs wait; start one that has it, or correct the name with `weir queue change`", q.Handler)}
	}
	status.Logs = logBacklog(answers)
	var runnable int64
	for _, a := range answers {
		runnable += a.Runnable
		status.Counts.Add(a.Counts)
		status.Schedules = append(status.Schedules, a.Schedules...)
	}
	status.Waiting = q.waiting(runnable)
	status.DesiredWorkers = q.desiredWorkers(status.Counts.Running, status.Waiting)
	slices.SortFunc(status.Schedules, func(a, b machine.ScheduleState) int { return cmp.Compare(a.Name, b.Name) })
	return status, nil
}

// Statuses returns the Status of every queue that has settings or topics, by name.
func (s *Service) Statuses(ctx context.Context) ([]Status, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	deployed, err := conn.partitionCounts(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(s.queueNames(conn.controls()), maps.Keys(deployed))
	names = slices.DeleteFunc(names, isLockGroup)
	slices.Sort(names)
	names = slices.Compact(names)
	all := make([]Status, len(names))
	errs := make([]error, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { all[i], errs[i] = s.Status(ctx, name) })
	}
	asking.Wait()
	return all, cmp.Or(errs...)
}

// Local returns the counts of the partitions that run in this process, by queue.
func (s *Service) Local() map[string]machine.Counts {
	all := map[string]machine.Counts{}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn != nil {
		s.conn.eachUsersQueue(func(q *queue) {
			var sum machine.Counts
			for i := range q.runners {
				if p := q.runners[i].Load(); p != nil && q.worker.Load() != nil {
					sum.Add(valueOf(p.counts.Load()))
				}
			}
			all[q.Name] = sum
		})
	}
	return all
}
