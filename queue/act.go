package queue

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/weir/internal/jobs/machine"
)

// Change is what to change in a job. A zero field is left as it is.
type Change struct {
	Args     any
	Label    *string
	Priority *int
	RunAt    time.Time
}

// Update changes a job that is not running, done or cancelled. For any other it fails with ErrConflict.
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

// Cancel cancels a job that is delayed, ready or retrying. For any other it fails with ErrConflict.
func (c *Client) Cancel(ctx context.Context, job Ref) error {
	return c.act(ctx, job, machine.Action{Verb: machine.Cancel})
}

// Retry gives a broken job its attempts again, or ends a job's backoff. For any other it fails with ErrConflict.
func (c *Client) Retry(ctx context.Context, job Ref) error {
	return c.act(ctx, job, machine.Action{Verb: machine.Retry})
}

func (c *Client) act(ctx context.Context, job Ref, action machine.Action) error {
	if job.ID == "" { // or it would apply to all
		return fmt.Errorf("%w: the Ref has no ID", ErrInvalid)
	}
	_, err := c.client.Act(ctx, cmp.Or(job.Queue, Standard), machine.Filter{ID: job.ID, Key: job.Key}, action, "")
	return err
}
