package doctor

import (
	"context"

	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/internal/storage/txlog/postgres"
)

// database checks the server of --database. Its rights and settings are the same for every topic.
func (e *examiner) database(ctx context.Context) {
	health, err := postgres.Examine(ctx, postgres.Config{URL: e.Database, Patience: e.Kafka.Timeout, Logger: e.Logger})
	faults := kafka.Faults{Problems: health.Problems, Warnings: health.Warnings}
	e.noteFaults("database", health.Server+" has safe settings, and this user has all that a node needs", faults, err)
}
