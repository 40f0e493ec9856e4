// Package retry has the pauses between tries, and the grace that a last one gets.
package retry

import (
	"context"
	"time"
)

// Sleep waits for d, or until ctx ends. It returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Backoff is a pause that starts at Shortest and doubles with each failure, up to Longest.
type Backoff struct {
	Shortest, Longest time.Duration
	Failures          int // so far; setting it to 0 starts again
}

// Pause is how long to wait now.
func (b *Backoff) Pause() time.Duration {
	pause := b.Shortest
	for n := b.Failures; n > 0 && 0 < pause && pause < b.Longest; n-- {
		pause *= 2
	}
	return min(pause, b.Longest)
}

// Next returns the Pause, and counts a failure, so that the next one is longer.
func (b *Backoff) Next() time.Duration {
	pause := b.Pause()
	b.Failures++
	return pause
}
