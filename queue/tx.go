package queue

import (
	"context"

	"example.com/weir/internal/jobs/service"
)

// Tx is an open transaction on PostgreSQL, MySQL or MariaDB: a *sql.Tx, a pgx.Tx, or a type that
// embeds one, as sqlx's does. With other libraries, pass the *sql.Tx that they wrap.
type Tx any

// AddTx adds a job if and only if a transaction commits, and returns the id that the job will have.
//
// It inserts a row in the table weir_outbox, and does not wait for the log. Any process that works on
// queue files which name that database as their outbox then moves the job to its queue, once.
//
// After ErrInvalid, ErrNotFound or ErrTooLarge the transaction is as it was. After any other error, roll it back.
func (c *Client) AddTx(ctx context.Context, tx Tx, job New) (id string, err error) {
	j, err := c.convert(job)
	if err == nil {
		err = c.client.EnqueueIn(ctx, tx, j)
	}
	return j.ID, err
}

// Outbox adds jobs in transactions, and does nothing else. It has no log and no data folder, so a program
// can start while the brokers are down, and any number can run beside an embedded `weir serve`.
// It is safe for concurrent use, and need not be closed.
type Outbox struct{ client *Client }

// NewOutbox returns an Outbox that checks jobs against some queue files. It connects to nothing.
func NewOutbox(files ...string) (*Outbox, error) {
	client, err := newClient(service.Load(files...))
	if err != nil {
		return nil, err
	}
	return &Outbox{client}, nil
}

// AddTx is like [Client.AddTx]. It accepts a job for a queue that is not in the files, as that may have been
// created at run time. If there is no such queue, the job arrives in Standard as a broken one.
func (o *Outbox) AddTx(ctx context.Context, tx Tx, job New) (id string, err error) {
	return o.client.AddTx(ctx, tx, job)
}
