package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Member is a place in a consumer group. It consumes nothing.
type Member struct {
	*kgo.Client
	log             *Log
	group, instance string
	streams         []string
}

// Join joins a consumer group as a static member, so that a process that is started
// again at once gets its partitions back without waiting for its old session to
// end. Committed positions in the streams are shown to the group. The first stream
// is the one subscribed to.
func (l *Log) Join(group, instance string, streams []string, options ...kgo.Opt) (*Member, error) {
	client, err := kgo.NewClient(slices.Concat(l.options, options, []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.InstanceID(instance), kgo.ConsumeTopics(streams[0]), kgo.DisableAutoCommit(),
	})...)
	if err != nil {
		return nil, err
	}
	client.PauseFetchTopics(streams[0])
	l.trimmer.mu.Lock()
	defer l.trimmer.mu.Unlock()
	for _, stream := range streams {
		l.trimmer.groups[stream] = client
	}
	return &Member{Client: client, log: l, group: group, instance: instance, streams: streams}, nil
}

// Watch returns when ctx ends, or with a refusal from the brokers. The client
// gets over all other errors by itself.
func (m *Member) Watch(ctx context.Context) error {
	for ctx.Err() == nil {
		for _, failed := range m.PollFetches(ctx).Errors() {
			if errors.Is(failed.Err, kerr.FencedInstanceID) {
				return errors.New(
					"another process has joined with a copy of this one's data folder; give each its own, empty --data")
			}
			if isPermanent(failed.Err) {
				return Explain(failed.Err)
			}
		}
	}
	return nil
}

// Leave hands the member's partitions to the others at once.
func (m *Member) Leave() {
	trimmer := m.log.trimmer
	trimmer.flush()
	trimmer.mu.Lock()
	for _, stream := range m.streams {
		delete(trimmer.groups, stream)
	}
	trimmer.mu.Unlock()

	// Close would wait for a rebalance under way, and a static member's client does not leave.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = m.LeaveGroupContext(ctx)
	ctx, cancel = context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// or else the session times out
	_, _ = m.log.admin.LeaveGroup(ctx, kadm.LeaveGroup(m.group).InstanceIDs(m.instance))
	go m.Close()
}

// Members returns what each member of a group said when it joined, and what it was assigned.
func (l *Log) Members(ctx context.Context, group string) (members []kadm.DescribedGroupMember, err error) {
	err = l.retry(ctx, func() error {
		groups, err := l.admin.DescribeGroups(ctx, group)
		members = groups[group].Members
		if err == nil && !errors.Is(groups[group].Err, kerr.GroupIDNotFound) {
			err = groups[group].Err
		}
		return err
	})
	return members, err
}
