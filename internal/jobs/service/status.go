package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"example.com/weir/internal/jobs/machine"
)

// State is whether a queue starts jobs.
type State string

// The states. All of them take new jobs.
const (
	Running  State = "Running"
	Paused   State = "Paused"
	Enabled  State = "Enabled" // and outside its calendar
	Disabled State = "Disabled"
	Virtual  State = "Virtual"
)

func (q *queue) state(m controls) State {
	switch {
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
	Name    string   `json:"name"`
	State   State    `json:"state"`
	Because *Control `json:"because,omitempty"`
	Held    *Control `json:"held,omitempty"`
	Created *Control `json:"created,omitempty"` // unless it is from a file

	Topic       string `json:"topic"`
	Partitions  int    `json:"partitions"`
	Handler     string `json:"handler,omitempty"`
	Threads     int    `json:"threads"`
	NodeType    string `json:"node_type,omitempty"`
	MaxAttempts int    `json:"max_attempts"`
	Backoff     string `json:"backoff"`
	Timeout     string `json:"timeout"`
	Rate        string `json:"rate,omitempty"`

	Waiting        int64 `json:"waiting" jsonschema:"ready jobs that could start now, given a thread"`
	DesiredWorkers int   `json:"desired_workers" jsonschema:"that the waiting and running jobs call for"`

	Counts    machine.Counts          `json:"counts"`
	Schedules []machine.ScheduleState `json:"schedules,omitempty"`
	Missing   string                  `json:"missing,omitempty"` // why the counts leave something out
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
		Topic:       q.address.Stream,
		Partitions:  len(q.runners),
		Handler:     q.Handler,
		Threads:     q.Threads,
		NodeType:    q.NodeType,
		MaxAttempts: q.MaxAttempts,
		Backoff:     q.Backoff.String() + " to " + q.MostBackoff.String(),
		Timeout:     q.Timeout.String(),
		Rate:        q.Rate,
	}
	status.Created = m.find(definedPrefix + q.Name)
	if status.Created != nil {
		status.Created.Text = "" // the settings, which are no reason
	}
	if q.unlisted {
		status.Because = &Control{At: q.conn.now().UTC(), Text: "it is in no queue file here"}
	}
	answers, err := q.askAll(ctx, machine.Command{})
	if err != nil {
		status.Missing = err.Error()
	}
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
	names := slices.AppendSeq(s.names(conn.controls()), maps.Keys(deployed))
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
		s.conn.eachQueue(func(q *queue) {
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
