package kafka

import (
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/weir/internal/storage/txlog"
)

// consumerProtocol is a kgo.GroupBalancer. It carries a txlog.Balancer's claims and
// assignments as the user data of Kafka's consumer protocol, so that the usual tools
// can show the group.
type consumerProtocol struct {
	balancer txlog.Balancer
	stream   string // that the group subscribes to
}

func (consumerProtocol) ProtocolName() string { return "weir-warm-sticky" }
func (consumerProtocol) IsCooperative() bool  { return true }

func (c consumerProtocol) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Version = 3
	metadata.Topics = topics
	metadata.Generation = generation
	metadata.UserData = c.balancer.Claim()
	for topic, partitions := range owned {
		one := kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic, Partitions: partitions}
		metadata.OwnedPartitions = append(metadata.OwnedPartitions, one)
	}
	return metadata.AppendTo(nil)
}

func (c consumerProtocol) ParseSyncAssignment(data []byte) (map[string][]int32, error) {
	assignment := kmsg.NewConsumerMemberAssignment()
	if len(data) > 0 {
		if err := assignment.ReadFrom(data); err != nil {
			return nil, err
		}
	}
	own := partitionsIn(&assignment)
	if err := c.balancer.Assigned(txlog.Assignment{Own: own, Data: assignment.UserData}); err != nil {
		return nil, err
	}
	if len(own) == 0 {
		return map[string][]int32{}, nil
	}
	return map[string][]int32{c.stream: own}, nil
}

func partitionsIn(assignment *kmsg.ConsumerMemberAssignment) (partitions []int32) {
	for _, topic := range assignment.Topics {
		partitions = append(partitions, topic.Partitions...)
	}
	return partitions
}

func (c consumerProtocol) MemberBalancer(
	members []kmsg.JoinGroupResponseMember,
) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	r := round{consumerProtocol: c}
	for _, member := range members {
		metadata := kmsg.NewConsumerMemberMetadata()
		if err := metadata.ReadFrom(member.ProtocolMetadata); err != nil {
			return nil, nil, err
		}
		claim := txlog.Claim{ID: member.MemberID, Generation: metadata.Generation, Data: metadata.UserData}
		for _, owned := range metadata.OwnedPartitions {
			claim.Owned = append(claim.Owned, owned.Partitions...)
		}
		r.claims = append(r.claims, claim)
	}
	return r, map[string]struct{}{c.stream: {}}, nil
}

// round is one rebalance, as the leader sees it.
type round struct {
	consumerProtocol
	claims []txlog.Claim
}

func (r round) Balance(map[string]int32) kgo.IntoSyncAssignment { return r }

func (r round) IntoSyncAssignment() (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	for i, given := range r.balancer.Assign(r.claims) {
		assignment := kmsg.NewConsumerMemberAssignment()
		assignment.UserData = given.Data
		if len(given.Own) > 0 {
			assignment.Topics = []kmsg.ConsumerMemberAssignmentTopic{{Topic: r.stream, Partitions: given.Own}}
		}
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: r.claims[i].ID, MemberAssignment: assignment.AppendTo(nil),
		})
	}
	return assignments
}

// memberOf reads what a member said when it joined, and what it was assigned.
func memberOf(described kadm.DescribedGroupMember) (member txlog.Member) {
	if described.InstanceID != nil {
		member.Instance = *described.InstanceID
	}
	if metadata, ok := described.Join.AsConsumer(); ok {
		member.Claim = metadata.UserData
	}
	if assignment, ok := described.Assigned.AsConsumer(); ok {
		member.Owned = partitionsIn(assignment)
	}
	return member
}
