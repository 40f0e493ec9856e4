package txlog

import (
	"context"
	"fmt"
)

// ErrSealed is the ErrLost of a commit that has a message for a sealed stream. None of it was committed.
var ErrSealed = fmt.Errorf("%w, as it sent to a stream that has been replaced", ErrLost)

// Sealer is a Log that can close a stream to senders, who own nothing that they could be fenced by.
type Sealer interface {
	// CheckSeal fails if this user may not seal a stream. It changes nothing.
	CheckSeal(ctx context.Context, stream string) error
	// Seal makes every later commit that sends to a stream fail with ErrSealed, for as long as any process
	// that now has the log open lives. Once it returns, a new Owner can read all that the stream will ever hold.
	// On Kafka, a message of up to 10 bytes may still get through.
	Seal(ctx context.Context, stream string) error
}
