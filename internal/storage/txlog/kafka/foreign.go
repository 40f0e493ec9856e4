package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrGone means that a foreign topic no longer holds what was asked for.
var ErrGone = errors.New("the topic no longer holds those offsets")

// Foreign reads a topic that is not Weir's. It writes nothing to the cluster.
type Foreign struct {
	log   *Log
	topic string
}

// OpenForeign returns a reader, which connects when it is first used.
func OpenForeign(config Config, topic string) (*Foreign, error) {
	options, err := config.ClientOptions()
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("--brokers: %w", err)
	}
	l := &Log{config: config, options: options, client: client, admin: kadm.NewClient(client)}
	l.fetcher.log = l
	return &Foreign{l, topic}, nil
}

// Config returns how the log's cluster is reached.
func (l *Log) Config() Config { return l.config }

// Close ends the connections.
func (f *Foreign) Close() {
	f.log.fetcher.close()
	f.log.client.Close()
}

// Extent is the offsets of one partition, up to its first transaction that is still open.
type Extent struct {
	TopicID    string
	Start, End int64
}

// Extents returns those of all partitions, in order.
func (f *Foreign) Extents(ctx context.Context) (extents []Extent, _ error) {
	at, err := f.log.locate(ctx, slot{topic: f.topic})
	if err != nil {
		return nil, err
	}
	err = f.log.retry(ctx, func() error {
		// The end comes second, so it is never before the start.
		starts, err := f.log.admin.ListStartOffsets(ctx, f.topic)
		if err = errors.Join(err, starts.Error()); err != nil {
			return err
		}
		ends, err := f.log.admin.ListCommittedOffsets(ctx, f.topic)
		if err = errors.Join(err, ends.Error()); err != nil {
			return err
		}
		extents = nil
		for partition := range int32(max(1, len(ends[f.topic]))) {
			start, hasStart := starts.Lookup(f.topic, partition)
			end, hasEnd := ends.Lookup(f.topic, partition)
			if !hasStart || !hasEnd {
				return fmt.Errorf("%s: %w", slot{f.topic, partition}, kerr.LeaderNotAvailable)
			}
			extents = append(extents, Extent{at.id(), start.Offset, end.Offset})
		}
		return nil
	})
	return extents, err
}

func (at location) id() string { return fmt.Sprintf("%x", at.topicID) }

// Read returns a function that gives the next committed records of an extent, and none at its end.
func (f *Foreign) Read(ctx context.Context, partition int, e Extent) (func() ([]*kgo.Record, error), error) {
	c, err := f.log.newCursor(ctx, slot{f.topic, int32(partition)})
	if err != nil {
		return nil, err
	}
	c.next = e.Start
	if c.at.id() != e.TopicID {
		return nil, ErrGone
	}
	return func() (records []*kgo.Record, err error) {
		for moved := time.Now(); len(records) == 0 && c.next < e.End; {
			before := c.next
			records, err = c.fetch(ctx, maxFetchWait)
			switch {
			case isOutOfRange(err):
				return nil, ErrGone
			case err != nil:
				return nil, err
			case c.next > before:
				moved = time.Now()
			case time.Since(moved) > f.log.config.Patience:
				return nil, fmt.Errorf("%s gives nothing from offset %d on, though it reached %d",
					c.slot, c.next, e.End)
			}
			for len(records) > 0 && records[len(records)-1].Offset >= e.End {
				records = records[:len(records)-1]
			}
		}
		return records, nil
	}, nil
}
