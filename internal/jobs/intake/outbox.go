package intake

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

const (
	// An empty outbox is asked again soon, and then ever less often. A notification would be quicker, but
	// MySQL has none, and PostgreSQL commits the transactions that send one only one at a time.
	shortestPoll, longestPoll = 5 * time.Millisecond, 100 * time.Millisecond
	// longestWait is how long one Take waits for a row.
	longestWait = time.Second
)

type outbox struct {
	table    *database.Outbox
	prepared bool
	polls    retry.Backoff
	// added has rows whose jobs are durable. While they cannot be deleted, nothing is read, and so nothing added again.
	added []database.OutboxRow
}

// NewOutbox returns the outbox of a database.
func NewOutbox(settings *profiles.Database) Source {
	return &outbox{
		table: database.OpenOutbox(settings),
		polls: retry.Backoff{Shortest: shortestPoll, Longest: longestPoll},
	}
}

func (o *outbox) Close() { o.table.Close() }

func (o *outbox) Take(ctx context.Context, skipped []string, add func([]Arrival) error) (err error) {
	defer func() { o.prepared = err == nil }() // the table may have been dropped
	if !o.prepared {
		if err := o.table.Prepare(ctx); err != nil {
			return err
		}
	}
	if err := o.deleteAdded(ctx); err != nil {
		return err
	}
	if slices.Contains(skipped, profiles.StandardQueue) { // whose rows may name no queue
		skipped = append(slices.Clip(skipped), "")
	}
	if waiting, err := o.await(ctx, skipped); !waiting {
		return err
	}
	return o.table.InTurn(ctx, func() error { return o.move(ctx, skipped, add) })
}

// await reports whether a row has come in time.
func (o *outbox) await(ctx context.Context, skipped []string) (bool, error) {
	for began := time.Now(); time.Since(began) < longestWait; {
		asked := time.Now()
		waiting, err := o.table.Waiting(ctx, skipped)
		if waiting || err != nil {
			o.polls.Failures = 0
			return waiting, err
		}
		// To look past many skipped rows is work for the server, which gets time for other things.
		pause := max(o.polls.Next(), min(4*time.Since(asked), longestWait))
		if err := retry.Sleep(ctx, pause); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (o *outbox) move(ctx context.Context, skipped []string, add func([]Arrival) error) error {
	rows, err := o.table.Read(ctx, skipped)
	if err != nil || len(rows) == 0 {
		return err
	}
	arrivals := make([]Arrival, len(rows))
	for i := range rows {
		arrivals[i] = arrivalOf(&rows[i])
	}
	if err := add(arrivals); err != nil {
		return err
	}
	for i := range rows {
		if !arrivals[i].Left {
			o.added = append(o.added, database.OutboxRow{Seq: rows[i].Seq, Token: rows[i].Token})
		}
	}
	return o.deleteAdded(ctx)
}

func (o *outbox) deleteAdded(ctx context.Context) error {
	ctx, stop := retry.WithGrace(ctx, deletingGrace)
	defer stop()
	if err := o.table.Delete(ctx, o.added); err != nil {
		return fmt.Errorf("cannot delete the rows whose jobs were added: %w", err)
	}
	o.added = nil
	return nil
}

func arrivalOf(r *database.OutboxRow) Arrival {
	a := Arrival{ID: idOf(r), Job: machine.Job{
		Queue:    cmp.Or(r.Queue, profiles.StandardQueue),
		ID:       r.ID,
		Key:      r.Key,
		Label:    r.Label,
		Handler:  r.Handler,
		Loader:   r.Loader,
		As:       r.As,
		By:       cmp.Or(r.By, "outbox"),
		Schedule: r.Schedule,
		Args:     r.Args,
		Priority: int(r.Priority),
		Replace:  r.Replace,
		RunAt:    r.RunAt,
	}}
	if r.BadRunAt != "" {
		a.Fault = fmt.Errorf("run_at is %s, which is no time to run at", r.BadRunAt)
	}
	return a
}

// idOf returns a UUID that starts with the row's time, as those of machine.NewID do.
func idOf(r *database.OutboxRow) string {
	id := uuid.UUID(xxh3.HashString128Seed(r.Token, uint64(r.Seq)).Bytes())
	copy(id[:6], binary.BigEndian.AppendUint64(nil, uint64(r.InsertedAt.UnixMilli()))[2:])
	id[6] = id[6]&0x0f | 0x70 // version 7
	id[8] = id[8]&0x3f | 0x80 // and the usual variant
	return id.String()
}

// Insert puts a job in the outbox, in an application's transaction. See database.InsertInOutbox.
func Insert(ctx context.Context, tx any, kind string, j *machine.Job) error {
	return database.InsertInOutbox(ctx, tx, kind, &database.OutboxRow{
		Queue:    j.Queue,
		ID:       j.ID,
		Key:      j.Key,
		Label:    j.Label,
		Handler:  j.Handler,
		Loader:   j.Loader,
		As:       j.As,
		By:       j.By,
		Schedule: j.Schedule,
		Args:     j.Args,
		Priority: int64(j.Priority),
		Replace:  j.Replace,
		RunAt:    j.RunAt,
	})
}
