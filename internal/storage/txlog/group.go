package txlog

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// Groups divides partitions among the processes that join a group. A group with
// one partition elects a leader, such as the active collector.
//
// It carries the protocol and decides nothing. In each round every member makes a
// claim, one of them assigns the partitions, and each is told its assignment.
// Package rebalance has the Balancer that does the deciding.
type Groups interface {
	// Join enters a group. The balancer may be called before it returns.
	Join(config GroupConfig, balancer Balancer) (Membership, error)
	// Members lists those who are in a group. One that nobody has joined has none.
	Members(ctx context.Context, group string) ([]Member, error)
}

// GroupConfig names a group, and a member of it.
type GroupConfig struct {
	Group string
	// Instance is the same after a restart, so that the member has its partitions
	// back at once. No other process may have it.
	Instance string
	// Streams are those that the partitions read. Tools for lag show them under the group.
	Streams []string
	// SessionTimeout is how long a member can be silent before it loses its partitions.
	SessionTimeout time.Duration
}

// Balancer is a member's side of a group's rounds. It is called from any goroutine.
type Balancer interface {
	// Claim returns what the member wants the round's leader to know.
	Claim() []byte
	// Assign is called on the leader, and returns an assignment for each claim.
	Assign(claims []Claim) []Assignment
	// Assigned gives the member its assignment. It is the zero value if the member was thrown out.
	Assigned(Assignment) error
	// Revoke returns once the member has stopped the partitions that its latest
	// assignment leaves out. The round that gives them to others waits for that.
	Revoke()
}

// Claim is a member as the leader of a round sees it.
type Claim struct {
	ID         string
	Generation int32   // the last round that it took part in
	Owned      []int32 // since that round
	Data       []byte  // from Balancer.Claim
}

// Assignment is what a round gives one member.
type Assignment struct {
	Own  []int32
	Data []byte // for its Balancer
}

// Membership is a place in a group.
type Membership interface {
	// Watch returns nil when ctx ends, or an error if the member cannot stay in the group.
	Watch(ctx context.Context) error
	// Rebalance asks for a new round.
	Rebalance()
	// Logger is where to report hand-overs. It is silent where there is nobody to hand over to.
	Logger() *zap.Logger
	// Leave gives the member's partitions to the others at once.
	Leave()
}

// Member is a member of a group, as anyone can see it.
type Member struct {
	Instance string
	Claim    []byte  // its latest
	Owned    []int32 // may be empty during a round
}
