package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// This file is how every node keeps up with a queue that is rescaled or transferred. mover.go has the moving.

const layoutPrefix = table.ControlLayout

// layout says which topics a queue has, and how far a move has come. It is the text of a control, as JSON.
type layout struct {
	Generation int   `json:"generation"` // of the stream that takes its jobs
	Phase      phase `json:"phase,omitempty"`
	// Other is the generation that a rescale is for, and from copying on the one that it is from.
	Other int `json:"other,omitempty"`
	// Peer is the other log of a transfer, by the name that it has in the repository, and Place says where that is.
	Peer  string `json:"peer,omitempty"`
	Place string `json:"place,omitempty"`
}

// phase is a step of a move. A queue's partitions run only while it is settled.
type phase string

const (
	settled phase = ""

	stopping phase = "stopping" // running jobs end, and then the stream is sealed
	copying  phase = "copying"  // new jobs wait in the new stream

	leaving     phase = "leaving" // it takes no jobs, and is copied to the Peer
	handedOver  phase = "handed over"
	transferred phase = "transferred"

	reserved phase = "reserved" // for the Peer's jobs, if it turns out to have none
	filling  phase = "filling"  // its table is being written
	arriving phase = "arriving" // the copy is whole, and the Peer may have handed the queue over
)

// The states of a queue that is not at rest.
const (
	Moving      State = "Moving"
	Transferred State = "Transferred"
)

var errSuperseded = errors.New("is being rescaled or transferred")

func (m controls) layoutOf(queue string) (l layout) {
	if control, found := m[layoutPrefix+queue]; found && json.Unmarshal([]byte(control.Text), &l) != nil {
		l.Phase = "unknown" // so that nothing runs
	}
	return l
}

func (conn *connection) layoutOf(queue string) layout { return conn.controls().layoutOf(queue) }

// departed reports whether the queue belongs to another log, or is about to.
func (l layout) departed() bool {
	return l.Phase == leaving || l.Phase == handedOver || l.Phase == transferred
}

// incoming reports whether the queue is the target of a transfer.
func (l layout) incoming() bool {
	return l.Phase == reserved || l.Phase == filling || l.Phase == arriving
}

// atRest returns the layout with which the target of a transfer runs again.
func (l layout) atRest() layout { return layout{Generation: l.Generation, Other: l.Generation - 1} }

func (l layout) state() State {
	if l.Phase == transferred {
		return Transferred
	}
	return Moving
}

// refusal is the error for what cannot be done to a queue that is not settled.
func (l layout) refusal(queue string) error {
	const again = "; if that was interrupted, run `weir queue %s` again"
	switch l.Phase {
	case transferred:
		return errs.Newf(errs.ErrConflict, "queue %s has been transferred to %s; use it there", queue, l.Place)
	case leaving, handedOver:
		return errs.Newf(errs.ErrConflict, "queue %s is being transferred to %s"+again, queue, l.Place, "transfer")
	case reserved, filling, arriving:
		return errs.Newf(errs.ErrUnavailable, "queue %s is being transferred from %s"+again, queue, l.Place, "transfer")
	}
	return errs.Newf(errs.ErrUnavailable, "queue %s is being rescaled"+again, queue, "rescale")
}

// superseded reports whether the queue's layout has changed since it was opened, as far as this node has heard.
func (q *queue) superseded() bool { return q.laidOut != q.conn.controls()[layoutPrefix+q.Name] }

// own takes a partition, unless a move has begun. As it looks again afterwards, it either sees the move or is
// fenced by it.
func (q *queue) own(ctx context.Context, partition int) (txlog.Owner, error) {
	superseded := fmt.Errorf("%w, as queue %s %w", txlog.ErrLost, q.Name, errSuperseded)
	if q.superseded() {
		return nil, superseded
	}
	owner, err := q.conn.log.Own(ctx, q.table, partition)
	unread := q.conn.readControls(ctx)
	switch {
	case q.superseded(): // whose table may be gone
		unread = superseded
	case err != nil:
		return nil, err
	case unread == nil:
		return owner, nil
	default:
		unread = cmp.Or(ctx.Err(), errs.Mark(unread, txlog.ErrLost))
	}
	if err == nil {
		owner.Close()
	}
	return nil, unread
}

// movingDispatcher is the Dispatcher of a queue that is not settled. It commits new jobs, and refuses all else.
type movingDispatcher struct{ queue *queue }

func (d movingDispatcher) refusal() error { return d.queue.layout.refusal(d.queue.Name) }

func (d movingDispatcher) Submit(ctx context.Context, partition int, r txlog.Request) (committed bool, err error) {
	q := d.queue
	command := &r.(*request).command
	if len(command.Jobs) == 0 {
		return false, d.refusal()
	}
	err = q.conn.log.Send(ctx, &txlog.Txn{Messages: []txlog.Message{q.message(partition, command)}})
	return err == nil, err
}

func (d movingDispatcher) StandIn(context.Context, int) error     { return d.refusal() }
func (d movingDispatcher) RunAssigned(context.Context, int) error { return d.refusal() }
func (movingDispatcher) Joining() (resident []int, left func())   { return nil, func() {} }
func (movingDispatcher) Close()                                   {}

// deliver commits jobs that were admitted, all or none.
func (conn *connection) deliver(ctx context.Context, batch []machine.Job) error {
	return conn.followMoves(ctx, func() error { return conn.sendJobs(ctx, batch) })
}

// deliverOne commits a job that was admitted, and reports whether it is new to its queue.
func (conn *connection) deliverOne(ctx context.Context, j machine.Job, patience time.Duration) (added bool, err error) {
	err = conn.followMoves(ctx, func() (err error) {
		added, err = conn.sendJob(ctx, j, patience)
		return err
	})
	return added, err
}

// followMoves calls send again if a queue has left the address that it used, once the controls say where to.
func (conn *connection) followMoves(ctx context.Context, send func() error) error {
	patience := cmp.Or(conn.options.Kafka.Timeout, time.Minute)
	for began := time.Now(); ; {
		used := conn.controlView.current.Load()
		err := send()
		if errors.Is(err, errSuperseded) {
			continue
		}
		if !errors.Is(err, txlog.ErrSealed) {
			return err
		}
		for conn.readControls(ctx) != nil || conn.controlView.current.Load() == used {
			if retry.Sleep(ctx, 20*time.Millisecond) != nil || time.Since(began) > patience {
				return errs.Newf(errs.ErrUnavailable, "a queue is being rescaled, and has no stream for new jobs yet; "+
					"if that was interrupted, run `weir queue rescale` again")
			}
		}
	}
}

// askOfLease gives a result or a renewal to the partition that a lease's name has, and reports whether the lease
// was live. One from before a move may be in any.
func (q *queue) askOfLease(ctx context.Context, partition int, c machine.Command) (live bool, _ error) {
	if partition < len(q.runners) {
		a, err := q.ask(ctx, partition, c)
		if err != nil || a.Changed > 0 || q.laidOut == (Control{}) {
			return a.Changed > 0, err
		}
	} else if q.laidOut == (Control{}) {
		return false, errs.Newf(errs.ErrNotFound, "that is not a lease of queue %s", q.Name)
	}
	answers, err := q.askAll(ctx, c)
	for _, a := range answers {
		if a.Changed > 0 {
			return true, nil
		}
	}
	return false, err
}
