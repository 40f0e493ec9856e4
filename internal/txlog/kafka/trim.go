package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
)

const trimInterval = 500 * time.Millisecond

// trimmer deletes consumed input, and shows committed positions to the consumer
// group, where lag tools look. Neither affects a result, so both happen in the
// background and are simply tried again.
type trimmer struct {
	log  *Log
	stop func()

	mu      sync.Mutex
	pending map[slot]int64
	groups  map[string]*kgo.Client // by stream
	warned  bool
}

func startTrimmer(l *Log) *trimmer {
	t := &trimmer{log: l, pending: map[slot]int64{}, groups: map[string]*kgo.Client{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-time.After(trimInterval):
			case <-ctx.Done():
			}
			t.flush()
		}
	})
	t.stop = func() {
		cancel()
		running.Wait()
	}
	return t
}

func (t *trimmer) consumed(s slot, next int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending[s] = next
}

func (t *trimmer) flush() {
	t.mu.Lock()
	pending, groups := maps.Clone(t.pending), maps.Clone(t.groups)
	t.mu.Unlock()
	if len(pending) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	var offsets kadm.Offsets
	for s, next := range pending {
		offsets.AddOffset(s.topic, s.partition, next, -1)
	}
	deleted, err := t.log.admin.DeleteRecords(ctx, offsets)
	err = errors.Join(err, deleted.Error())
	mirrored := true
	for stream, partitions := range offsets {
		if group := groups[stream]; group != nil {
			mirrored = mirror(ctx, group, stream, partitions) && mirrored
		}
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if isPermanent(err) && !t.warned {
		t.warned = true
		t.log.config.Logger.Warn("cannot delete consumed input, so topics will grow", zap.Error(err))
	}
	if (err == nil || isPermanent(err)) && mirrored {
		maps.DeleteFunc(t.pending, func(s slot, next int64) bool { return pending[s] == next })
	}
}

func mirror(ctx context.Context, group *kgo.Client, stream string, partitions map[int32]kadm.Offset) (ok bool) {
	offsets := map[int32]kgo.EpochOffset{}
	for partition, offset := range partitions {
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset.At}
	}
	group.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{stream: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			ok = err == nil && !slices.ContainsFunc(response.Topics, func(t kmsg.OffsetCommitResponseTopic) bool {
				return slices.ContainsFunc(t.Partitions, func(p kmsg.OffsetCommitResponseTopicPartition) bool { return p.ErrorCode != 0 })
			})
		})
	return ok
}
