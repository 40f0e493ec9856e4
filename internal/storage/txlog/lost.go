package txlog

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/base/retry"
)

// Confirm returns cause, or ErrLost if o has been replaced. A replaced owner can
// meet all kinds of trouble that is no fault, such as input that its successor
// has consumed, so an error counts only from one who is still the owner.
func Confirm(ctx context.Context, o Owner, cause error) error {
	if errors.Is(cause, ErrLost) || errors.Is(cause, ctx.Err()) {
		return cause
	}
	if err := o.Check(ctx); errors.Is(err, ErrLost) {
		return err
	}
	return cause
}

// Persist calls own again for as long as it returns ErrLost. The pauses grow and
// vary, so that of two who keep fencing each other one gets to finish.
func Persist(ctx context.Context, logger *zap.Logger, own func() error) error {
	backoff := retry.Backoff{Shortest: 250 * time.Millisecond, Longest: 15 * time.Second}
	for {
		began := time.Now()
		err := own()
		if !errors.Is(err, ErrLost) || ctx.Err() != nil {
			return err
		}
		if time.Since(began) > backoff.Longest {
			backoff.Failures = 0
		}
		pause := backoff.Pause()
		if err := retry.Sleep(ctx, pause+rand.N(pause)); err != nil {
			return err
		}
		logger.Warn("starting again from the last commit", zap.Error(err))
		if errors.Is(err, ErrReplaced) {
			backoff.Failures++
		}
	}
}
