package brokers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.uber.org/zap"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/storage/txlog/kafka"
	"example.com/weir/internal/testkit/logtest"
)

// The former leader stays up, and answers for as much as it has copied.
func (c *cluster) readsFollowANewLeader(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	log, err := kafka.Open(ctx, kafka.Config{
		Brokers: c.Brokers, CacheDir: t.TempDir(), MinInSync: 1, Patience: testkit.Patience, Logger: zap.NewNop(),
	})
	testkit.Must(t, err)
	defer func() { testkit.Must(t, log.Close()) }()
	f := logtest.NewFixture(t, log)

	var owner txlog.Owner
	testkit.Must(t, txlog.Persist(ctx, zap.NewNop(), func() (err error) { // the brokers have only just started
		owner, err = log.Own(ctx, f.Table, 0)
		return err
	}))
	defer owner.Close()
	send := func(message string) {
		var txn txlog.Txn
		txn.Send(f.Stream, 0, []byte(message))
		testkit.Must(t, log.Send(ctx, &txn))
	}
	send("before")
	f.Reads(owner, "before")

	former, leader := c.electTheFollower(t, f.Stream)
	// Kafka throttles only a replica that is out of sync, so this one is taken away for a while.
	c.assign(t, f.Stream, leader)
	c.throttle(t, f.Stream, former)
	large := strings.Repeat("x", 4<<20)
	send(large)
	c.assign(t, f.Stream, leader, former)
	send("after")
	f.Reads(owner, large, "after")
	if slices.Contains(c.partition(t, f.Stream).ISR, former) {
		t.Error("the former leader did not lag")
	}
}

func (c *cluster) partition(t *testing.T, topic string) kadm.PartitionDetail {
	topics, err := c.Admin.ListTopics(t.Context(), topic)
	testkit.Must(t, errors.Join(err, topics.Error()))
	return topics[topic].Partitions[0]
}

// assign sets the replicas of partition 0.
func (c *cluster) assign(t *testing.T, topic string, replicas ...int32) {
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign(topic, 0, replicas)
	assigned, err := c.Admin.AlterPartitionAssignments(t.Context(), request)
	testkit.Must(t, errors.Join(err, assigned.Error()))
	testkit.Until(t, func() error {
		if got := c.partition(t, topic).Replicas; !slices.Equal(got, replicas) {
			return fmt.Errorf("the replicas are %v", got)
		}
		return nil
	})
}

// electTheFollower makes that the preferred leader of partition 0, and holds an election.
func (c *cluster) electTheFollower(t *testing.T, topic string) (former, follower int32) {
	former = c.partition(t, topic).Leader
	follower = 1 + 2 - former
	c.assign(t, topic, follower, former)
	testkit.Until(t, func() error {
		_, err := c.Admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{topic: {0: {}}})
		if leader := c.partition(t, topic).Leader; leader != follower {
			return errors.Join(err, fmt.Errorf("broker %d still leads", leader))
		}
		return nil
	})
	return former, follower
}

// throttle lets a broker copy a byte a second of a topic.
func (c *cluster) throttle(t *testing.T, topic string, broker int32) {
	const rate, replicas = "follower.replication.throttled.rate", "follower.replication.throttled.replicas"
	ofTopic, err := c.Admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: replicas, Value: new("*")}}, topic)
	testkit.Must(t, errors.Join(err, ofTopic[0].Err))
	ofBroker, err := c.Admin.AlterBrokerConfigs(t.Context(), []kadm.AlterConfig{{Name: rate, Value: new("1")}}, broker)
	testkit.Must(t, errors.Join(err, ofBroker[0].Err))
	testkit.Until(t, func() error {
		described, err := c.Admin.DescribeBrokerConfigs(t.Context(), broker)
		testkit.Must(t, err)
		isThrottle := func(c kadm.Config) bool { return c.Key == rate && c.Source.String() == "DYNAMIC_BROKER_CONFIG" }
		if !slices.ContainsFunc(described[0].Configs, isThrottle) {
			return errors.New("the broker has not heard of its throttle")
		}
		return nil
	})
}
