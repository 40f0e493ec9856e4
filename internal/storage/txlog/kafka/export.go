package kafka

import (
	"context"
	"strconv"

	"example.com/weir/internal/storage/txlog"
)

const (
	batchOverheadBytes = 128
	maxExportBytes     = 64 << 20
)

// Outlet implements txlog.Exporter.
func (l *Log) Outlet(ctx context.Context, topic string) (outlet txlog.Outlet, err error) {
	if _, err := l.locate(ctx, slot{topic, 0}); err != nil {
		return outlet, err
	}
	err = l.retry(ctx, func() error {
		metadata, err := l.metadata(ctx, topic)
		if err != nil {
			return err
		}
		outlet.Partitions = len(metadata.Topics[0].Partitions)
		if outlet.Partitions == 0 {
			return txlog.ErrNoTopic // this broker has yet to hear of it
		}
		config, err := l.describe(ctx, topic)
		if err != nil {
			return err
		}
		limit, err := strconv.Atoi(config["max.message.bytes"])
		limit = min(limit, maxExportBytes)
		outlet.MaxBytes = limit - batchOverheadBytes
		l.exportLimits.Store(topic, int32(limit))
		return err
	})
	return outlet, err
}

// batchLimit keeps to an outlet's own limit, which may be above or below that of the log's topics.
func (l *Log) batchLimit(topic string) int32 {
	if limit, found := l.exportLimits.Load(topic); found {
		return limit.(int32)
	}
	return batchBytes
}
