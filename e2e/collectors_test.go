package e2e

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

func (h *harness) watcher(name string) *node {
	return h.startNode("collector", name, "--watch", "--json", "--memory", "100kB")
}

func (h *harness) untilActive(active, standby *node) {
	h.Helper()
	h.Until(func() error {
		status := h.status()
		standsBy := standby.in(status).Heard && !standby.in(status).Active
		return testkit.Expect(active.in(status).Active && standsBy, "the nodes are %+v", status.Nodes)
	})
}

// inboxEnd is the end offset of the inbox's first partition.
func (u *usage) inboxEnd() int64 {
	u.Helper()
	inbox := u.Cluster.Prefix + ".usage.inbox"
	ends, err := u.Cluster.Admin.ListEndOffsets(u.Context(), inbox)
	u.Must(errors.Join(err, ends.Error()))
	return ends[inbox][0].Offset
}

// deliver shows a watcher many files at one moment, so that they are one batch.
func (u *usage) deliver(files int) {
	u.Helper()
	u.addFiles(files)
	u.Must(errors.Join(os.Rename(u.Path("in"), u.Path(fmt.Sprint("delivered/", u.files))), os.Mkdir(u.Path("in"), 0o777)))
}

// freezeInMidBatch stops a collector when some of a batch is in the log and some
// is not. A try that comes too late is made again.
func (u *usage) freezeInMidBatch(active *node) {
	u.Helper()
	const files = 200
	u.RowsPerFile = 200 // a commit for each file, which takes two offsets
	for range 5 {
		before := u.inboxEnd()
		u.deliver(files)
		u.Until(func() error { return testkit.Expect(u.inboxEnd() > before+10, "no batch has begun") })
		active.Signal(syscall.SIGSTOP)
		if u.inboxEnd() < before+files {
			return
		}
		active.Signal(syscall.SIGCONT)
		u.untilSummedUp(active)
	}
	u.Fatal("never caught the collector in mid-batch")
}

// untilSummedUp waits until the watchers' summaries add up to each file once.
func (u *usage) untilSummedUp(watchers ...*node) {
	u.Helper()
	u.Until(func() error {
		var files, read int64
		for _, w := range watchers {
			for _, s := range testkit.DecodeLines[workflow.Summary](u, w.Stdout.String()) {
				files += s.Files
				read += s.Read
			}
		}
		whole := files == int64(u.files) && read == files*int64(u.RowsPerFile)
		return testkit.Expect(whole, "the summaries have %d of %d files, and %d records", files, u.files, read)
	})
}

func TestStandbyCollectorFinishesTheBatch(t *testing.T) {
	t.Parallel()
	for name, resume := range map[string]bool{"killed": false, "frozen and resumed": true} {
		t.Run(name, func(t *testing.T) {
			u := newUsage(onKafka(t), 2)
			u.edit("in/*.csv", "delivered/*/*.csv")
			u.Mkdir("delivered")
			first := u.watcher("first")
			u.untilEven(1, first)
			second := u.watcher("second")
			u.worker("w")
			u.untilActive(first, second)

			u.freezeInMidBatch(first)
			if !resume {
				first.kill()
			}
			u.untilExact()
			u.untilSummedUp(first, second)
			testkit.Equal(u, "batches of the standby's own", len(second.events("began a batch")), 0)
			if resume {
				first.Signal(syscall.SIGCONT)
				u.untilActive(second, first)
			}
			u.deliver(5)
			u.untilSummedUp(first, second)
			second.stop()
			if resume {
				u.deliver(5)
				u.untilSummedUp(first, second)
				first.stop()
			}
			testkit.Equal(u, "a run after them", u.collect("--wait"), workflow.Summary{})
			u.checkExact()
		})
	}
}

func TestCollectorNeedsNoWorker(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	for range 3 {
		read := u.addFiles(2)
		testkit.Equal(u, "summary", u.collect(), workflow.Summary{Files: 2, Read: read, Pending: read})
	}
	u.worker("w")
	u.untilExact()
}

// Its own workers can be that quick, and its summary and exit status must not depend on it.
func TestARunReportsABatchThatWorkersFinishedBeforeItsCollectorStarted(t *testing.T) {
	h := onKafka(t)
	h.Write(workflowFile, "name: w\ncollect: {from: in/*.csv}\npartition: {max_scale_factor: 1}\nforward: {to: out}")
	h.Write("in/1.csv", "id\n1\n2\n")
	h.collect()
	w := h.worker("w")
	testkit.Eventually(h, "the rows", func() int { return len(h.Rows("out")) }, 2)
	w.stop()
	testkit.Equal(h, "accepted", h.run().Accepted, 2)
	testkit.Equal(h, "accepted by the next run", h.run().Accepted, 0)
}
