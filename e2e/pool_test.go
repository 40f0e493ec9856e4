package e2e

import (
	"slices"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

func (h *harness) untilWorkers(n int) {
	h.Helper()
	h.Until(func() error {
		nodes := h.status().Nodes
		workers := slices.DeleteFunc(slices.Clone(nodes), func(n workflow.NodeStatus) bool {
			return n.Role != "worker"
		})
		idle := slices.ContainsFunc(workers, func(n workflow.NodeStatus) bool { return !n.Active })
		return testkit.Expect(len(workers) == n && !idle, "want %d active workers; the nodes are %+v", n, nodes)
	})
}

func TestPoolGrowsAndShrinksWithTheBacklog(t *testing.T) {
	u := newUsage(onKafka(t), 6)
	pool := u.startNode("weir run", "pool", "--watch", "--workers", "1..3", "--backlog-per-worker",
		"1000", "--max-rate", "4000")
	u.AwaitLog(pool.Process, "took partitions")
	u.untilWorkers(1)
	u.addFiles(8)
	u.untilWorkers(3)
	u.untilExact()
	u.untilWorkers(1)
	u.addFiles(1)
	u.untilExact()
	pool.stop()
	u.untilWorkers(0)
}

func TestPoolDoesNotOutliveItsRun(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	u.addFiles(4)
	pool := u.startNode("weir run", "pool", append([]string{"--workers", "2"}, crawl...)...)
	u.untilEven(4, pool) // the workers write to its log
	u.untilWorkers(2)
	pool.Signal(syscall.SIGKILL)
	u.Ends(pool.Process, -1) // when all who share its output have ended
	u.untilWorkers(0)
	u.run("--data", "pool", "--workers", "2")
	u.checkExact()
}

func TestPoolGivesUpOnWorkersThatKeepFailing(t *testing.T) {
	u := newUsage(onKafka(t), 2)
	u.addFiles(1)
	u.Write("out", "a file is in the way")
	u.Ends(u.Start("weir", "run", workflowFile, "--workers", "2"), 1, "output folder", "keeps failing")
}

func TestWorkersFlagIsChecked(t *testing.T) {
	u := newUsage(embedded(t), 2)
	u.Ends(u.Start("weir", "run", workflowFile, "--workers", "1..3"), 2, "--workers needs --brokers")
	for _, bad := range []string{"0", "3..1", "1..", "many"} {
		u.Ends(u.Start("weir", "run", workflowFile, "--workers", bad), 2, "such as 1..8")
	}
}
