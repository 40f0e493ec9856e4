package main

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/weir/internal/testkit/rig"
)

// commits is when each partition was seen to commit a new input position.
type commits struct {
	mu    sync.Mutex
	times [][]time.Time
}

// watchCommits follows the state topic from its end, as any reader of committed records can.
func (s *deployment) watchCommits(ctx context.Context) (*commits, error) {
	ends, err := s.admin.ListEndOffsets(ctx, s.topics.State())
	if err != nil {
		return nil, err
	}
	client, err := s.connect(kgo.ConsumePartitions(ends.KOffsets()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	c := &commits{times: make([][]time.Time, s.partitions)}
	s.running.Go(func() {
		defer client.Close()
		for ctx.Err() == nil {
			for record := range client.PollFetches(ctx).RecordsAll() {
				// A position's key ends in the name of its topic.
				if bytes.HasSuffix(record.Key, []byte(s.topics.Stage(0))) {
					c.mu.Lock()
					c.times[record.Partition] = append(c.times[record.Partition], time.Now())
					c.mu.Unlock()
				}
			}
		}
	})
	return c, nil
}

// awaitAll waits until every partition has committed count times after a moment,
// and returns when the last of them first did.
func (c *commits) awaitAll(ctx context.Context, after time.Time, count int) (last time.Time, err error) {
	err = rig.Until(ctx, patience, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for partition, times := range c.times {
			first := slices.IndexFunc(times, after.Before)
			if first < 0 || len(times)-first < count {
				return fmt.Errorf("partition %d is not working; if the backlog ran out, lower --runs", partition)
			}
			if times[first].After(last) {
				last = times[first]
			}
		}
		return nil
	})
	return last, err
}

// longestGaps returns the longest time between two commits since a moment, in the
// given partitions and in the others.
func (c *commits) longestGaps(since time.Time, given []int32) (inGiven, inOthers time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for partition, times := range c.times {
		longest := &inOthers
		if slices.Contains(given, int32(partition)) {
			longest = &inGiven
		}
		for i := max(1, slices.IndexFunc(times, since.Before)); i < len(times); i++ {
			*longest = max(*longest, times[i].Sub(times[i-1]))
		}
	}
	return inGiven, inOthers
}
