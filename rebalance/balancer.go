package rebalance

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog/kafka"
)

var (
	claimFormat = codec.Format{Name: "a group member's claim", Version: 1}
	shareFormat = codec.Format{Name: "a group member's share", Version: 1}
)

// balancer carries claims and shares as the user data of Kafka's consumer
// protocol, so that the usual tools can show the group.
type balancer struct{ member *Member }

func (balancer) ProtocolName() string { return "weir-warm-sticky" }
func (balancer) IsCooperative() bool  { return true }

func (b balancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Version = 3
	metadata.Topics = topics
	metadata.Generation = generation
	metadata.UserData = claimFormat.Marshal(b.member.claim())
	for topic, partitions := range owned {
		metadata.OwnedPartitions = append(metadata.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: partitions})
	}
	return metadata.AppendTo(nil)
}

func (b balancer) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	var s share
	if len(data) > 0 {
		assignment := kmsg.NewConsumerMemberAssignment()
		if err := assignment.ReadFrom(data); err != nil {
			return nil, err
		}
		if err := shareFormat.Unmarshal(assignment.UserData, &s); err != nil {
			return nil, err
		}
		s.Own = ownedIn(&assignment)
	}
	b.member.receive(s)
	if len(s.Own) == 0 {
		return map[string][]int32{}, nil
	}
	return map[string][]int32{b.member.config.Streams[0]: s.Own}, nil
}

func ownedIn(assignment *kmsg.ConsumerMemberAssignment) (owned []int32) {
	for _, topic := range assignment.Topics {
		owned = append(owned, topic.Partitions...)
	}
	return owned
}

func (b balancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	r := round{anchor: b.member.config.Streams[0], partitions: int32(b.member.config.Partitions)}
	for _, member := range members {
		metadata := kmsg.NewConsumerMemberMetadata()
		if err := metadata.ReadFrom(member.ProtocolMetadata); err != nil {
			return nil, nil, err
		}
		c := claim{id: member.MemberID, generation: metadata.Generation}
		_ = claimFormat.Unmarshal(metadata.UserData, &c) // a claim that cannot be read is a cold one
		for _, owned := range metadata.OwnedPartitions {
			c.owned = append(c.owned, owned.Partitions...)
		}
		r.claims = append(r.claims, c)
	}
	return r, map[string]struct{}{r.anchor: {}}, nil
}

// round is one rebalance, as the leader sees it.
type round struct {
	anchor     string
	partitions int32
	claims     []claim
}

func (r round) Balance(map[string]int32) kgo.IntoSyncAssignment { return r }

func (r round) IntoSyncAssignment() (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for m, s := range assign(r.claims, r.partitions) {
		assignment := kmsg.NewConsumerMemberAssignment()
		assignment.UserData = shareFormat.Marshal(s)
		if len(s.Own) > 0 {
			assignment.Topics = []kmsg.ConsumerMemberAssignmentTopic{{Topic: r.anchor, Partitions: s.Own}}
		}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: r.claims[m].id, MemberAssignment: assignment.AppendTo(nil),
		})
	}
	return assignments
}

// Peer is a member of a group, as the brokers know it.
type Peer struct {
	Instance string
	Address  string // the Config's
	Owned    []int32
}

// Peers lists the members of a group.
func Peers(ctx context.Context, log *kafka.Log, group string) ([]Peer, error) {
	members, err := log.Members(ctx, group)
	var peers []Peer
	for _, member := range members {
		var peer Peer
		if member.InstanceID != nil {
			peer.Instance = *member.InstanceID
		}
		var c claim
		if metadata, ok := member.Join.AsConsumer(); ok && claimFormat.Unmarshal(metadata.UserData, &c) == nil {
			peer.Address = c.Address
		}
		if assignment, ok := member.Assigned.AsConsumer(); ok {
			peer.Owned = ownedIn(assignment)
		}
		peers = append(peers, peer)
	}
	return peers, err
}
