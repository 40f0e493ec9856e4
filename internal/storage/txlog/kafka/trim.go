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

	"example.com/weir/internal/base/retry"
)

// The brokers write a file for each partition that is cut, so many are cut less often.
const trimInterval, trimIntervalPerPartition = 500 * time.Millisecond, 10 * time.Millisecond

// trimmer deletes consumed input, and shows committed positions to the consumer
// group, where lag tools look. Neither affects a result, so both happen in the
// background and are simply tried again.
type trimmer struct {
	log  *Log
	stop func()

	mu      sync.Mutex
	pending map[slot]cut
	groups  map[string]*kgo.Client // by stream
	warned  bool
}

// cut is a committed position, which means nothing in a later topic of the same name.
type cut struct {
	topicID [16]byte
	next    int64
}

func startTrimmer(l *Log) *trimmer {
	t := &trimmer{log: l, pending: map[slot]cut{}, groups: map[string]*kgo.Client{}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for cuts := 0; ctx.Err() == nil; cuts = t.flush() {
			_ = retry.Sleep(ctx, max(trimInterval, time.Duration(cuts)*trimIntervalPerPartition))
		}
	})
	t.stop = func() {
		cancel()
		running.Wait()
	}
	return t
}

func (t *trimmer) consumed(s *stream) { t.cut(s.slot, cut{s.at.topicID, s.committed}) }

func (t *trimmer) cut(s slot, at cut) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending[s] = at
}

// flush returns how many partitions it has tried to cut.
func (t *trimmer) flush() (cuts int) {
	t.mu.Lock()
	pending := maps.Clone(t.pending)
	groups := maps.Clone(t.groups)
	t.mu.Unlock()
	if len(pending) == 0 {
		return 0
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	offsets, err := t.stillValid(ctx, pending)
	if err != nil {
		return len(pending)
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
		t.log.config.Logger.Warn("cannot delete consumed input, so topics will grow", zap.Error(Explain(err)))
	}
	if (err == nil || isPermanent(err)) && mirrored {
		maps.DeleteFunc(t.pending, func(s slot, c cut) bool { return pending[s] == c })
	}
	return len(pending)
}

// stillValid leaves out the cuts whose topic has been deleted.
func (t *trimmer) stillValid(ctx context.Context, cuts map[slot]cut) (offsets kadm.Offsets, err error) {
	names := map[string]bool{}
	for s := range cuts {
		names[s.topic] = true
	}
	metadata, err := t.log.metadata(ctx, slices.Collect(maps.Keys(names))...)
	if err != nil {
		return nil, err
	}
	for s, c := range cuts {
		isOurs := func(t kmsg.MetadataResponseTopic) bool { return t.TopicID == c.topicID }
		if slices.ContainsFunc(metadata.Topics, isOurs) {
			offsets.AddOffset(s.topic, s.partition, c.next, -1)
		}
	}
	return offsets, nil
}

func mirror(ctx context.Context, group *kgo.Client, stream string, partitions map[int32]kadm.Offset) (ok bool) {
	offsets := map[int32]kgo.EpochOffset{}
	for partition, offset := range partitions {
		offsets[partition] = kgo.EpochOffset{Epoch: -1, Offset: offset.At}
	}
	group.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{stream: offsets},
		func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			ok = err == nil && !slices.ContainsFunc(response.Topics, func(t kmsg.OffsetCommitResponseTopic) bool {
				return slices.ContainsFunc(t.Partitions, func(p kmsg.OffsetCommitResponseTopicPartition) bool {
					return p.ErrorCode != 0
				})
			})
		})
	return ok
}
