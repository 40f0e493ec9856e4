package postgres

import "context"

// CheckSeal implements txlog.Sealer. Whoever may commit may seal.
func (*Log) CheckSeal(context.Context, string) error { return nil }

// Seal implements txlog.Sealer. It locks the partitions in the order that a commit does.
func (l *Log) Seal(ctx context.Context, stream string) error {
	return l.retry(ctx, write(`
		SELECT FROM weir_partitions WHERE topic = $1 ORDER BY number FOR UPDATE;
		UPDATE weir_partitions SET sealed = true WHERE topic = $1`, stream))
}
