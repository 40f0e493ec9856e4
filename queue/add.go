package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/jobs/machine"
)

// New is a job to add. Every field is optional, but for Handler in the standard queue.
type New struct {
	Queue   string // the default is Standard
	Handler string
	// Args is stored as JSON when the job is added, and later changes to it do not show.
	Args any
	// Loader names a Loader that turns Args into the handler's arguments at each attempt.
	Loader string
	// ID makes adding idempotent: a job with the ID and Key of one that the queue has is dropped.
	ID string
	// Key makes jobs run one at a time, in order.
	Key      string
	Label    string
	Priority int // the highest runs first
	// RunAt or Delay put the job off.
	RunAt time.Time
	Delay time.Duration
	// Replace has the job take the place of a waiting one with its ID and Key. If that one has started or
	// finished, this is added all the same.
	Replace bool
	// Schedule names a recurrence, such as daily-at-8, on which the job then repeats until it is cancelled.
	Schedule string
	// By is who enqueues; the default is the process's user. As is one of the queue's identities to run for instead.
	By, As string
}

// convert returns a new job as the queues take it. It has its id even with an error.
func (c *Client) convert(n New) (j machine.Job, err error) {
	j = machine.Job{
		Queue:    cmp.Or(n.Queue, Standard),
		Handler:  n.Handler,
		Loader:   n.Loader,
		ID:       cmp.Or(n.ID, machine.NewID()),
		Key:      n.Key,
		Label:    n.Label,
		Priority: n.Priority,
		RunAt:    n.RunAt,
		Replace:  n.Replace,
		Schedule: n.Schedule,
		By:       cmp.Or(n.By, c.user),
		As:       n.As,
	}
	if n.Replace && n.ID == "" {
		return j, fmt.Errorf("%w: a job that replaces another must have that one's ID", ErrInvalid)
	}
	if n.Delay != 0 && !n.RunAt.IsZero() {
		return j, fmt.Errorf("%w: give either RunAt or Delay", ErrInvalid)
	}
	if n.Delay != 0 {
		j.RunAt = c.client.Options().Now().Add(n.Delay)
	}
	j.Args, err = marshal(n.Args)
	return j, err
}

// marshal returns arguments as JSON, and nil for none.
func marshal(args any) (json.RawMessage, error) {
	if args == nil {
		return nil, nil
	}
	text, err := json.Marshal(args)
	if err != nil {
		return nil, fmt.Errorf("%w arguments: %w", ErrInvalid, err)
	}
	return text, nil
}

// Add adds a job, and returns its id once it is durable.
func (c *Client) Add(ctx context.Context, job New) (id string, err error) {
	b := c.Batch()
	id = b.Add(job)
	return id, b.Commit(ctx)
}

// Batch gathers jobs, for any queues, to add them all or none. Call Add for each, and then Commit. It
// is for one goroutine.
type Batch struct {
	owner *Client
	jobs  []machine.Job
	err   error
}

// Batch returns an empty Batch. To add none of its jobs, just drop it.
func (c *Client) Batch() *Batch { return &Batch{owner: c} }

// Add puts a job in the Batch, and returns the id that it will have. Commit reports what is wrong with it.
func (b *Batch) Add(job New) (id string) {
	j, err := b.owner.convert(job)
	if len(b.jobs) == cap(b.jobs) { // append grows a long slice only a little, and jobs are large
		b.jobs = slices.Grow(b.jobs, len(b.jobs))
	}
	b.jobs = append(b.jobs, j)
	b.err = cmp.Or(b.err, err)
	return j.ID
}

// Commit adds up to 100,000 jobs, and empties the Batch. After ErrUnavailable it
// can be called again, and adds nothing twice.
func (b *Batch) Commit(ctx context.Context) error {
	err := b.err
	if err == nil {
		err = b.owner.client.Enqueue(ctx, b.jobs)
	}
	if err == nil {
		clear(b.jobs)
		b.jobs = b.jobs[:0]
	}
	return err
}
