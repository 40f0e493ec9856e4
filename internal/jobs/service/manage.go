package service

import (
	"cmp"
	"context"
	"errors"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

const maxReasonBytes = 1000

// Switch pauses, resumes, disables or enables a queue. Enabling also resumes.
func (s *Service) Switch(ctx context.Context, queue, verb, by, reason string) error {
	q, err := s.queue(ctx, queue)
	if err = cmp.Or(err, checkText("reason", reason, maxReasonBytes)); err != nil {
		return err
	}
	conn := q.conn
	if err := conn.readControls(ctx); err != nil {
		return err
	}
	change := Change{By: by, Action: verb, Queue: queue, Reason: reason}
	switch {
	case verb == "pause":
		return conn.setMark(ctx, change, pausedPrefix+queue)
	case verb == "disable":
		return conn.setMark(ctx, change, disabledPrefix+queue)
	case verb != "resume" && verb != "enable":
		return errs.Newf(errs.ErrInvalid, "%q is not one of pause, resume, disable and enable", verb)
	case q.unlisted:
		return errs.Newf(errs.ErrConflict, "queue %s is in no queue file here, so it stays disabled; "+
			"put it back in the file, or move its jobs to another queue", queue)
	case verb == "resume":
		return conn.changeControls(ctx, change, nil, pausedPrefix+queue)
	}
	return conn.changeControls(ctx, change, nil, pausedPrefix+queue, disabledPrefix+queue, deletingPrefix+queue)
}

// Hold keeps the jobs of a queue from becoming due, or lets them again. With no name, it is for all queues
// together, which leaves each one's own hold as it is.
func (s *Service) Hold(ctx context.Context, queue string, hold bool, by, reason string) error {
	conn, err := s.connected(ctx)
	if err = cmp.Or(err, checkText("reason", reason, maxReasonBytes)); err != nil {
		return err
	}
	key := heldKey
	if queue != "" {
		key = heldPrefix + queue
		_, err = s.queue(ctx, queue)
	}
	if err = cmp.Or(err, conn.readControls(ctx)); err != nil {
		return err
	}
	if !hold {
		return conn.changeControls(ctx, Change{By: by, Action: "release", Queue: queue}, nil, key)
	}
	change := Change{By: by, Action: "hold", Queue: queue, Reason: reason}
	return conn.setMark(ctx, change, key)
}

// Delete deletes a queue that has only history. It is safe to interrupt and repeat.
func (s *Service) Delete(ctx context.Context, name, by string) error {
	conn, err := s.connected(ctx)
	if err == nil {
		err = conn.readControls(ctx) // as another node may just have deleted it
	}
	if err != nil {
		return err
	}
	q, err := conn.queue(ctx, name)
	if err != nil {
		return err
	}
	if s.config.Queues[name] != nil {
		return errs.Newf(errs.ErrConflict, "queue %s is the standard queue or is in the queue file, "+
			"so it would be created again; take it out of the file first", name)
	}
	if schedules := q.schedulesByName(); len(schedules) > 0 {
		return errs.Newf(errs.ErrConflict, "queue %s still has the schedule %s; delete that first",
			name, schedules[0].Name)
	}
	if err := q.checkEmpty(ctx); err != nil {
		return err
	}
	if err := conn.setControls(ctx, conn.newControl(by, "it is being deleted"), deletingPrefix+name); err != nil {
		return err
	}
	if err := q.checkEmpty(ctx); err != nil { // now that no more can come
		return errors.Join(err, conn.setControls(ctx, nil, deletingPrefix+name))
	}
	var txn txlog.Txn
	conn.putControls(&txn, nil, definedPrefix+name, overriddenPrefix+name, pausedPrefix+name, disabledPrefix+name)
	conn.putControls(&txn, nil, heldPrefix+name, receivingPrefix+name)
	if err := conn.commitChange(ctx, &txn, Change{By: by, Action: "drop", Queue: name}); err != nil {
		return err
	}
	conn.queues.CompareAndDelete(name, q)
	q.retire()
	if err := q.forgetTurns(ctx); err != nil {
		return err
	}
	if err := q.deleteLogTables(ctx); err != nil {
		return err
	}
	if err := q.deleteTopics(ctx); err != nil {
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
	return cmp.Or(err, q.checkLogsDelivered(answers))
}
