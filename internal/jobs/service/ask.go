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

var errNoAnswer = errors.New("did not answer in time; a change that was sent will still be made")

func (l *link) openNotices(ctx context.Context) (err error) {
	topic := txlog.Topic{Name: l.base + "notices", Brief: true}
	if err := l.Log.Create(ctx, 1, topic); err != nil {
		return err
	}
	if l.notices, err = l.Cluster.OpenNotices(topic.Name); err != nil {
		return err
	}
	return l.notices.Listen(ctx, func(notice []byte) {
		var a machine.Answer
		if a.Unmarshal(notice) != nil {
			return // from a later release, for one of its kind
		}
		if answer, ok := l.waiting.LoadAndDelete(a.Asker); ok {
			answer.(chan machine.Answer) <- a
		}
		l.tracers.show(a.Events)
	})
}

// send tries for as long as the brokers may be out of reach. All that is sent can safely arrive twice.
func (l *link) send(ctx context.Context, txn *txlog.Txn) error {
	for began := time.Now(); ; {
		if l.life.Err() != nil {
			return errs.Newf(errs.ErrUnavailable, "%w", context.Cause(l.life))
		}
		err := l.sendOnce(ctx, txn)
		if !errors.Is(err, txlog.ErrLost) && ctx.Err() == nil {
			return err
		}
		if err != nil && (retry.Sleep(ctx, 100*time.Millisecond) != nil || time.Since(began) > cmp.Or(l.Kafka.Timeout, time.Minute)) {
			return errs.Newf(errs.ErrUnavailable, "the log did not confirm it: %w", err)
		} else if err == nil {
			return nil
		}
	}
}

// sendOnce keeps an embedded log from being closed under a commit.
func (l *link) sendOnce(ctx context.Context, txn *txlog.Txn) error {
	if l.Cluster == nil {
		l.ending.RLock()
		defer l.ending.RUnlock()
		if l.life.Err() != nil {
			return txlog.ErrLost
		}
	}
	return l.Log.Send(ctx, txn)
}

// ask gives a partition a command, and waits for the answer.
func (q *queue) ask(ctx context.Context, partition int, c machine.Command) (machine.Answer, error) {
	return q.askWithin(ctx, askPatience, partition, c)
}

func (q *queue) askWithin(
	ctx context.Context, patience time.Duration, partition int, c machine.Command,
) (a machine.Answer, err error) {
	l := q.link
	answer := make(chan machine.Answer, 1)
	var late <-chan time.Time
	gone := l.life.Done()
	if l.Cluster == nil {
		p, err := q.local(partition)
		if err != nil {
			return a, err
		}
		p.call(c, answer)
		gone = p.closed
	} else {
		c.Asker = fmt.Sprint(l.asker, l.asked.Add(1))
		l.waiting.Store(c.Asker, answer)
		defer l.waiting.Delete(c.Asker)
		sending, stop := context.WithTimeout(ctx, askPatience)
		defer stop()
		if err := l.send(sending, &txlog.Txn{Messages: []txlog.Message{q.message(partition, &c)}}); err != nil {
			return a, err
		}
		if q.standIn(sending, partition) != nil {
			patience = 0
		}
		late = time.After(patience)
	}
	select {
	case a = <-answer:
	case <-gone:
		if len(answer) == 0 {
			return a, q.stopped()
		}
		a = <-answer
	case <-late:
		return a, errs.Newf(errs.ErrUnavailable, "partition %d of queue %s %w", partition, q.Name, errNoAnswer)
	case <-ctx.Done():
		return a, errs.Newf(errs.ErrUnavailable, "partition %d of queue %s %w: %w", partition, q.Name, errNoAnswer, ctx.Err())
	}
	for i := range a.Jobs {
		a.Jobs[i].Queue = q.Name
	}
	return a, nil
}

func (q *queue) message(partition int, c *machine.Command) txlog.Message {
	return txlog.Message{Stream: q.address.Stream, Partition: partition, Data: c.Marshal()}
}

// eachPartition calls do for all partitions at once, and returns the first error.
func (q *queue) eachPartition(do func(partition int) error) error {
	errs := make([]error, len(q.parts))
	var doing sync.WaitGroup
	for partition := range errs {
		doing.Go(func() { errs[partition] = do(partition) })
	}
	doing.Wait()
	return cmp.Or(errs...)
}

// askAll returns the answers by partition. With an error, some are empty.
func (q *queue) askAll(ctx context.Context, c machine.Command) ([]machine.Answer, error) {
	answers := make([]machine.Answer, len(q.parts))
	return answers, q.eachPartition(func(partition int) (err error) {
		answers[partition], err = q.ask(ctx, partition, c)
		return err
	})
}
