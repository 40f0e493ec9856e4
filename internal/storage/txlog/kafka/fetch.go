package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const maxFetchWait = 500 * time.Millisecond

// A broker that has not heard that it is leader no more answers as if nothing had
// been written. So a cursor that has got nothing for this long asks who leads.
const quietTime = 5 * time.Second

// fetchBytes shrinks with the cache, as every partition holds a fetch. A broker sends one batch of any size.
func (c Config) fetchBytes() int32 { return int32(min(4<<20, cmp.Or(c.CacheBytes/32, 4<<20))) }

var decompressor = kgo.DefaultDecompressor()

// cursor reads the committed records of one partition. It sends its own fetch
// requests, because franz-go's consumer reads ahead, hides how far it has got
// past control records, and moves on from an offset that is gone.
type cursor struct {
	log  *Log
	slot slot
	at   location

	next     int64 // the offset to fetch from
	maxBytes int32
	// As of the last fetch: the end of the decided transactions, and of the log.
	stableEnd, end int64
	heard          time.Time // when it last moved on, or asked who leads
}

func (l *Log) newCursor(ctx context.Context, s slot) (*cursor, error) {
	at, err := l.locate(ctx, s)
	return &cursor{log: l, slot: s, at: at, maxBytes: l.config.fetchBytes(), heard: time.Now()}, err
}

// fetch returns the next records, if any come in time. It may return sooner with none.
func (c *cursor) fetch(ctx context.Context, wait time.Duration) (records []*kgo.Record, err error) {
	if time.Since(c.heard) > quietTime {
		c.followLeader(ctx)
	}
	failed := false
	err = c.log.retry(ctx, func() error {
		if failed {
			if err := c.relocate(ctx); err != nil {
				return err
			}
		}
		failed = true
		records, err = c.fetchOnce(ctx, wait)
		return err
	})
	return records, err
}

// followLeader leaves any trouble for the fetch to find.
func (c *cursor) followLeader(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	at, err := c.log.locateWithin(ctx, c.slot, quietTime/2)
	if err == nil && at.topicID == c.at.topicID && at.epoch > c.at.epoch {
		c.at = at
	}
	c.heard = time.Now()
}

func (c *cursor) relocate(ctx context.Context) error {
	at, err := c.log.locate(ctx, c.slot)
	if err != nil {
		return err
	}
	if at.topicID != c.at.topicID {
		return recreated(c.slot)
	}
	c.at = at
	return nil
}

func isOutOfRange(err error) bool { return errors.Is(err, kerr.OffsetOutOfRange) }

func recreated(s slot) error {
	return permanentf("topic %s was deleted and created again, and what it held is gone; "+
		"to start over, delete all of the workflow's topics", s.topic)
}

func (c *cursor) fetchOnce(ctx context.Context, wait time.Duration) ([]*kgo.Record, error) {
	a := c.ask(ctx, 0)
	moreIsThere := a.partition != nil && a.partition.LastStableOffset > c.next // but did not fit in the answer
	if wait > 0 && a.isEmpty() && !moreIsThere {
		if later := c.ask(ctx, wait); !later.isEmpty() {
			a = later
		}
	}
	if a.partition == nil {
		return nil, a.err // a throttled fetch is answered with nothing
	}
	fetched, next := kgo.ProcessFetchPartition(
		kgo.ProcessFetchPartitionOpts{Offset: c.next, IsolationLevel: kgo.ReadCommitted()},
		a.partition, decompressor, nil)
	if isOutOfRange(fetched.Err) {
		return nil, permanentf("%s no longer holds offset %d, which was not yet processed: retention or a deletion "+
			"removed records (%w). Weir will not skip them; restore the topic, or delete all of the workflow's "+
			"topics and collect again", c.slot, c.next, fetched.Err)
	}
	if fetched.Err != nil {
		return nil, fmt.Errorf("%s: %w", c.slot, fetched.Err)
	}
	if next > c.next {
		c.heard = time.Now()
	}
	c.next = next
	c.stableEnd = fetched.LastStableOffset
	c.end = fetched.HighWatermark
	return fetched.Records, nil
}

// ask looks once, or waits for an answer that is not empty. A wait ends early if the leader changes.
func (c *cursor) ask(ctx context.Context, wait time.Duration) answer {
	at := c.at
	answered, leave := c.log.fetcher.ask(fetch{c.slot, at, c.next, c.maxBytes}, wait > 0)
	defer leave()
	for deadline := time.Now().Add(wait); c.at == at; c.followLeader(ctx) {
		var pause <-chan time.Time
		if wait > 0 {
			pause = time.After(min(time.Until(deadline), quietTime))
		}
		select {
		case a := <-answered:
			return a
		case <-ctx.Done():
			return answer{err: ctx.Err()}
		case <-pause:
		}
		if !time.Now().Before(deadline) {
			break
		}
	}
	return answer{}
}
