package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Limits on a job, and on the jobs of one commit.
const (
	maxNameBytes   = 200
	MaxJobsAtOnce  = 100_000
	MaxBytesAtOnce = 64_000_000
)

// MaxArgsBytes is the size of the largest arguments.
func (s *Service) MaxArgsBytes() int64 {
	if s.config.Large.Off {
		return s.config.Large.Threshold
	}
	return max(s.config.Large.Threshold, s.config.Large.Limit)
}

func (s *Service) checkArgs(args []byte) error {
	if most := s.MaxArgsBytes(); int64(len(args)) > most {
		return errs.Newf(errs.ErrTooLarge, "the arguments are over the limit of %s; see large_messages",
			humanize.Bytes(uint64(most)))
	}
	if len(args) > 0 && !json.Valid(args) {
		return errs.Newf(errs.ErrInvalid, "the arguments are not JSON: %w", json.Unmarshal(args, &struct{}{}))
	}
	if !utf8.Valid(args) {
		return errs.Newf(errs.ErrInvalid, "the arguments are not UTF-8")
	}
	return nil
}

func checkText(what, text string, mostBytes int) error {
	if len(text) > mostBytes || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return errs.Newf(errs.ErrInvalid, "the %s must be UTF-8 text of up to %d bytes, with no control characters",
			what, mostBytes)
	}
	return nil
}

func checkOrder(priority int, runAt, now time.Time) error {
	if priority < -profiles.MaxPriority || priority > profiles.MaxPriority {
		return errs.Newf(errs.ErrInvalid, "the priority must be from -%d to %[1]d", profiles.MaxPriority)
	}
	if runAt.Sub(now) > forever {
		return errs.Newf(errs.ErrInvalid, "the time to run at is more than 100 years ahead")
	}
	return nil
}

// admit checks a new job, and fills in what its queue decides.
func (s *Service) admit(q *profiles.Queue, j *machine.Job) error {
	if err := cmp.Or(s.checkArgs(j.Args), checkOrder(j.Priority, j.RunAt, s.options.Now())); err != nil {
		return err
	}
	switch {
	case q.Name == profiles.StandardQueue && j.Handler == "":
		return errs.Newf(errs.ErrInvalid, "a job in the standard queue must name its handler")
	case q.Handler != "" && cmp.Or(j.Handler, q.Handler) != q.Handler:
		return errs.Newf(errs.ErrInvalid, "queue %s has its own handler, so its jobs name none", q.Name)
	case j.As != "" && !slices.Contains(q.Identities, j.As):
		return errs.Newf(errs.ErrInvalid, "%q is not among the identities of queue %s", j.As, q.Name)
	}
	if j.ID == "." || j.ID == ".." {
		return errs.Newf(errs.ErrInvalid, "the id cannot be . or .., which no URL can name")
	}
	if err := machine.Lock(q.Lock).Apply(j); err != nil {
		return errs.Newf(errs.ErrInvalid, "%w", err)
	}
	if j.ID == "" {
		j.ID = machine.NewID()
	}
	j.Handler, j.EnqueuedAt = cmp.Or(q.Handler, j.Handler), s.options.Now()
	return cmp.Or(checkText("id", j.ID, maxNameBytes), checkText("key", j.Key, profiles.MaxKeyBytes), checkText("label", j.Label, maxNameBytes),
		checkText("handler", j.Handler, maxNameBytes), checkText("loader", j.Loader, maxNameBytes), checkText(
			"name of who enqueues", j.By, maxNameBytes))
}

// accepting returns a queue that takes new jobs.
func (conn *connection) accepting(ctx context.Context, name string) (*queue, error) {
	q, err := conn.queue(ctx, name)
	if err == nil && (q.unlisted || conn.controls().has(deletingPrefix+name)) {
		return nil, errs.Newf(errs.ErrNotFound, "queue %s is in no queue file here, or is being deleted, so it takes no new jobs", name)
	}
	return q, err
}

// Enqueue adds all the jobs or none, and sets their ids. Each names its Queue. After
// an error that is ErrUnavailable they may have been added: pass the same jobs again.
func (s *Service) Enqueue(ctx context.Context, batch []machine.Job) error {
	conn, err := s.connected(ctx)
	if err != nil {
		return err
	}
	if len(batch) > MaxJobsAtOnce {
		return errs.Newf(errs.ErrTooLarge, "at most %d jobs can be added at once", MaxJobsAtOnce)
	}
	size := 0
	for i := range batch {
		j := &batch[i]
		q, err := conn.accepting(ctx, j.Queue)
		if err == nil {
			err = s.admit(q.Queue, j)
		}
		if err != nil && len(batch) > 1 {
			return fmt.Errorf("job %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
		if int64(len(j.Args)) <= s.config.Large.Threshold {
			size += len(j.Args)
		}
	}
	if size > MaxBytesAtOnce {
		return errs.Newf(errs.ErrTooLarge, "jobs that are added at once can have %s of arguments, besides large messages",
			humanize.Bytes(MaxBytesAtOnce))
	}
	return conn.deliver(ctx, batch)
}

// deliver commits jobs that were admitted.
func (conn *connection) deliver(ctx context.Context, batch []machine.Job) error {
	var txn txlog.Txn
	var g packer
	for _, j := range batch {
		q, err := conn.queue(ctx, j.Queue)
		if err == nil {
			err = conn.offload(ctx, &j)
		}
		if err != nil {
			return err
		}
		if len(batch) == 1 { // needs no transaction over partitions, which can save a commit
			return q.tell(ctx, q.address.Of(&j), machine.Command{Jobs: []machine.Job{j}})
		}
		g.add(&txn, q, j)
	}
	g.Flush(&txn)
	if len(batch) == 0 {
		return nil
	}
	return conn.send(ctx, &txn)
}

// deliverOne commits a job that was admitted, and reports whether it is new to its queue.
func (conn *connection) deliverOne(ctx context.Context, j machine.Job, patience time.Duration) (added bool, err error) {
	q, err := conn.queue(ctx, j.Queue)
	if err == nil {
		err = conn.offload(ctx, &j)
	}
	if err != nil {
		return false, err
	}
	a, err := q.askWithin(ctx, patience, q.address.Of(&j), machine.Command{Jobs: []machine.Job{j}})
	return a.Changed > 0, err
}

// Receipt says what became of jobs that were posted.
type Receipt int

// The receipts. With any of them, the jobs are durable.
const (
	Added    Receipt = iota
	Existed          // one job, whose id and key were there already
	Accepted         // into the spool, or with no word yet on whether it existed
)

// Post is Enqueue for a server: it tells a repeat from a new job, and spools when the brokers are down.
func (s *Service) Post(ctx context.Context, batch []machine.Job) (Receipt, error) {
	const patience = 3 * time.Second
	named := len(batch) == 1 && batch[0].ID != ""
	if s.spool != nil {
		if !s.spool.empty() { // nothing may overtake it
			return Accepted, s.admitToSpool(batch)
		}
		size := 0
		for _, j := range batch {
			size += len(j.Args) + 200
		}
		var stop func()
		ctx, stop = context.WithTimeout(ctx, 2*patience+time.Duration(size)*time.Second/5e6)
		defer stop()
	}
	receipt, err := Added, error(nil)
	if named {
		receipt, err = s.postNamed(ctx, &batch[0], patience)
	} else {
		err = s.Enqueue(ctx, batch)
	}
	if s.spool != nil && (errors.Is(err, errs.ErrUnavailable) || errors.Is(err, context.DeadlineExceeded)) {
		return Accepted, s.admitToSpool(batch)
	}
	return receipt, err
}

func (s *Service) postNamed(ctx context.Context, j *machine.Job, patience time.Duration) (Receipt, error) {
	conn, err := s.connected(ctx)
	if err != nil {
		return 0, err
	}
	q, err := conn.accepting(ctx, j.Queue)
	if err == nil {
		err = s.admit(q.Queue, j)
	}
	if err != nil {
		return 0, err
	}
	switch added, err := conn.deliverOne(ctx, *j, patience); {
	case errors.Is(err, errCommitted):
		return Accepted, nil
	case err == nil && !added:
		return Existed, nil
	default:
		return Added, err
	}
}
