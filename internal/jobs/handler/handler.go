// Package handler runs one attempt at a job: as a command, as an HTTP request, or as a message to SQS.
//
// What is run comes only from a queue file. Of a job, the arguments go in as the
// input, and the rest as variables or escaped headers.
package handler

import (
	"context"
	"errors"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// Func runs a job whose Args are set. It must return soon after ctx ends.
type Func func(ctx context.Context, job *machine.Job) error

// New returns the handler that a queue file describes.
func New(h *profiles.Handler) Func {
	if h.Exec != nil {
		return command{h}.run
	}
	if h.SQS != nil {
		return newSQS(h.SQS).run
	}
	return newEndpoint(h).run
}

// Ending is an error that says what is to become of the job.
type Ending struct {
	Outcome machine.Outcome
	After   time.Duration
	Err     error
}

func (e *Ending) Error() string { return e.Err.Error() }
func (e *Ending) Unwrap() error { return e.Err }

// MostWait is the longest that a handler can put off a job's next attempt.
const MostWait = 366 * 24 * time.Hour

// Snooze returns the error that puts a job off, at no cost to its attempts.
func Snooze(after time.Duration) error { return &Ending{machine.Snoozed, after, errors.New("snoozed")} }

// Result says what a handler's error comes to.
func Result(err error) machine.Result {
	if err == nil {
		return machine.Result{Outcome: machine.Succeeded}
	}
	ending := &Ending{Outcome: machine.Failed}
	errors.As(err, &ending)
	return machine.Result{Outcome: ending.Outcome, Error: err.Error(), After: min(max(0, ending.After), MostWait)}
}
