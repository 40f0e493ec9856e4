package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/joblog"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/sink"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// A partition that ends gives its logs this long. Its jobs wait meanwhile, so it is less if they are to go on.
const logsAtStop, logsAtHandover = 5 * time.Second, time.Second

// After a queue's name, this starts the tables that its logs make.
const logTablesInfix = ".log-"

// openLogs starts to deliver the logs of a partition.
func (q *queue) openLogs(ctx context.Context, owner txlog.Owner, partition int) (*joblog.Partition, error) {
	conn := q.conn
	for _, log := range q.Logs {
		if err := conn.prepareLog(ctx, log); err != nil {
			return nil, err
		}
	}
	return joblog.Open(owner, joblog.Config{
		Queue:       q.Name,
		Logs:        q.Logs,
		Sensitive:   q.sensitive(),
		Number:      partition,
		Partitions:  len(q.runners),
		Log:         conn.log,
		RelayTables: conn.topicBase + q.Name + logTablesInfix,
		Site:        func() string { return conn.controls()[ownerKey].Text },
		Feed: func(ctx context.Context, name string) (sink.Feed, error) {
			target, err := conn.accepting(ctx, name)
			return &Feed{queue: target}, err
		},
		Now:      conn.now,
		Logger:   conn.logger,
		Troubles: &conn.logTroubles,
	})
}

// prepareLog does what a log needs and a connection that is closing cannot do, as it may be delivered only then.
func (conn *connection) prepareLog(ctx context.Context, log *profiles.JobLog) error {
	if log.File != "" {
		return nil
	}
	if log.Jobs != nil {
		// Whoever is opening another queue may be waiting for this partition.
		opening, stop := context.WithTimeout(ctx, logsAtStop)
		defer stop()
		_, _ = conn.queue(opening, log.Jobs.Queue) // a delivery tries again, and shows the trouble
	}
	// Destinations know these queues by the name that the repository does.
	_, err := conn.repositoryOwner(ctx)
	if errors.Is(err, errs.ErrUnavailable) {
		return errs.Mark(err, txlog.ErrLost) // so that the partition starts again
	}
	return err
}

// finishLogs delivers what it can of a partition's logs, after its last round.
func (q *queue) finishLogs(ctx context.Context, logs *joblog.Partition) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), logsAtStop)
	defer stop()
	// Only by then is it sure that a worker which is stopping has said so.
	handover := time.AfterFunc(logsAtHandover, func() {
		if w := q.worker.Load(); w != nil && !w.threads.isStopped() {
			stop()
		}
	})
	defer handover.Stop()
	return logs.Finish(ctx)
}

// closeLogs has the connection wait for a partition's logs to end, unless they hang, as on a dead mount.
func (q *queue) closeLogs(logs *joblog.Partition) {
	ended := logs.Close()
	q.conn.running.Go(func() {
		select {
		case <-ended:
		case <-time.After(logsAtStop):
		}
	})
}

// logBacklog returns the logs that have lines waiting, by the answers of a queue's partitions.
func logBacklog(answers []machine.Answer) (all []machine.LogBacklog) {
	for _, kind := range profiles.LogKinds {
		sum := machine.LogBacklog{Log: kind}
		for _, a := range answers {
			for _, part := range a.Logs {
				if part.Log == kind {
					sum.Lines += part.Lines
					sum.Trouble = cmp.Or(sum.Trouble, part.Trouble)
				}
			}
		}
		if sum.Lines > 0 {
			all = append(all, sum)
		}
	}
	return all
}

// beforeRefusal precedes a table's reason for refusing a line, which may quote that.
const beforeRefusal = "refuses a row"

// logs masks a backlog. It does so whatever the queue hides, as the line may be of a job with marks of its own.
func (m Mask) logs(backlog []machine.LogBacklog) {
	for i := range backlog {
		if start, _, found := strings.Cut(backlog[i].Trouble, beforeRefusal); found && m.active {
			backlog[i].Trouble = start + beforeRefusal
		}
	}
}

// checkLogsDelivered refuses to delete a queue whose logs have lines waiting.
func (q *queue) checkLogsDelivered(answers []machine.Answer) error {
	backlog := logBacklog(answers)
	if backlog == nil {
		return nil
	}
	return errs.Newf(errs.ErrConflict, "the %s log of queue %s has %d lines that are not delivered; "+
		"put the queue back in its file with that log until they are, or with /dev/null as the log to drop them",
		backlog[0].Log, q.Name, backlog[0].Lines)
}

// deleteLogTables deletes the tables that a queue's logs have made.
func (q *queue) deleteLogTables(ctx context.Context) error {
	tables, err := q.conn.log.Topics(ctx, q.conn.topicBase+q.Name+logTablesInfix)
	if err != nil || len(tables) == 0 {
		return err
	}
	return q.conn.log.Delete(ctx, slices.Collect(maps.Keys(tables))...)
}
