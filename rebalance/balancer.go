package rebalance

import (
	"context"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog"
)

var (
	claimFormat = codec.Format{Name: "a group member's claim", Version: 1}
	shareFormat = codec.Format{Name: "a group member's share", Version: 1}
)

// balancer is a Member as a txlog.Balancer. It encodes claims and shares for the log to carry.
type balancer struct{ member *Member }

func (b balancer) Claim() []byte { return claimFormat.Marshal(b.member.claim()) }

func (b balancer) Assign(carried []txlog.Claim) (assignments []txlog.Assignment) {
	claims := make([]claim, len(carried))
	for i, c := range carried {
		claims[i] = claim{id: c.ID, generation: c.Generation, owned: c.Owned}
		_ = claimFormat.Unmarshal(c.Data, &claims[i]) // a claim that cannot be read is a cold one
	}
	for _, s := range assign(claims, int32(b.member.config.Partitions)) {
		assignments = append(assignments, txlog.Assignment{Own: s.Own, Data: shareFormat.Marshal(s)})
	}
	return assignments
}

func (b balancer) Assigned(assignment txlog.Assignment) error {
	s := share{Own: assignment.Own}
	if len(assignment.Data) > 0 {
		if err := shareFormat.Unmarshal(assignment.Data, &s); err != nil {
			return err
		}
	}
	b.member.receive(s)
	return nil
}

func (b balancer) Revoke() { b.member.reconcile() }

// Peer is a member of a group, as the log knows it.
type Peer struct {
	Instance string
	Address  string // the Config's
	Digest   string // likewise
	Owned    []int32
}

// Peers lists the members of a group.
func Peers(ctx context.Context, groups txlog.Groups, group string) ([]Peer, error) {
	members, err := groups.Members(ctx, group)
	var peers []Peer
	for _, member := range members {
		var c claim
		_ = claimFormat.Unmarshal(member.Claim, &c) // one that cannot be read has no address
		peers = append(peers, Peer{
			Instance: member.Instance, Address: c.Address, Digest: c.Digest, Owned: member.Owned,
		})
	}
	return peers, err
}
