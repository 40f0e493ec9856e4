package queue

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"example.com/weir/internal/jobs/handler"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

// Job is one attempt at a job, with arguments of type T.
type Job[T any] struct {
	ID, Queue, Key, Label string
	Attempt               int // from 1
	Args                  T
	// EnqueuedBy is who added it. Identity is whom it runs for: the same, or the alternate that was asked for.
	EnqueuedBy, Identity string
	EnqueuedAt           time.Time
}

// Code is a handler or a loader, and its name. Handler and Loader make one, and Register puts it to use.
type Code struct{ code service.Code }

// Handler names a function that runs jobs. It succeeds by returning nil. An error
// or a panic costs an attempt, and arguments that do not fit T break the job. It must
// return soon after ctx ends: at the timeout, or when the job may start elsewhere.
func Handler[T any](name string, run func(ctx context.Context, job Job[T]) error) Code {
	attempt := func(ctx context.Context, j *machine.Job) error {
		job, err := jobOf[T](j)
		if err != nil {
			return err
		}
		return run(ctx, job)
	}
	return Code{service.Code{Name: name, Handler: attempt}}
}

// HandlerWithResult is Handler for a function that has a result. The job keeps that as JSON, in [Info].
// Of over 16 kB it keeps the beginning, as a string.
func HandlerWithResult[T, R any](name string, run func(ctx context.Context, job Job[T]) (R, error)) Code {
	attempt := func(ctx context.Context, j *machine.Job) error {
		job, err := jobOf[T](j)
		if err != nil {
			return err
		}
		result, err := run(ctx, job)
		if err != nil {
			return err
		}
		text, err := json.Marshal(result)
		if err != nil { // the work is done, and must not be done again
			text = fmt.Appendf(nil, "the result is not kept: %v", err)
		}
		j.Result = handler.AsResult(text)
		return nil
	}
	return Code{service.Code{Name: name, Handler: attempt}}
}

func jobOf[T any](j *machine.Job) (Job[T], error) {
	job := Job[T]{
		ID:         j.ID,
		Queue:      j.Queue,
		Key:        j.Key,
		Label:      j.Label,
		Attempt:    j.Attempts,
		EnqueuedBy: j.By,
		Identity:   j.Identity(),
		EnqueuedAt: j.EnqueuedAt,
	}
	if err := json.Unmarshal(j.Args, &job.Args); err != nil {
		return job, Fail(fmt.Errorf("the arguments do not fit the handler: %w", err))
	}
	return job, nil
}

// Loader names a function that reads a job's arguments fresh, from the reference
// that the job holds. Its errors count as the handler's.
func Loader[Reference, T any](name string, load func(ctx context.Context, reference Reference) (T, error)) Code {
	return Code{service.Code{Name: name, Loader: func(ctx context.Context, stored []byte) ([]byte, error) {
		var reference Reference
		if err := json.Unmarshal(stored, &reference); err != nil {
			return nil, Fail(fmt.Errorf("the reference does not fit the loader: %w", err))
		}
		args, err := load(ctx, reference)
		if err != nil {
			return nil, err
		}
		return json.Marshal(args)
	}}}
}

// Register gives code to every Client that is opened later, and to the commands of
// package workflow/command. It panics if a name is taken.
func Register(code ...Code) {
	for _, c := range code {
		service.Register(c.code)
	}
}

// Register gives code to this Client alone. Call it before Work.
func (c *Client) Register(code ...Code) error {
	for _, one := range code {
		if err := c.client.Register(one.code); err != nil {
			return err
		}
	}
	return nil
}

// Snooze is the error that puts a job off, at no cost to its attempts. It keeps its turn.
func Snooze(after time.Duration) error { return handler.Snooze(after) }

// Fail makes an error one that breaks the job, with no further attempt.
func Fail(err error) error {
	if err == nil {
		return nil
	}
	return &handler.Ending{Outcome: machine.Fatal, Err: err}
}
