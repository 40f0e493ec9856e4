package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"example.com/weir/internal/jobs/machine"
)

// Ref names a job, by default in the standard queue. Key is needed only if jobs with other keys have the same
// ID, but saves asking every partition.
type Ref struct{ Queue, ID, Key string }

// Get returns a job as it stands. It fails with ErrNotFound if the queue has no such job,
// and with ErrConflict if the Ref fits several.
func (c *Client) Get(ctx context.Context, job Ref) (Info, error) {
	j, err := c.client.Get(ctx, cmp.Or(job.Queue, Standard), job.ID, job.Key)
	return infoOf(&j), err
}

// Count counts the jobs of a queue, or with no name, of the standard queue. With
// ErrUnavailable, the counts are those of the partitions that answered.
func (c *Client) Count(ctx context.Context, queue string) (Counts, error) {
	status, err := c.client.Status(ctx, cmp.Or(queue, Standard))
	if err == nil && status.Missing != "" {
		err = fmt.Errorf("%w: %s", ErrUnavailable, status.Missing)
	}
	return Counts(status.Counts), err
}

// Counts are a queue's jobs by state, and its attempts so far.
type Counts struct {
	Delayed   int64 `json:"delayed"`
	Ready     int64 `json:"ready"`
	Running   int64 `json:"running"`
	Retrying  int64 `json:"retrying"`
	Done      int64 `json:"done"`
	Broken    int64 `json:"broken"`
	Cancelled int64 `json:"cancelled"`
	Succeeded int64 `json:"attempts_succeeded"`
	Failed    int64 `json:"attempts_failed"`
}

// State is where a job stands.
type State string

// The states of a job. One that is done, broken or cancelled is finished.
const (
	Delayed   State = "delayed"  // its time has not come, or it has snoozed
	Ready     State = "ready"    // it waits for a thread, or for its turn among the jobs with its key
	Running   State = "running"  // an attempt is under way
	Retrying  State = "retrying" // an attempt has failed, and it waits for the next
	Done      State = "done"
	Broken    State = "broken" // it has failed for good, unless someone retries it
	Cancelled State = "cancelled"
)

// Info is a job as it stood when it was read. Changing it changes nothing in the queue.
type Info struct {
	// These are as in New.
	ID       string          `json:"id"`
	Queue    string          `json:"queue"`
	Key      string          `json:"key,omitempty"`
	Label    string          `json:"label,omitempty"`
	Handler  string          `json:"handler,omitempty"`
	Loader   string          `json:"loader,omitempty"`
	Priority int             `json:"priority"`
	Args     json.RawMessage `json:"args,omitempty"`
	Large    Large           `json:"large,omitzero"` // in place of Args, if they are a large message
	By       string          `json:"enqueued_by,omitempty"`
	As       string          `json:"as,omitempty"`
	Schedule string          `json:"schedule,omitempty"`
	Replace  bool            `json:"replace,omitempty"`

	State    State           `json:"state"`
	Locks    bool            `json:"locks,omitempty"`   // it takes its turn among the jobs with its key
	Blocked  bool            `json:"blocked,omitempty"` // it is ready, but that turn has not come
	Urgent   bool            `json:"urgent,omitempty"`  // it starts whatever holds its queue back
	Attempts int             `json:"attempts"`
	Error    string          `json:"error"`              // of the last attempt
	Failures []Failure       `json:"failures,omitempty"` // the oldest first
	Worker   string          `json:"worker,omitempty"`   // of the last attempt
	Result   json.RawMessage `json:"result,omitempty"`   // that the handler gave, once the job is done

	EnqueuedAt time.Time `json:"enqueued_at"`
	RunAt      time.Time `json:"run_at,omitzero"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

func infoOf(j *machine.Job) Info {
	info := Info{
		ID:         j.ID,
		Queue:      j.Queue,
		Key:        j.Key,
		Label:      j.Label,
		Handler:    j.Handler,
		Loader:     j.Loader,
		Priority:   j.Priority,
		Args:       j.Args,
		Large:      Large{Name: j.Large.Name, Bytes: j.Large.Bytes},
		By:         j.By,
		As:         j.As,
		Schedule:   j.Schedule,
		Replace:    j.Replace,
		Result:     j.Result,
		State:      State(j.State),
		Locks:      j.Locks,
		Blocked:    j.Blocked,
		Urgent:     j.Urgent,
		Attempts:   j.Attempts,
		Error:      j.Error,
		Worker:     j.Worker,
		EnqueuedAt: j.EnqueuedAt,
		RunAt:      j.RunAt,
		StartedAt:  j.StartedAt,
		FinishedAt: j.FinishedAt,
	}
	for _, failure := range j.Failures {
		info.Failures = append(info.Failures, Failure(failure))
	}
	return info
}

// Failure is an attempt that failed.
type Failure struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Worker  string    `json:"worker,omitempty"`
	Error   string    `json:"error"`
}

// Large stands for arguments that are in the repository of large messages.
type Large struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}
