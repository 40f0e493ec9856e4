package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/weir/internal/storage/txlog"
)

// Create implements txlog.Log.
func (l *Log) Create(ctx context.Context, partitions int, topics ...txlog.Topic) error {
	for _, t := range topics {
		err := l.retry(ctx, write(`
			WITH made AS (INSERT INTO weir_topics VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING *)
			INSERT INTO weir_partitions (topic, number) SELECT name, generate_series(0, partitions - 1) FROM made`,
			t.Name, t.Partitions(partitions)))
		if err != nil {
			return err
		}
	}
	return nil
}

// Topics implements txlog.Log.
func (l *Log) Topics(ctx context.Context, prefix string) (topics map[string]int, _ error) {
	err := l.retry(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		topics = map[string]int{}
		var name string
		var partitions int
		rows, _ := conn.Query(ctx, "SELECT name, partitions FROM weir_topics WHERE starts_with(name, $1)", prefix)
		_, err := pgx.ForEachRow(rows, []any{&name, &partitions}, func() error {
			topics[name] = partitions
			return nil
		})
		return err
	})
	return topics, err
}

// Delete implements txlog.Log. It locks the partitions first, as a commit does, so that it sees all of their entries.
func (l *Log) Delete(ctx context.Context, names ...string) error {
	const slower = 12 // than other requests, as a topic may be large
	for _, name := range names {
		err := l.persist(ctx, func(silence time.Duration) error {
			return l.pool.do(ctx, slower*silence, write(`
				DELETE FROM weir_topics WHERE name = $1;
				SELECT FROM weir_partitions WHERE topic = $1 ORDER BY number FOR UPDATE;
				WITH gone AS (DELETE FROM weir_partitions WHERE topic = $1 RETURNING id)
				DELETE FROM weir_entries WHERE partition = ANY (ARRAY(SELECT id FROM gone))`, name))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
