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

func (q *queue) state(m marks) State {
	switch {
	case q.unlisted || m.has(disabled+q.Name) || m.has(deleting+q.Name):
		return Disabled
	case m.has(paused + q.Name):
		return Paused
	case !q.Calendar.Active(q.link.Now()):
		return Enabled
	case q.Virtual:
		return Virtual
	}
	return Running
}

// Status is a queue as it stands.
type Status struct {
	Name    string `json:"name"`
	State   State  `json:"state"`
	Because *Mark  `json:"because,omitempty"`
	Held    *Mark  `json:"held,omitempty"`
	Created *Mark  `json:"created,omitempty"` // unless it is from a file

	Topic       string `json:"topic"`
	Partitions  int    `json:"partitions"`
	Handler     string `json:"handler,omitempty"`
	Threads     int    `json:"threads"`
	NodeType    string `json:"node_type,omitempty"`
	MaxAttempts int    `json:"max_attempts"`
	Backoff     string `json:"backoff"`
	Timeout     string `json:"timeout"`
	Rate        string `json:"rate,omitempty"`

	Counts    machine.Counts          `json:"counts"`
	Schedules []machine.ScheduleState `json:"schedules,omitempty"`
	Missing   string                  `json:"missing,omitempty"` // why the counts leave something out
}

// Status asks all of a queue's partitions.
func (s *Service) Status(ctx context.Context, queue string) (Status, error) {
	q, err := s.queue(ctx, queue)
	if err != nil {
		return Status{}, err
	}
	m := q.link.marks()
	find := func(key string) *Mark {
		if mark, ok := m[key]; ok {
			return &mark
		}
		return nil
	}
	status := Status{
		Name:        q.Name,
		State:       q.state(m),
		Because:     cmp.Or(find(deleting+q.Name), find(disabled+q.Name), find(paused+q.Name)),
		Held:        find(held),
		Topic:       q.address.Stream,
		Partitions:  len(q.parts),
		Handler:     q.Handler,
		Threads:     q.Threads,
		NodeType:    q.NodeType,
		MaxAttempts: q.MaxAttempts,
		Backoff:     q.Backoff.String() + " to " + q.MostBackoff.String(),
		Timeout:     q.Timeout.String(),
		Rate:        q.Rate,
	}
	status.Created = find(defined + q.Name)
	if status.Created != nil {
		status.Created.Text = ""
	}
	if q.unlisted {
		status.Because = &Mark{At: q.link.Now().UTC(), Text: "it is in no queue file here"}
	}
	answers, err := q.askAll(ctx, machine.Command{})
	if err != nil {
		status.Missing = err.Error()
	}
	for _, a := range answers {
		status.Counts.Add(a.Counts)
		status.Schedules = append(status.Schedules, a.Schedules...)
	}
	slices.SortFunc(status.Schedules, func(a, b machine.ScheduleState) int { return cmp.Compare(a.Name, b.Name) })
	return status, nil
}

// Statuses returns those of all queues, by name.
func (s *Service) Statuses(ctx context.Context) ([]Status, error) {
	l, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	deployed, err := l.deployed(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(s.names(l.marks()), maps.Keys(deployed)))))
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
	if s.link != nil {
		s.link.eachQueue(func(q *queue) {
			var sum machine.Counts
			for i := range q.parts {
				if p := q.parts[i].Load(); p != nil && q.worker.Load() != nil {
					sum.Add(valueOf(p.counts.Load()))
				}
			}
			all[q.Name] = sum
		})
	}
	return all
}
