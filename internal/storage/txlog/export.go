package txlog

import "context"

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
