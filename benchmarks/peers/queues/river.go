package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

type nothing struct{ N int }

func (nothing) Kind() string { return "nothing" }

type riverPeer struct {
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
}

func newRiver(ctx context.Context) (*riverPeer, error) {
	pool, err := pgxpool.New(ctx, *address+"?pool_max_conns=50&sslmode=disable")
	if err != nil {
		return nil, err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[nothing]) error {
		ran.Add(1)
		return nil
	}))
	// The default cooldown of 100 ms would cap its rate.
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: *threads}},
		Workers:           workers,
		FetchCooldown:     2 * time.Millisecond,
		FetchPollInterval: 20 * time.Millisecond,
		Logger:            slog.New(slog.DiscardHandler),
	})
	return &riverPeer{pool, client}, err
}

func (r *riverPeer) add(ctx context.Context) error {
	for first := 0; first < *jobs; first += *batch {
		var some []river.InsertManyParams
		for n := first; n < min(first+*batch, *jobs); n++ {
			some = append(some, river.InsertManyParams{Args: nothing{n}})
		}
		if _, err := r.client.InsertManyFast(ctx, some); err != nil {
			return err
		}
	}
	_, err := r.pool.Exec(ctx, "ANALYZE river_job") // or its plans are for an empty table
	return err
}

func (r *riverPeer) start(ctx context.Context) error { return r.client.Start(ctx) }

func (r *riverPeer) unfinished(ctx context.Context) (found bool, err error) {
	err = r.pool.QueryRow(ctx,
		"SELECT EXISTS (SELECT FROM river_job WHERE state IN ('available', 'running', 'retryable'))").Scan(&found)
	return found, err
}
