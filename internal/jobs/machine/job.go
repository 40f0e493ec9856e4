package machine

import (
	"encoding/json"
	"time"

	"github.com/google/uuid"

	"example.com/weir/internal/record"
	"example.com/weir/profiles"
)

// State is where a job stands.
type State string

// The states. A job that is done, broken or cancelled is finished.
const (
	Delayed   State = "delayed"
	Ready     State = "ready"
	Running   State = "running"
	Retrying  State = "retrying"
	Done      State = "done"
	Broken    State = "broken"
	Cancelled State = "cancelled"
)

// States lists them all.
func States() []State { return []State{Delayed, Ready, Running, Retrying, Done, Broken, Cancelled} }

// Job is a job as it stands.
type Job struct {
	ID       string          `json:"id"`
	Queue    string          `json:"queue"`
	Key      string          `json:"key,omitempty"`
	Label    string          `json:"label,omitempty"`
	Handler  string          `json:"handler,omitempty"`
	Loader   string          `json:"loader,omitempty"` // turns Args into the handler's, at each attempt
	Priority int             `json:"priority"`         // the highest runs first
	Args     json.RawMessage `json:"args,omitempty"`
	Large    Large           `json:"large,omitzero"` // in place of Args
	By       string          `json:"enqueued_by,omitempty"`
	As       string          `json:"as,omitempty"`
	// Schedule names the Recurrence on which the job repeats.
	Schedule   string              `json:"schedule,omitempty"`
	Recurrence profiles.Recurrence `json:"-"`
	// Replace has a new job take the place of one with its id and key.
	Replace bool `json:"replace,omitempty"`
	// Submission tells a job that replaces from the same one arriving again. No other job has one.
	Submission uint64 `json:"-"`
	// Due is when the job was added or became due, in microseconds. Jobs of one priority start in that order.
	Due int64 `json:"-"`
	// Sensitive is what the job has brought from another queue or a workflow. Its queue may hide more.
	Sensitive record.Sensitive `json:"sensitive,omitzero"`

	State    State           `json:"state"`
	Locks    bool            `json:"locks,omitempty"`   // it takes its turn among the jobs with its key
	Blocked  bool            `json:"blocked,omitempty"` // it is ready, but that turn has not come
	Urgent   bool            `json:"urgent,omitempty"`  // it starts whatever holds its queue back
	Attempts int             `json:"attempts"`
	Error    string          `json:"error"` // of the last attempt
	Failures []Failure       `json:"failures,omitempty"`
	Worker   string          `json:"worker,omitempty"` // of the last attempt
	Result   json.RawMessage `json:"result,omitempty"` // that the handler gave, once the job is done

	EnqueuedAt time.Time `json:"enqueued_at"`
	RunAt      time.Time `json:"run_at,omitzero"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	at                  Position
	turn                uint64 // in its key's line, from 1, while it is in that
	attemptsBeforeRetry int    // which do not count towards its limit, as a person has retried it since
	leased              bool
	occurrence          time.Time // of a job that repeats: when it was first due this time
	replaced            []uint64  // the latest Submissions whose place it has taken
	paced               bool      // it is delayed only by its key's rate
	superseded          bool      // another has taken its place as it ran, so it gets no further attempt
}

// Large stands for arguments that are in the repository.
type Large struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	Hash  uint64 `json:"-"`
}

// Failure is an attempt that failed.
type Failure struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Worker  string    `json:"worker,omitempty"`
	Error   string    `json:"error"`
}

// NewID returns an id. Ids are in order of time, which keeps new jobs together on disk.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// Identity is whom the job runs for.
func (j *Job) Identity() string {
	if j.As != "" {
		return j.As
	}
	return j.By
}

// finished reports whether the job is done, broken or cancelled.
func (j *Job) finished() bool { return j.at.index >= broken }

// arrivedBroken reports whether the job was refused on its way to its queue, and has not been retried.
func (j *Job) arrivedBroken() bool { return j.State == Broken && j.Attempts == 0 }

// ref is a job's identity in its queue: its id and its key. An id holds no control character.
func (j *Job) ref() string { return j.ID + "\x00" + j.Key }
