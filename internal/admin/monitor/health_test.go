package monitor

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/engine/backlog"
)

func TestTheStateFollowsWhatMoves(t *testing.T) {
	var h History
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	nodes := []NodeStatus{{Name: "a", Role: Worker, Heard: true, Partitions: []int{0, 1}}}
	b := backlog.Backlog{Lag: make([]int64, 2), Load: make([]int64, 2)}
	pass := func(seconds int, collected, processed int64) {
		for range seconds / 2 {
			now = now.Add(Interval)
			b.Collected += 2 * collected
			b.Processed += 2 * processed
			b.Records = b.Collected - b.Processed
			o := Observation{At: now, Status: NewStatus("w", b, 1), Backlog: b}
			o.Status.Nodes, o.Totals.LastBatch = nodes, 7
			h.Add(o)
		}
	}
	expect := func(want string) {
		t.Helper()
		s := h.Standing("w", now, 5*time.Second)
		if got := fmt.Sprint(s.State, " ", s.Rate, " ", s.Problems); !strings.HasPrefix(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	expect("unknown 0 [The log has not been read")
	pass(600, 0, 0)
	expect("idle 0 []")
	pass(2, 100, 0)
	pass(20, 0, 0)
	expect("flowing 0 []") // the long quiet before does not count against it
	pass(12, 0, 0)
	expect("stuck 0 [Batch 7 has not moved for 32s, with 200 records waiting.]")

	nodes = []NodeStatus{{Name: "a", Role: Worker, Partitions: []int{0}}}
	pass(10, 0, 10)
	expect("flowing 10 [Node a is missing: the log lists it, and gossip does not reach it. 1 partition is between workers.]")
	nodes = nil
	pass(2, 0, 0)
	expect("stuck 8 [No worker is running.")
	nodes = []NodeStatus{{Name: "b", Role: Worker, Heard: true, Partitions: []int{0, 1}}}
	pass(10, 0, 10)
	pass(16, 0, 0)
	expect("idle 0 []")
	if got := h.Standing("w", now, 0).Handovers; len(got) != 1 || fmt.Sprint(got[0].From, got[0].To, got[0].Partitions) != "ab[0 1]" {
		t.Errorf("the moves are %v", got)
	}
	var processed float64
	for _, p := range h.Points(10 * time.Minute) {
		processed += 10 * p.Processed
	}
	if processed != 200 {
		t.Errorf("the chart adds up to %v records, want 200", processed)
	}

	h.Fail(errors.New("no broker"))
	now = now.Add(time.Minute)
	expect("unknown 0 [These figures are 1m0s old, as the log cannot be read: no broker.]")
}
