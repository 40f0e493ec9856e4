package e2e

import (
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

// node is a worker or a collector. Its data folder is named after it, and so is
// its node type, by which it is found in a status.
type node struct {
	*rig.Process
	harness *harness
	name    string
}

func (h *harness) startNode(command, name string, flags ...string) *node {
	args := slices.Concat(strings.Fields(command), []string{workflowFile}, flags,
		[]string{"--data", name, "--node-type", name, "--log-format", "json", "--log-level", "debug"})
	return &node{h.Start(args[0], args[1:]...), h, name}
}

func (h *harness) worker(name string, flags ...string) *node {
	return h.startNode("worker", name, flags...)
}

// collect is `collector`, which must succeed.
func (h *harness) collect(flags ...string) workflow.Summary {
	h.Helper()
	return testkit.Decode[workflow.Summary](h, h.Ends(h.Start("collector", append([]string{workflowFile, "--json"}, flags...)...), 0))
}

// stop sends SIGTERM and expects a clean end.
func (n *node) stop() {
	n.harness.Helper()
	n.harness.Stop(n.Process)
}

// kill is kill -9, which must find the node running.
func (n *node) kill() {
	n.harness.Helper()
	n.harness.Kill(n.Process)
}

// event is a line of a node's log.
type event struct {
	Msg        string
	Partitions []int  // taken or released
	State      string // restored, between these offsets
	From, To   int64
	URL        string
}

// events returns what the node has logged with any of those messages, in order.
func (n *node) events(messages ...string) (events []event) {
	for line := range strings.Lines(n.Stderr.String()) {
		if slices.ContainsFunc(messages, func(m string) bool { return strings.Contains(line, `"msg":"`+m+`"`) }) {
			events = append(events, testkit.DecodeLines[event](n.harness, line)...)
		}
	}
	return events
}

// owned returns the partitions that the node has taken and not released, by its log.
func (n *node) owned() (partitions []int) {
	for _, e := range n.events("took partitions", "released partitions") {
		if e.Msg == "took partitions" {
			partitions = append(partitions, e.Partitions...)
		} else {
			partitions = slices.DeleteFunc(partitions, func(p int) bool { return slices.Contains(e.Partitions, p) })
		}
	}
	slices.Sort(partitions)
	return partitions
}

// untilEven waits until each partition has one owner, and no node has two more than another.
func (h *harness) untilEven(partitions int, nodes ...*node) {
	h.Helper()
	h.Until(func() error {
		var all, counts []int
		shares := ""
		for _, n := range nodes {
			if !n.Running() {
				h.Fatalf("%s has ended", n.name)
			}
			owned := n.owned()
			all = append(all, owned...)
			counts = append(counts, len(owned))
			shares += fmt.Sprint(" ", n.name, owned)
		}
		slices.Sort(all)
		even := len(all) == partitions && len(slices.Compact(all)) == partitions && slices.Max(counts)-slices.Min(counts) <= 1
		return testkit.Expect(even, "the shares are%s", shares)
	})
}

func (h *harness) status(flags ...string) workflow.Status {
	h.Helper()
	return testkit.Decode[workflow.Status](h, h.Weir(append([]string{"status", workflowFile, "--json"}, flags...)...))
}

// in returns the node's line in a status, which is empty if gossip did not reach it.
func (n *node) in(status workflow.Status) workflow.NodeStatus {
	for _, line := range status.Nodes {
		if line.Type == n.name {
			return line
		}
	}
	return workflow.NodeStatus{}
}

// emptyFolder deletes the data of a node that has ended.
func (n *node) emptyFolder() { n.harness.RemoveAll(n.name) }
