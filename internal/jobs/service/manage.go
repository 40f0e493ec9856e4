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
	conn := q.conn
	switch verb {
	case "pause":
		return conn.setControls(ctx, conn.newControl(by, reason), pausedPrefix+queue)
	case "disable":
		return conn.setControls(ctx, conn.newControl(by, reason), disabledPrefix+queue)
	case "resume":
		return conn.setControls(ctx, nil, pausedPrefix+queue)
	case "enable":
		return conn.setControls(ctx, nil, pausedPrefix+queue, disabledPrefix+queue, deletingPrefix+queue)
	}
	return errs.Newf(errs.ErrInvalid, "%q is not one of pause, resume, disable and enable", verb)
}

// Hold keeps the jobs of all queues from becoming due, or lets them again.
func (s *Service) Hold(ctx context.Context, hold bool, by, reason string) error {
	conn, err := s.connected(ctx)
	if err = cmp.Or(err, checkText("reason", reason, maxReasonBytes)); err != nil {
		return err
	}
	if !hold {
		return conn.setControls(ctx, nil, heldKey)
	}
	return conn.setControls(ctx, conn.newControl(by, reason), heldKey)
}

// Delete deletes a queue that has only history. It is safe to interrupt and repeat.
func (s *Service) Delete(ctx context.Context, name, by string) error {
	q, err := s.queue(ctx, name)
	if err != nil {
		return err
	}
	if s.config.Queues[name] != nil {
		return errs.Newf(errs.ErrConflict, "queue %s is the standard queue or is in the queue file, "+
			"so it would be created again; take it out of the file first", name)
	}
	conn := q.conn
	if err := q.checkEmpty(ctx); err != nil {
		return err
	}
	if err := conn.setControls(ctx, conn.newControl(by, "it is being deleted"), deletingPrefix+name); err != nil {
		return err
	}
	if err := q.checkEmpty(ctx); err != nil { // now that no more can come
		return errors.Join(err, conn.setControls(ctx, nil, deletingPrefix+name))
	}
	if err := conn.setControls(ctx, nil, definedPrefix+name, pausedPrefix+name, disabledPrefix+name); err != nil {
		return err
	}
	conn.queues.CompareAndDelete(name, q)
	q.retire()
	if err := conn.log.Delete(ctx, q.table, q.address.Stream); err != nil {
		return err
	}
	return conn.setControls(ctx, nil, deletingPrefix+name)
}

// checkEmpty fails unless every partition answers that it has only done and cancelled jobs.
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
