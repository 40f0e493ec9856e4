package queue

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/weir/internal/jobs/machine"
)

type (
	// Info is a job as it stands.
	Info = machine.Job
	// State is where a job stands.
	State = machine.State
	// Counts are a queue's jobs by state.
	Counts = machine.Counts
)

// The states of a job.
const (
	Delayed   = machine.Delayed
	Ready     = machine.Ready
	Running   = machine.Running
	Retrying  = machine.Retrying
	Done      = machine.Done
	Broken    = machine.Broken
	Cancelled = machine.Cancelled
)

// Ref names a job, by default in the standard queue. Key is needed only if jobs with other keys have the same
// ID, but saves asking every partition.
type Ref struct{ Queue, ID, Key string }

// Get returns a job.
func (c *Client) Get(ctx context.Context, job Ref) (Info, error) {
	return c.service.Get(ctx, cmp.Or(job.Queue, Standard), job.ID, job.Key)
}

// Count counts a queue's jobs.
func (c *Client) Count(ctx context.Context, queue string) (Counts, error) {
	status, err := c.service.Status(ctx, cmp.Or(queue, Standard))
	if err == nil && status.Missing != "" {
		err = fmt.Errorf("%w: %s", ErrUnavailable, status.Missing)
	}
	return status.Counts, err
}

// Change is what to change in a job. A zero field is left as it is.
type Change struct {
	Args     any
	Label    *string
	Priority *int
	RunAt    time.Time
}

// Update changes a job that is not running, done or cancelled.
func (c *Client) Update(ctx context.Context, job Ref, change Change) (err error) {
	action := machine.Action{Verb: machine.Edit, Label: change.Label, Priority: change.Priority}
	if !change.RunAt.IsZero() {
		action.RunAt = &change.RunAt
	}
	if action.Args, err = marshal(change.Args); err != nil {
		return err
	}
	return c.act(ctx, job, action)
}

// Cancel cancels a job that is waiting.
func (c *Client) Cancel(ctx context.Context, job Ref) error {
	return c.act(ctx, job, machine.Action{Verb: machine.Cancel})
}

// Retry gives a broken job its attempts again, or ends a job's backoff.
func (c *Client) Retry(ctx context.Context, job Ref) error {
	return c.act(ctx, job, machine.Action{Verb: machine.Retry})
}

func (c *Client) act(ctx context.Context, job Ref, action machine.Action) error {
	if job.ID == "" { // or it would apply to all
		return fmt.Errorf("%w: the Ref has no ID", ErrInvalid)
	}
	_, err := c.service.Act(ctx, cmp.Or(job.Queue, Standard), machine.Filter{ID: job.ID, Key: job.Key}, action, "")
	return err
}
