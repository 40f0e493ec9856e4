package plans

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

var events = flag.Int("events", 6000, "how many events the metering example gets")

// The example runs unchanged, in three batches and a close, with each command killed until it gets through.
// On Kafka, workers are killed too. Half way, the partition count changes.
func TestMeteringEqualsSQL(t *testing.T) {
	testkit.Long(t)
	testkit.OnBoth(t, func(h *testkit.Harness) {
		duckdb := testkit.Tool(h, "duckdb")
		input := workload.Metering{Events: *events, Files: 6, Customers: max(60, *events/200)}
		h.CopyFrom(filepath.Join(rig.Root(), "examples", "metering"))
		for _, left := range []string{"in", "out", ".weir"} {
			h.RemoveAll(left)
		}
		h.Must(input.WriteCustomers(h.Dir))
		kills := 0
		for file := range input.Files {
			h.Must(input.WriteFile(h.Path("in"), file))
			if file%2 == 1 {
				kills += runWithKills(h, "run", "workflow.yaml")
			}
			if file == 3 {
				h.Weir("rescale", "workflow.yaml", "3")
			}
		}
		kills += runWithKills(h, "close", "workflow.yaml", "--through", "2026-04-01")

		var got []string
		for _, branch := range workload.MeteringBranches {
			rows := h.Rows("out/" + branch)
			h.Assert(len(rows) > 0, "the input gives %s no rows", branch)
			for _, row := range rows {
				got = append(got, branch+","+row)
			}
		}
		query := exec.Command(duckdb, "-list", "-noheader", "-bail", "-c", workload.MeteringSQL(2))
		query.Dir = h.Dir
		want, err := query.CombinedOutput()
		h.Assert(err == nil, "%v: %.500s", err, want)
		h.Must(testkit.SameLines("rows", got, strings.Fields(string(want))))
		h.Logf("%d rows are equal, after %d kills", len(got), kills)
	})
}

// runWithKills runs a command of weir to its end, and returns how many processes it has killed.
func runWithKills(h *testkit.Harness, args ...string) (kills int) {
	flags := testkit.CommitOften
	if *events > 100_000 {
		flags = []string{"--memory", "200MB", "--commit-interval", "200ms"}
	}
	if h.IsEmbedded() || args[0] != "run" {
		return h.KillUntilDone(func() *rig.Process { return h.Start("weir", append(args, flags...)...) }, 0)
	}
	worker := func(n int) *rig.Process {
		return h.Start("worker", append([]string{"workflow.yaml", "--data", fmt.Sprint("worker-", n)}, flags...)...)
	}
	workers := [...]*rig.Process{worker(0), worker(1)}
	kills = h.KillUntilDone(func() *rig.Process { return h.Start("collector", append([]string{"workflow.yaml"}, flags...)...) }, 0)
	batch := h.Start("collector", "workflow.yaml", "--wait")
	for life := 200 * time.Millisecond; batch.Running(); life += life / 2 {
		select {
		case <-batch.Done():
		case <-time.After(life):
			h.Kill(workers[kills%2])
			workers[kills%2] = worker(kills % 2)
			kills++
		}
	}
	h.Ends(batch, 0)
	for _, w := range workers {
		w.Kill()
	}
	return kills
}
