package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/node"
	"example.com/weir/internal/record/reject"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

type statusCommand struct {
	workflowFlags
	JSON bool `help:"Print one JSON object."`
	clusterFlags
}

func (c *statusCommand) Run(ctx context.Context, out io.Writer) error {
	if profiles.IsQueueFile(c.Workflow) {
		return c.showQueues(ctx, out)
	}
	var status *monitor.Status
	err := c.withOperator(ctx, func(w operator, o node.Options) (err error) {
		o.BacklogPerWorker = c.BacklogPerWorker
		o.Gossip.Key = secret.Text(c.GossipKey)
		status, err = w.Status(ctx, o)
		return err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, status)
	}
	_, err = out.Write(showStatus(status))
	return err
}

// showQueues is the status of a queue file: the jobs that wait, and the workers that they call for.
func (c *statusCommand) showQueues(ctx context.Context, out io.Writer) error {
	var all httpapi.Statuses
	flags := queueFileFlags{File: c.Workflow, stateFlags: c.stateFlags, serverFlags: c.serverFlags}
	if err := flags.call(ctx, http.MethodGet, "/queues", nil, &all); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, all)
	}
	var t table
	var missing strings.Builder
	t.row("QUEUE", "STATE", "TYPE", "WAITING", "RUNNING", "THREADS", "DESIRED WORKERS")
	for _, q := range all.Queues {
		t.row(q.Name, q.State, cmp.Or(q.NodeType, "-"), q.Waiting, q.Counts.Running, q.Threads, q.DesiredWorkers)
		if q.Missing != "" {
			fmt.Fprintln(&missing, reject.Printable(q.Missing))
		}
	}
	_, err := io.WriteString(out, t.String()+missing.String())
	return err
}

func showStatus(s *monitor.Status) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "workflow %s, in %d partitions\nbacklog  %s records",
		s.Workflow, s.Partitions, humanize.Comma(s.Backlog))
	if s.Unread > 0 {
		fmt.Fprintf(&b, ", and about %s unread", humanize.Comma(s.Unread))
	}
	if s.Embedded {
		b.WriteString(", embedded\n")
	} else {
		fmt.Fprintf(&b, "; desired workers: %d\n", s.DesiredWorkers)
	}
	if s.HistoryFrom > 0 {
		fmt.Fprintf(&b, "history  %s, from batch %d\n", humanize.Bytes(uint64(s.HistoryBytes)), s.HistoryFrom)
	}
	if !s.Embedded {
		b.WriteString("\n")
		showNodes(&b, s.Nodes)
	}
	for _, n := range s.Nodes {
		if n.Trouble != "" {
			fmt.Fprintf(&b, "\nStuck: the %s on %s is failing, and keeps trying: %s\n", n.Role, n.Name, n.Trouble)
		}
	}
	if hot := s.Hot; hot != nil {
		fmt.Fprintf(&b, "\nPartition %d is hot: it has %s records, %.1f times the average of the others.\n"+
			"Many records share a key there, in a step that must see each one, so more workers will not help it.\n"+
			"`weir check` shows the keys.\n",
			hot.Partition, humanize.Comma(hot.Records), hot.Times)
	}
	if s.Rescaling {
		b.WriteString("\nA rescale has begun, so no new batch can begin here.\n")
	}
	return b.Bytes()
}

func showNodes(b *bytes.Buffer, nodes []monitor.NodeStatus) {
	if len(nodes) > 0 {
		var t table
		t.row("NODE", "ROLE", "TYPE", "PARTITIONS", "WARM", "LAG", "STATE", "API")
		for _, n := range nodes {
			t.row(
				n.Name,
				n.Role,
				cmp.Or(n.Type, "-"),
				cmp.Or(ranges(n.Partitions), "-"),
				cmp.Or(ranges(n.Standby), "-"),
				n.Lag,
				nodeState(n),
				cmp.Or(n.API, "-"),
			)
		}
		b.WriteString(t.String())
	}
	if !slices.ContainsFunc(nodes, func(n monitor.NodeStatus) bool { return n.Role == "worker" }) {
		b.WriteString("No worker is running.\n")
	}
}

func nodeState(n monitor.NodeStatus) string {
	state := "standby"
	if n.Active {
		state = "active"
	}
	if !n.Heard {
		return state + ", no gossip"
	}
	if len(n.Restores) == 0 {
		return state
	}
	slowest := slices.MinFunc(slices.Collect(maps.Values(n.Restores)), func(a, b txlog.Restore) int {
		return a.Percent - b.Percent
	})
	return fmt.Sprintf("restoring %s: %d%%, %ds left",
		ranges(slices.Sorted(maps.Keys(n.Restores))), slowest.Percent, slowest.SecondsLeft)
}

// ranges writes sorted numbers as 0-3,7.
func ranges(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		last := 0
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := fmt.Sprint(numbers[0])
		if last > 0 {
			part += fmt.Sprint("-", numbers[last])
		}
		parts, numbers = append(parts, part), numbers[last+1:]
	}
	return strings.Join(parts, ",")
}
