package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/queue"
)

// The program is started once for each time, on a clock that stands still.
func TestEachTierWaitsItsTime(t *testing.T) {
	var timeline []struct {
		Seconds, Done int64 // since the claims came, and the jobs done by then
		Sent          string
	}
	text, err := os.ReadFile("tests/timeline.json")
	if err = errors.Join(err, json.Unmarshal(text, &timeline)); err != nil || len(timeline) == 0 {
		t.Fatal("no timeline: ", err)
	}
	data := t.TempDir()
	received := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	for _, step := range timeline {
		after := time.Duration(step.Seconds) * time.Second
		client, err := queue.Open(t.Context(), queue.Options{Data: data, Now: func() time.Time { return received.Add(after) }}, "queues.yaml")
		if err != nil {
			t.Fatal(err)
		}
		var out rig.Output
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- serve(ctx, client, "claims.json", &out) }()
		err = rig.Until(ctx, time.Minute, func() error {
			counts, err := client.Count(ctx, acknowledgements)
			if counts != (queue.Counts{Delayed: 3 - step.Done, Done: step.Done, Succeeded: step.Done}) {
				return fmt.Errorf("the counts are %+v", counts)
			}
			return err
		})
		stop()
		if err = errors.Join(err, <-ended, client.Close()); err != nil || out.String() != step.Sent {
			t.Fatalf("after %s: sent %q, want %q; %v", after, out.String(), step.Sent, err)
		}
	}
}
