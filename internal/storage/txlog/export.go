package txlog

import (
	"context"
	"errors"
)

// ErrNoBrokers means that something was asked of a log's brokers, and it has none.
var ErrNoBrokers = errors.New("the log has no brokers")

// OutletOf describes a topic that the log's commits can export to. It returns ErrNoBrokers if there can be none.
func OutletOf(ctx context.Context, log Log, topic string) (Outlet, error) {
	if exporter, ok := log.(Exporter); ok {
		return exporter.Outlet(ctx, topic)
	}
	return Outlet{}, ErrNoBrokers
}

// Exporter is a Log whose commits can also write to topics that other programs read.
type Exporter interface {
	// Outlet describes such a topic, or returns ErrNoTopic. It comes before any Export to it.
	Outlet(ctx context.Context, topic string) (Outlet, error)
}

// Outlet is a topic that is not the log's own.
type Outlet struct {
	Partitions int
	MaxBytes   int // of a key and a value together
}

// Export is a message for an Outlet. It is written as it is.
type Export struct {
	Topic      string
	Partition  int
	Key, Value []byte
}
