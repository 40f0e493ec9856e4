package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Schedule adds a job at each tick of a cron expression. Its fields are the keys of a schedule in the
// queue file, and have the same defaults.
type Schedule struct {
	Cron     string `json:"cron"`
	Zone     string `json:"zone,omitempty"`
	Queue    string `json:"queue,omitempty"`
	Handler  string `json:"handler,omitempty"`
	Args     any    `json:"args,omitempty"`
	Label    string `json:"label,omitempty"`
	Priority int    `json:"priority,omitempty"`
	Overlap  string `json:"overlap,omitempty"` // skip, queue or allow
	Missed   string `json:"missed,omitempty"`  // once, skip or all
}

// ScheduleInfo is a schedule as it stood when it was read. Its Args are a json.RawMessage, or nil.
type ScheduleInfo struct {
	Schedule
	Name    string    `json:"name"`
	InFile  bool      `json:"in_file"` // so it can be paused and run, but not set or deleted
	Paused  bool      `json:"paused"`
	Next    time.Time `json:"next,omitzero"`
	LastJob string    `json:"last_job,omitempty"`
	Problem string    `json:"problem,omitempty"` // why its ticks make no jobs, or its next is not known
}

// SetSchedule makes a schedule, or replaces the one with that name. It is durable, so a program need not call
// this at each start, though that does no harm. For a name that is in a queue file it fails with ErrConflict.
func (c *Client) SetSchedule(ctx context.Context, name string, s Schedule) error {
	settings, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("%w arguments: %w", ErrInvalid, err)
	}
	return c.client.SetSchedule(ctx, name, string(settings), c.user)
}

// DeleteSchedule deletes a schedule that is in no file. The jobs that it has made stay.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	return c.client.DeleteSchedule(ctx, name, c.user)
}

// PauseSchedule lets a schedule's ticks pass with no job, until ResumeSchedule.
func (c *Client) PauseSchedule(ctx context.Context, name string) error {
	return c.client.PauseSchedule(ctx, name, true, c.user, "")
}

// ResumeSchedule ends a schedule's pause.
func (c *Client) ResumeSchedule(ctx context.Context, name string) error {
	return c.client.PauseSchedule(ctx, name, false, c.user, "")
}

// RunSchedule adds a schedule's job now, and returns its id.
func (c *Client) RunSchedule(ctx context.Context, name string) (id string, err error) {
	return c.client.RunSchedule(ctx, name, "", c.user)
}

// Schedules returns all schedules, by name.
func (c *Client) Schedules(ctx context.Context) ([]ScheduleInfo, error) {
	statuses, err := c.client.Schedules(ctx)
	var all []ScheduleInfo
	for _, s := range statuses {
		info := ScheduleInfo{
			Schedule: Schedule{
				Cron: s.Cron, Zone: s.Zone, Queue: s.Queue, Handler: s.Handler,
				Label: s.Label, Priority: s.Priority, Overlap: s.Overlap, Missed: s.Missed,
			},
			Name: s.Name, InFile: s.Created == nil, Paused: s.Paused != nil,
			Next: s.Next, LastJob: s.LastJob, Problem: s.Problem,
		}
		if s.Args != nil {
			info.Args = s.Args
		}
		all = append(all, info)
	}
	return all, err
}
