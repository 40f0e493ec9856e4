package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/queue"
)

// The program is started once for each time, on a clock that stands still.
func TestEachTierWaitsItsTime(t *testing.T) {
	const cleo, ben, ana = "Dear Cleo, we have your claim C-103.\n", "Dear Ben, we have your claim C-102.\n", "Dear Ana, we have your claim C-101.\n"
	data := t.TempDir()
	received := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	for _, step := range []struct {
		after time.Duration
		done  int64
		sent  string
	}{
		{0, 0, ""}, {4*time.Hour - time.Second, 0, ""}, {4 * time.Hour, 1, cleo}, {6*time.Hour - time.Second, 1, ""},
		{6 * time.Hour, 2, ben}, {8*time.Hour - time.Second, 2, ""}, {8 * time.Hour, 3, ana}, {24 * time.Hour, 3, ""},
		{30 * 24 * time.Hour, 3, ""}, {31 * 24 * time.Hour, 3, ""},
	} {
		client, err := queue.Open(t.Context(), queue.Options{Data: data, Now: func() time.Time { return received.Add(step.after) }}, "queues.yaml")
		if err != nil {
			t.Fatal(err)
		}
		var out rig.Output
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- serve(ctx, client, "claims.json", &out) }()
		err = rig.Until(ctx, time.Minute, func() error {
			counts, err := client.Count(ctx, acknowledgements)
			if counts != (queue.Counts{Delayed: 3 - step.done, Done: step.done, Succeeded: step.done}) {
				return fmt.Errorf("the counts are %+v", counts)
			}
			return err
		})
		stop()
		if err = errors.Join(err, <-ended, client.Close()); err != nil || out.String() != step.sent {
			t.Fatalf("after %s: sent %q, want %q; %v", step.after, out.String(), step.sent, err)
		}
	}
}
