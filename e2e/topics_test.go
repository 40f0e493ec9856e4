package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

// partitionCounts returns that of each topic, by its name after the prefix.
func (h *harness) partitionCounts() map[string]int {
	h.Helper()
	topics, err := h.Cluster.Topics(h.Context())
	h.Must(err)
	counts := map[string]int{}
	for name, topic := range topics {
		counts[strings.TrimPrefix(name, h.Cluster.Prefix+".")] = len(topic.Partitions)
	}
	return counts
}

// partitionsOf returns how many a topic should have, in a workflow with that Max Scale Factor.
func partitionsOf(topic string, scaleFactor int) int {
	for _, single := range []string{"ledger", "rejects", "duplicates", "backlog", "reports", "readers", "ready"} {
		if strings.HasSuffix(topic, "."+single) {
			return 1
		}
	}
	return scaleFactor
}

// createTable makes a topic as a process would that was killed just afterwards.
func (h *harness) createTable(name string, partitions int32) {
	h.Helper()
	config := map[string]*string{"cleanup.policy": new("compact")}
	_, err := h.Cluster.Admin.CreateTopic(h.Context(), partitions, 1, config, h.Cluster.Prefix+"."+name)
	h.Must(err)
	h.Cluster.Settle(h)
}

func TestDefaultsTakeFewPartitions(t *testing.T) {
	h := onKafka(t)
	h.Write(workflowFile, "{name: w, collect: {from: in}, forward: {to: out}}")
	h.Write("in/a.csv", "id\n1\n")
	h.Write(queueFile, "queues: {q: {handler: {exec: ['true']}}}")
	v := h.serve(workflowFile)
	testkit.Equal(h, "the answer to a job", v.post(`{}`)/100, 2)
	v.awaitDone(1)
	h.AwaitLog(v.Process, "finished a batch")
	want := map[string]int{
		"w.inbox": 12, "w.state": 12, "w.history": 12,
		"w.ledger": 1, "w.rejects": 1, "w.duplicates": 1, "w.backlog": 1, "w.reports": 1, "w.readers": 1,
		"_queues.q.commands": 4, "_queues.q.state": 4, "_queues.standard.commands": 4, "_queues.standard.state": 4,
		"_queues.control": 1, "_queues.notices": 1, "_nodes": 1, "_logouts": 1,
	}
	testkit.Eventually(h, "the partitions", func() string { return fmt.Sprint(h.partitionCounts()) }, fmt.Sprint(want))
}

func TestCreationGoesOnWhereItWasCutShort(t *testing.T) {
	for name, c := range map[string]struct {
		ledger, state int32
		inbox         int // of a file that says 3
	}{
		"after the ledger":                  {ledger: 1, inbox: 3},
		"after the state":                   {ledger: 1, state: 2, inbox: 2},
		"after an earlier release's ledger": {ledger: 2, inbox: 2},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUsage(onKafka(t), 3)
			u.createTable("usage.ledger", c.ledger)
			if c.state > 0 {
				u.createTable("usage.state", c.state)
			}
			if c.inbox != 3 {
				u.Ends(u.Start("weir", "run", workflowFile), 2, "the workflow's state is in 2 partitions")
				u.setPartitions(c.inbox)
			}
			u.addBatch(1, u.run)
			counts := u.partitionCounts()
			got := [3]int{counts["usage.state"], counts["usage.inbox"], counts["usage.reports"]}
			testkit.Equal(u, "state, inbox and reports", got, [3]int{c.inbox, c.inbox, 1})
		})
	}
}

// The topics then agree with each other and with the file, but the keys would go to other partitions.
func TestTheLedgerRefusesPartitionsAddedToAllTopicsAlike(t *testing.T) {
	u := newUsage(onKafka(t), 2)
	u.addBatch(1, u.run)
	base := u.Cluster.Prefix + ".usage."
	added, err := u.Cluster.Admin.CreatePartitions(u.Context(), 1,
		base+"state", base+"history", base+"inbox", base+"stage-2")
	u.Must(errors.Join(err, added.Error()))
	u.Cluster.Settle(t)
	u.setPartitions(3)
	const refusal = "the workflow's topics have 3 partitions, and its ledger was kept for 2"
	u.Ends(u.Start("weir", "run", workflowFile), 1, refusal)
	u.Ends(u.Start("weir", "check", workflowFile, "--state"), 1, refusal)
	u.checkExact()
}

func TestAQueueKeepsItsCountWhenItsFileNamesNone(t *testing.T) {
	h := onKafka(t)
	h.Write(queueFile, "queues: {standard: {partitions: 1}, q: {handler: {exec: ['true']}, partitions: 20}}")
	for i := range 3 {
		h.Weir("queue", "add", queueFile, "q", "--id", fmt.Sprint(i))
	}
	h.Write(queueFile, "queues: {standard: {partitions: 1}, q: {handler: {exec: ['true']}}}")
	v := h.serve()
	for i := range 4 { // a repeat is known only in the partition of the first
		testkit.Equal(h, "the answer to a job", v.post(fmt.Sprintf(`{"id": "%d"}`, i))/100, 2)
	}
	v.awaitDone(4)
	testkit.Equal(h, "partitions", h.partitionCounts()["_queues.q.commands"], 20)
	testkit.Equal(h, "warnings", len(v.events("a queue keeps the partitions that it was created with; "+
		"for another count, move its jobs to a new queue")), 0)
}
