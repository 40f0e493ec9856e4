package txlog

import "context"

// Shuffle is a Log through which processes can hand each other data outside any commit. Nobody
// reads its topics from end to end: a message has an effect only if someone is given its Ticket.
// So a writer needs no fencing, and what a dead or a stale one leaves does no harm.
type Shuffle interface {
	// Put stores messages durably, and returns a ticket for each. After an error, any of them may be stored.
	Put(ctx context.Context, messages []Message) ([]Ticket, error)
	// Get returns a message, any number of times until it is discarded.
	Get(ctx context.Context, stream string, ticket Ticket) ([]byte, error)
	// Discard gives back the space of a partition's messages before an offset, sooner or later.
	Discard(ctx context.Context, stream string, partition int, before int64)
}

// Ticket is where a message of a Shuffle is. A later Put to the partition has higher offsets.
type Ticket struct {
	Partition int     `json:"partition"`
	Offsets   []int64 `json:"offsets"` // of its pieces
	Size      int     `json:"size"`
	Hash      uint64  `json:"hash"`
}
