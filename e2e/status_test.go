package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

func TestStatusShowsTheCluster(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	u.Ends(u.Start("weir", "status", workflowFile), 1, "has not run here")
	read := u.addFiles(4)
	u.collect()
	status := u.status("--backlog-per-worker", "7000")
	testkit.Equal(u, "partitions, backlog, desired workers and nodes",
		fmt.Sprint(status.Partitions, status.Backlog, status.DesiredWorkers, status.Nodes), fmt.Sprint(4, read, 3, []int{}))
	testkit.Equal(u, "hot partition", status.Hot, nil)
	testkit.MustContain(u, u.Weir("status", workflowFile), "20,000 records", "No worker is running.")

	a := u.worker("a", "--listen", ":0")
	b := u.worker("b")
	c := u.watcher("c")
	u.untilEven(4, a, b)
	u.untilExact()
	u.Until(func() error {
		status = u.status()
		right := len(status.Nodes) == 3 && status.Backlog == 0 && c.in(status).Active &&
			slices.Equal(a.in(status).Partitions, a.owned()) && slices.Equal(b.in(status).Partitions, b.owned())
		return testkit.Expect(right, "the status is %+v", status)
	})
	testkit.Equal(u, "roles", a.in(status).Role+" "+c.in(status).Role, "worker collector")
	testkit.Equal(u, "API", a.in(status).API+"/metrics", a.metricsURL())
	testkit.MustContain(u, u.Weir("status", workflowFile), a.in(status).Name, a.in(status).API, "active", "collector")

	b.stop()
	u.Until(func() error {
		status = u.status()
		return testkit.Expect(len(status.Nodes) == 2 && len(a.in(status).Partitions) == 4, "the status is %+v", status)
	})
}

func gossipKey(letter string) string {
	return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
}

func TestLosingGossipChangesNoResult(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	a := u.worker("a", "--gossip-key", gossipKey("a"))
	b := u.worker("b", "--gossip-key", gossipKey("b"))
	u.untilEven(4, a, b)
	u.addBatch(2, u.collect, "--wait")
	u.Until(func() error {
		status := u.status("--gossip-key", gossipKey("a"))
		unheard := slices.DeleteFunc(slices.Clone(status.Nodes), func(n workflow.NodeStatus) bool { return n.Heard })
		// The brokers still know who has what.
		knowsOfB := len(unheard) == 1 && slices.Equal(unheard[0].Partitions, b.owned())
		return testkit.Expect(a.in(status).Heard && knowsOfB, "the status is %+v", status)
	})
	testkit.Equal(u, "nodes out of reach with no key", strings.Count(u.Weir("status", workflowFile), "no gossip"), 2)
	u.Assert(!strings.Contains(a.Stderr.String(), gossipKey("a")), "the key is in the log")
}

func TestGossipBeyondLoopbackNeedsAKey(t *testing.T) {
	u := newUsage(embedded(t), 1)
	// An embedded run validates these and never gossips, so nothing is bound even if the check fails.
	for _, flags := range [][]string{{"--gossip", "0.0.0.0:7946"}, {"--gossip", ":7946"}, {"--gossip-advertise", "192.0.2.1:7946"}} {
		u.Ends(u.Start("weir", append([]string{"run", workflowFile}, flags...)...), 2, "must be encrypted", "WEIR_GOSSIP_KEY")
	}
	u.Ends(u.Start("weir", "run", workflowFile, "--gossip-key", "short"), 2, "not 16, 24 or 32 bytes")
}

func TestStatusPointsOutAHotPartition(t *testing.T) {
	onBoth(t, func(h *harness) {
		u := newUsage(h, 4)
		u.bySubscriberToo, u.Subscribers = true, 1
		u.setPartitions(4)
		read := u.addFiles(4)
		u.run()
		hot := u.status().Hot
		u.Assert(hot != nil && hot.Records == read, "the hot partition is %+v", hot)
		testkit.MustContain(u, u.Weir("status", workflowFile), fmt.Sprintf("Partition %d is hot", hot.Partition))
		testkit.MustContain(u, strings.Join(u.Published("out"), " "), fmt.Sprintf("-p%03d.csv", hot.Partition))

		u.Subscribers = 500
		u.addFiles(4)
		u.run()
		testkit.Equal(h, "the hot partition after an even batch", u.status().Hot, nil)
	})
}

func TestAKeyThatIsCombinedMakesNoPartitionHot(t *testing.T) {
	onBoth(t, func(h *harness) {
		u := newUsage(h, 4)
		u.HotPercent = 90
		u.addFiles(4)
		u.run()
		u.untilExact()
		status := u.status()
		u.Assert(status.Hot == nil && status.Backlog == 0, "the status is %+v", status)
	})
}

func (n *node) metricsURL() string {
	n.harness.Helper()
	n.harness.Until(func() error { return testkit.Expect(len(n.events("listening")) > 0, "%s serves no metrics", n.name) })
	return n.events("listening")[0].URL + "/metrics"
}

func TestMetricsFollowTheBacklog(t *testing.T) {
	onBoth(t, func(h *harness) {
		u := newUsage(h, 4)
		u.Env = append(u.Env, "WEIR_OBSERVER_TOKEN=look", "WEIR_LISTEN=:0", "WEIR_BACKLOG_PER_WORKER=7000")
		untilMetrics := func(n *node, backlog, desired int) {
			u.Until(func() error {
				_, body := u.get(n.metricsURL(), "look")
				return testkit.Contains(body, fmt.Sprintf("weir_backlog_records{workflow=\"usage\"} %d\n", backlog),
					fmt.Sprintf("weir_desired_workers{workflow=\"usage\"} %d\n",
						desired), "weir_max_scale_factor{workflow=\"usage\"} 4\n")
			})
		}
		u.addFiles(4)
		slow := u.startNode("weir run", "n", append([]string{"--watch", "--commit-interval", "1h"}, crawl...)...)
		untilMetrics(slow, 20_000, 3)
		status, _ := u.get(slow.metricsURL(), "guess")
		testkit.Equal(h, "the answer to a wrong token", status, http.StatusUnauthorized)
		slow.stop()

		untilMetrics(u.startNode("weir run", "n", "--watch"), 0, 1)
		u.untilExact()
	})
}
