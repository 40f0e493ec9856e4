package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
)

// askPatience covers a dead worker's session, and then its successor's restore.
const askPatience = 20 * time.Second

var (
	errNoAnswer = errors.New("did not answer in time; a change that was sent will still be made")
	// errCommitted marks the errNoAnswer of a command that the log has, so that its partition will get it.
	errCommitted = errors.New("the command is committed")
)

// request is a command on its way to a partition, and the way back for the answer.
type request struct {
	command machine.Command
	conn    *connection
	// awaited means that the answer is wanted even if the log has committed the command.
	awaited bool
	answer  chan machine.Answer
	gone    <-chan struct{} // closed when no answer can come any more
}

func (conn *connection) newRequest(c machine.Command, awaited bool) *request {
	return &request{
		command: c,
		conn:    conn,
		awaited: awaited,
		answer:  make(chan machine.Answer, 1),
		gone:    conn.life.Done(),
	}
}

// Marshal implements txlog.Request. The answer to a message comes back as a notice,
// so an awaited command first gets a name for that notice to bear.
func (r *request) Marshal() []byte {
	if conn := r.conn; r.awaited && r.command.Asker == "" {
		r.command.Asker = fmt.Sprint(conn.asker, conn.asked.Add(1))
		conn.waiting.Store(r.command.Asker, r.answer)
	}
	return r.command.Marshal()
}

// receiveNotice takes in a notice: the answer to a request, or events for those who trace.
func (conn *connection) receiveNotice(notice []byte) {
	var a machine.Answer
	if a.Unmarshal(notice) != nil {
		return // from a later release, for one of its kind
	}
	if answer, ok := conn.waiting.LoadAndDelete(a.Asker); ok {
		answer.(chan machine.Answer) <- a
	}
	conn.tracers.show(a.Events)
}

// send commits a transaction, and tries again as keepSending does.
func (conn *connection) send(ctx context.Context, txn *txlog.Txn) error {
	return conn.keepSending(ctx, func() error { return conn.log.Send(ctx, txn) })
}

// keepSending repeats a send whose outcome is in doubt, for as long as the log
// may be out of reach. All that the service sends can safely arrive twice.
func (conn *connection) keepSending(ctx context.Context, send func() error) error {
	patience := cmp.Or(conn.options.Kafka.Timeout, time.Minute)
	for began := time.Now(); ; {
		if conn.life.Err() != nil {
			return errs.Mark(context.Cause(conn.life), errs.ErrUnavailable)
		}
		err := send()
		if err == nil || errors.Is(err, txlog.ErrSealed) || (!errors.Is(err, txlog.ErrLost) && ctx.Err() == nil) {
			return err
		}
		if retry.Sleep(ctx, 100*time.Millisecond) != nil || time.Since(began) > patience {
			return errs.Newf(errs.ErrUnavailable, "the log did not confirm it: %w", err)
		}
	}
}

// submit sends a request to a partition, and reports whether the log has committed it.
func (q *queue) submit(ctx context.Context, partition int, r *request) (committed bool, err error) {
	err = q.conn.keepSending(ctx, func() (err error) {
		committed, err = q.dispatcher.Submit(ctx, partition, r)
		return err
	})
	if errors.Is(err, txlog.ErrStopped) {
		return false, q.stopped()
	}
	return committed, err
}

// tell gives a partition a command, and returns as soon as that is durable.
func (q *queue) tell(ctx context.Context, partition int, c machine.Command) error {
	r := q.conn.newRequest(c, false)
	committed, err := q.submit(ctx, partition, r)
	if err == nil && !committed {
		_, err = q.await(ctx, partition, r, nil)
	}
	return err
}

// ask gives a partition a command, and waits for the answer.
func (q *queue) ask(ctx context.Context, partition int, c machine.Command) (machine.Answer, error) {
	return q.askWithin(ctx, askPatience, partition, c)
}

// askWithin is ask with another patience. That counts only for a command that the log
// has committed: of any other, nothing but the answer can tell what became of it.
func (q *queue) askWithin(
	ctx context.Context, patience time.Duration, partition int, c machine.Command,
) (machine.Answer, error) {
	r := q.conn.newRequest(c, true)
	defer func() { q.conn.waiting.Delete(r.command.Asker) }()
	sending, stop := context.WithTimeout(ctx, askPatience)
	defer stop()
	committed, err := q.submit(sending, partition, r)
	if err != nil {
		return machine.Answer{}, err
	}
	if !committed {
		return q.await(ctx, partition, r, nil)
	}
	if q.dispatcher.StandIn(sending, partition) != nil {
		patience = 0
	}
	a, err := q.await(ctx, partition, r, time.After(patience))
	if errors.Is(err, errNoAnswer) {
		err = errs.Mark(err, errCommitted)
	}
	return a, err
}

// await waits for the answer to a request, or until late fires, which nil never does.
func (q *queue) await(
	ctx context.Context, partition int, r *request, late <-chan time.Time,
) (a machine.Answer, err error) {
	select {
	case a = <-r.answer:
	case <-r.gone:
		if len(r.answer) == 0 {
			return a, q.stopped()
		}
		a = <-r.answer
	case <-late:
		return a, errs.Newf(errs.ErrUnavailable, "partition %d of queue %s %w", partition, q.Name, errNoAnswer)
	case <-ctx.Done():
		return a, errs.Newf(errs.ErrUnavailable, "partition %d of queue %s %w: %w",
			partition, q.Name, errNoAnswer, ctx.Err())
	}
	for i := range a.Jobs {
		a.Jobs[i].Queue = q.Name
	}
	return a, nil
}

// message returns a command as a message to one of the queue's partitions.
func (q *queue) message(partition int, c *machine.Command) txlog.Message {
	return txlog.Message{Stream: q.address.Stream, Partition: partition, Data: c.Marshal()}
}

// eachPartition calls do for all partitions at once, and returns the first error.
func (q *queue) eachPartition(do func(partition int) error) error {
	errs := make([]error, len(q.runners))
	var doing sync.WaitGroup
	for partition := range errs {
		doing.Go(func() { errs[partition] = do(partition) })
	}
	doing.Wait()
	return cmp.Or(errs...)
}

// askAll returns the answers by partition. With an error, some are empty.
func (q *queue) askAll(ctx context.Context, c machine.Command) ([]machine.Answer, error) {
	answers := make([]machine.Answer, len(q.runners))
	return answers, q.eachPartition(func(partition int) (err error) {
		answers[partition], err = q.ask(ctx, partition, c)
		return err
	})
}
