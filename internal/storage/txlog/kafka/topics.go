package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/storage/txlog"
)

// A broker may not have heard of a new topic yet, so one counts as missing only after this long.
const topicPropagation = 3 * time.Second

// requiredConfig is what a topic must have for no data to be dropped.
func requiredConfig(t txlog.Topic) map[string]string {
	if t.Brief {
		return nil
	}
	if t.Table {
		return map[string]string{"cleanup.policy": "compact"}
	}
	return map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
}

func topicConfig(t txlog.Topic, minInSync int) map[string]*string {
	config := map[string]*string{
		"min.insync.replicas":            new(strconv.Itoa(minInSync)),
		"unclean.leader.election.enable": new("false"),
		"max.message.bytes":              new(strconv.Itoa(2 * batchBytes)),
		// Space comes back a whole segment at a time.
		"segment.bytes": new(strconv.Itoa(64 << 20)),
		"segment.ms":    new(strconv.FormatInt((6 * time.Hour).Milliseconds(), 10)),
	}
	if t.Table {
		config["delete.retention.ms"] = new(strconv.FormatInt((14 * 24 * time.Hour).Milliseconds(), 10))
	}
	if t.Brief {
		life := new(strconv.FormatInt((10 * time.Minute).Milliseconds(), 10))
		config["cleanup.policy"], config["retention.ms"], config["segment.ms"] = new("delete"), life, life
	}
	for key, value := range requiredConfig(t) {
		config[key] = &value
	}
	return config
}

// Create implements txlog.Log. It also refuses an existing topic that could drop data.
func (l *Log) Create(ctx context.Context, partitions int, topics ...txlog.Topic) error {
	var rest errgroup.Group
	for i, t := range topics {
		if i > 0 {
			rest.Go(func() error { return l.ensure(ctx, partitions, t) })
		} else if err := l.ensure(ctx, partitions, t); err != nil {
			return err
		}
	}
	return rest.Wait()
}

func (l *Log) ensure(ctx context.Context, partitions int, t txlog.Topic) error {
	err := l.retry(ctx, func() error { return l.create(ctx, partitions, t, l.admin.CreateTopics) })
	if err == nil {
		err = l.retry(ctx, func() error { return l.checkConfig(ctx, t) })
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", t.Name, err)
	}
	return nil
}

// creation is kadm's CreateTopics, or its ValidateCreateTopics.
type creation func(context.Context, int32, int16, map[string]*string, ...string) (kadm.CreateTopicResponses, error)

func (l *Log) create(ctx context.Context, partitions int, t txlog.Topic, call creation) error {
	metadata, err := l.metadata(ctx, t.Name)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(metadata.Topics[0].ErrorCode); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	replicas := cmp.Or(l.config.Replicas, min(3, l.clusterSize(ctx, len(metadata.Brokers))))
	minInSync := cmp.Or(l.config.MinInSync, replicas/2+1)
	if err := checkInSync(minInSync, replicas); err != nil {
		return err
	}
	created, err := call(ctx, int32(t.Partitions(partitions)), int16(replicas), topicConfig(t, minInSync), t.Name)
	if err == nil {
		_, err = created.On(t.Name, func(r *kadm.CreateTopicResponse) error { return withReason(r.Err, r.ErrMessage) })
	}
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
}

func checkInSync(minInSync, replicas int) error {
	if minInSync > replicas {
		return permanentf("--min-insync-replicas is %d, which is more than the replication factor of %d; lower it",
			minInSync, replicas)
	}
	return nil
}

// clusterSize counts the brokers that are down too, so that an outage cannot
// leave a new topic with too few replicas.
func (l *Log) clusterSize(ctx context.Context, alive int) int {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	response, err := request.RequestWith(ctx, l.client)
	if err != nil {
		return alive
	}
	return max(alive, len(response.Brokers))
}

func (l *Log) checkConfig(ctx context.Context, t txlog.Topic) error {
	actual, err := l.describe(ctx, t.Name)
	if err != nil {
		return err
	}
	for key, want := range requiredConfig(t) {
		if actual[key] != want {
			return permanent{couldDrop(key, actual[key], want)}
		}
	}
	return nil
}

func couldDrop(key, actual, want string) error {
	return fmt.Errorf("%s is %s, so Kafka could drop data that is still needed; set it to %s", key, actual, want)
}

func (l *Log) describe(ctx context.Context, topic string) (map[string]string, error) {
	described, err := l.admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return nil, err
	}
	resource, err := described.On(topic, func(r *kadm.ResourceConfig) error { return withReason(r.Err, r.ErrMessage) })
	config := map[string]string{}
	for _, c := range resource.Configs {
		config[c.Key] = c.MaybeValue()
	}
	return config, err
}

// tombstoneLife is how long a table is sure to keep the record of a deletion.
func (l *Log) tombstoneLife(ctx context.Context, table string) (life time.Duration, err error) {
	err = l.retry(ctx, func() error {
		config, err := l.lookups.configs.get(ctx, table, 0, func(ctx context.Context) (map[string]string, error) {
			return l.describe(ctx, table)
		})
		if err != nil {
			return err
		}
		millis, err := strconv.ParseInt(config["delete.retention.ms"], 10, 64)
		life = time.Duration(min(millis, (1000*24*time.Hour).Milliseconds())) * time.Millisecond
		return err
	})
	return life, err
}

// metadata asks a broker, where kadm would answer from a cache. No topics means all.
func (l *Log) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, l.client)
	if err == nil && len(response.Topics) < len(topics) {
		err = errors.New("the broker's metadata leaves out a topic")
	}
	return response, err
}

// Topics implements txlog.Log.
func (l *Log) Topics(ctx context.Context, prefix string) (map[string]int, error) {
	topics := map[string]int{}
	return topics, l.retry(ctx, func() error {
		metadata, err := l.metadata(ctx)
		if err != nil {
			return err
		}
		for _, t := range metadata.Topics {
			if t.Topic != nil && strings.HasPrefix(*t.Topic, prefix) {
				topics[*t.Topic] = len(t.Partitions)
			}
		}
		if len(topics) > 0 || prefix == "" {
			return nil
		}
		// A listing leaves out what may not be seen. Asking by name tells that from not being there.
		metadata, err = l.metadata(ctx, prefix)
		if err == nil && metadata.Topics[0].ErrorCode == kerr.TopicAuthorizationFailed.Code {
			err = fmt.Errorf("topics %s*: %w", prefix, kerr.TopicAuthorizationFailed)
		}
		return err
	})
}

// Delete implements txlog.Log.
func (l *Log) Delete(ctx context.Context, names ...string) error {
	for _, name := range names {
		err := l.retry(ctx, func() error {
			deleted, err := l.admin.DeleteTopic(ctx, name)
			if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
				return withReason(err, deleted.ErrMessage)
			}
			metadata, err := l.metadata(ctx, name)
			if err == nil && metadata.Topics[0].ErrorCode == 0 {
				err = errors.New("the topic is still being deleted")
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("topic %s: %w", name, err)
		}
	}
	return nil
}

// location is where a partition is. The id tells a topic from a later one of the same name.
type location struct {
	topicID [16]byte
	leader  int32
	epoch   int32 // goes up with each change of leader
}

func (l *Log) locate(ctx context.Context, s slot) (location, error) { return l.locateWithin(ctx, s, 0) }

// locateWithin may go by what the brokers said up to maxAge ago.
func (l *Log) locateWithin(ctx context.Context, s slot, maxAge time.Duration) (at location, err error) {
	var missingSince time.Time
	err = l.retry(ctx, func() error {
		metadata, err := l.lookups.metadata.get(ctx, s.topic, maxAge, func(ctx context.Context) (topicMetadata, error) {
			return l.metadata(ctx, s.topic)
		})
		maxAge = 0
		if err != nil {
			return err
		}
		topic := metadata.Topics[0]
		for _, p := range topic.Partitions {
			if p.Partition == s.partition {
				at = location{topic.TopicID, p.Leader, p.LeaderEpoch}
				if p.Leader < 0 {
					return fmt.Errorf("%s: %w", s, kerr.LeaderNotAvailable)
				}
				return nil
			}
		}
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("%s: %w", s, err)
		}
		if missingSince.IsZero() {
			missingSince = time.Now()
		}
		err = fmt.Errorf("%s: %w", s, txlog.ErrNoTopic)
		if time.Since(missingSince) > topicPropagation {
			return permanent{err}
		}
		return err
	})
	return at, err
}
