package retry

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"
)

func TestAPauseDoublesUpToItsLimit(t *testing.T) {
	b := Backoff{Shortest: 3, Longest: 20}
	for _, want := range []time.Duration{3, 6, 12, 20, 20} {
		if got := b.Next(); got != want {
			t.Fatalf("after %d failures: %d, want %d", b.Failures, got, want)
		}
	}
	b.Failures = math.MaxInt
	if got := b.Pause(); got != 20 {
		t.Fatalf("after endless failures: %d, want 20", got)
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	if err := Sleep(ctx, 0); err != nil {
		t.Fatal(err)
	}
	stop()
	if err := Sleep(ctx, 24*time.Hour); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
