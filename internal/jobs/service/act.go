package service

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

// Acted is what an action came to.
type Acted struct {
	Changed int    `json:"changed"`
	Refused int    `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"` // for one of those
}

// Act applies an action to the job with the filter's id, or else to all that match and
// that it can apply to. to names the queue for a move.
func (s *Service) Act(
	ctx context.Context, queue string, f machine.Filter, action machine.Action, to string,
) (total Acted, err error) {
	q, err := s.queue(ctx, queue)
	if err == nil {
		err = q.prepareAction(ctx, f, &action, to)
	}
	if err != nil {
		return total, err
	}
	var mu sync.Mutex
	act := func(partition int) error {
		for f := f; ; {
			a, err := q.ask(ctx, partition, machine.Command{Filter: &f, Action: &action})
			mu.Lock()
			total.Changed += a.Changed
			total.Refused += a.Refused
			total.Reason = cmp.Or(total.Reason, a.Reason)
			mu.Unlock()
			f.From = a.Next
			if err != nil || a.Next == (machine.Position{}) {
				return err
			}
		}
	}
	if f.ID == "" {
		f.Before = s.now() // or it might never end
		actOnAll := func() error { return q.eachPartitionFor(f, act) }
		if action.Verb == machine.Move && f.Key == "" {
			err = q.conn.receiving(ctx, to, actOnAll)
		} else {
			err = actOnAll()
		}
		return total, err
	}
	j, err := s.Get(ctx, queue, f.ID, f.Key)
	f.Key, f.NoKey = j.Key, j.Key == ""
	if err == nil {
		err = q.eachPartitionFor(f, act) // with no key, a job whose id has a suffix is in another id's partition
	}
	if err == nil && total.Changed == 0 {
		if !f.AsOf.IsZero() && j.ChangedAt().After(f.AsOf) {
			total.Reason = fmt.Sprintf("job %s has changed since then, and is now %s", j.ID, j.State)
		}
		err = errs.Newf(errs.ErrConflict, "%s", cmp.Or(total.Reason, "the job is gone, or does not match"))
	}
	return total, err
}

// receiving holds a queue for the first seconds of a move to it. Each partition sends its jobs when it can,
// and they must not start before those that have waited longer have come.
func (conn *connection) receiving(ctx context.Context, name string, move func() error) error {
	const longest = 5 * time.Second
	if err := conn.setControls(ctx, &Control{At: time.Now().Add(longest)}, receivingPrefix+name); err != nil {
		return err
	}
	err := move()
	// The hold ends by itself if any of this fails.
	ctx, stop := context.WithTimeout(ctx, longest)
	defer stop()
	if q, unknown := conn.queue(ctx, name); unknown == nil {
		_, _ = q.askAll(ctx, machine.Command{}) // whose answers come after the jobs
		_ = conn.setControls(ctx, nil, receivingPrefix+name)
		_, _ = q.askAll(ctx, machine.Command{}) // in a round that releases them
	}
	return err
}

// prepareAction checks an action, and adds to it what the partitions must know of the queues' settings.
func (q *queue) prepareAction(ctx context.Context, f machine.Filter, action *machine.Action, to string) error {
	s := q.conn.Service
	switch action.Verb {
	case machine.Move:
		if to == "" || to == q.Name {
			return errs.Newf(errs.ErrInvalid, "name another queue to move to")
		}
		target, err := q.conn.accepting(ctx, to)
		if err == nil {
			q.aim(action, target)
		}
		return err
	case machine.Retry, machine.Run:
		q.aim(action, q)
	case machine.Edit:
		q.aim(action, q)
		if f.ID == "" {
			return errs.Newf(errs.ErrInvalid, "jobs are edited one at a time, by id")
		}
		if int64(len(action.Args)) > s.config.Large.Threshold {
			return errs.Newf(errs.ErrTooLarge, "edited arguments cannot be over large_messages.threshold; "+
				"cancel the job and add another")
		}
		return cmp.Or(s.checkArgs(action.Args), checkText("label", valueOf(action.Label), maxNameBytes),
			checkOrder(valueOf(action.Priority), valueOf(action.RunAt), s.now()))
	}
	if action.Verb.AppliesTo() == nil {
		return errs.Newf(errs.ErrInvalid, "%q is not one of cancel, delete, retry, run, move and edit", action.Verb)
	}
	return nil
}

// aim tells an action what the queue that its jobs are for asks of them.
func (q *queue) aim(action *machine.Action, target *queue) {
	action.To, action.Queue, action.LockGroup = target.address, target.Name, target.LockGroup
	action.LockedBy = q.Lock.Argument
	action.Sensitive = q.sensitive()
	action.Handler = target.Handler
	action.DueArgument = target.DueArgument
	action.Identities = target.Identities
	action.NeedsHandler = target.Name == profiles.StandardQueue
}

// valueOf returns what p points to, or the zero value for nil.
func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
