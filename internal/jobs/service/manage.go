package service

import (
	"cmp"
	"context"
	"errors"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
)

const maxReasonBytes = 1000

// Switch pauses, resumes, disables or enables a queue. Enabling also resumes.
func (s *Service) Switch(ctx context.Context, queue, verb, by, reason string) error {
	q, err := s.queue(ctx, queue)
	if err = cmp.Or(err, checkText("reason", reason, maxReasonBytes)); err != nil {
		return err
	}
	switch l := q.link; verb {
	case "pause":
		return l.set(ctx, l.mark(by, reason), paused+queue)
	case "disable":
		return l.set(ctx, l.mark(by, reason), disabled+queue)
	case "resume":
		return l.set(ctx, nil, paused+queue)
	case "enable":
		return l.set(ctx, nil, paused+queue, disabled+queue, deleting+queue)
	}
	return errs.Newf(errs.ErrInvalid, "%q is not one of pause, resume, disable and enable", verb)
}

// Hold keeps the jobs of all queues from becoming due, or lets them again.
func (s *Service) Hold(ctx context.Context, hold bool, by, reason string) error {
	l, err := s.connected(ctx)
	if err = cmp.Or(err, checkText("reason", reason, maxReasonBytes)); err != nil {
		return err
	}
	if !hold {
		return l.set(ctx, nil, held)
	}
	return l.set(ctx, l.mark(by, reason), held)
}

// Delete deletes a queue that has only history. It is safe to interrupt and repeat.
func (s *Service) Delete(ctx context.Context, name, by string) error {
	q, err := s.queue(ctx, name)
	if err != nil {
		return err
	}
	if s.config.Queues[name] != nil {
		return errs.Newf(errs.ErrConflict, "queue %s is the standard queue or is in the queue file, so it would be created again; take it out of the file first", name)
	}
	l := q.link
	if err := q.checkEmpty(ctx); err != nil {
		return err
	}
	if err := l.set(ctx, l.mark(by, "it is being deleted"), deleting+name); err != nil {
		return err
	}
	if err := q.checkEmpty(ctx); err != nil { // now that no more can come
		return errors.Join(err, l.set(ctx, nil, deleting+name))
	}
	if err := l.set(ctx, nil, defined+name, paused+name, disabled+name); err != nil {
		return err
	}
	l.queues.CompareAndDelete(name, q)
	q.retire()
	if err := l.Log.Delete(ctx, q.table, q.address.Stream); err != nil {
		return err
	}
	return l.set(ctx, nil, deleting+name)
}

func (q *queue) checkEmpty(ctx context.Context) error {
	answers, err := q.askAll(ctx, machine.Command{})
	var c machine.Counts
	for _, a := range answers {
		c.Add(a.Counts)
	}
	if n := c.Delayed + c.Ready + c.Running + c.Retrying + c.Broken; err == nil && n > 0 {
		return errs.Newf(errs.ErrConflict, "queue %s still has jobs (%d waiting or running, %d broken); "+
			"move or purge them first", q.Name, n-c.Broken, c.Broken)
	}
	return err
}
