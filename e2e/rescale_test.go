package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// history is a usage site with a past that a rescale must keep: keys, files and rejects.
type history struct {
	*usage
	rejects string
	resends int
}

func newHistory(s *site, bySubscriberToo bool) *history {
	h := &history{usage: newUsage(s, 4)}
	h.bySubscriberToo, h.Conflicts = bySubscriberToo, !bySubscriberToo
	h.setPartitions(4)
	h.write("in/bad.csv", "record_id,subscriber,session_id,ts,service,duration_s,bytes,charge\nx,1,1,never,sms,1,1,1\n")
	h.addFiles(3)
	h.ends(h.start("weir", "run", workflowFile), 3)
	h.rejects = h.weir("rejects", "list", workflowFile, "--json")
	h.must(says(h.rejects, `"file":"in/bad.csv","line":2`))
	return h
}

// onEachKey runs a test with dedup partitioned by its whole key, and by a part of it.
func onEachKey(t *testing.T, test func(t *testing.T, bySubscriberToo bool)) {
	t.Parallel()
	t.Run("whole key", func(t *testing.T) { test(t, false) })
	t.Run("part of the key", func(t *testing.T) { test(t, true) })
}

// check sends every record so far again, and a copy of a file, and then new records.
func (h *history) check(partitions int, run func(...string) workflow.Summary, flags ...string) {
	h.Helper()
	equal(h.site, "partitions", h.status().Partitions, partitions)
	equal(h.site, "rejects", h.weir("rejects", "list", workflowFile, "--json"), h.rejects)
	paths, err := filepath.Glob(h.path("sent/*"))
	h.must(err)
	h.resends++
	var header, rows string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		h.must(err)
		var body string
		header, body, _ = strings.Cut(string(text), "\n")
		rows += body
		h.write(fmt.Sprintf("in/copy-%d.csv", h.resends), string(text))
	}
	h.write(fmt.Sprintf("in/again-%d.csv", h.resends), header+"\n"+rows)
	read := int64(h.files * h.RowsPerFile)
	equal(h.site, "summary", run(flags...), workflow.Summary{Files: 1, DuplicateFiles: 1, Read: read, Duplicates: read})
	h.addBatch(1, run, flags...)
	equal(h.site, "backlog", h.status().Backlog, 0)
}

// checkOneGeneration fails if a rescale has left topics behind.
func (h *history) checkOneGeneration(partitions int) {
	h.Helper()
	if h.cluster == nil {
		return
	}
	h.until(func() error {
		topics, err := h.cluster.Topics(h.Context())
		h.must(err)
		want := map[bool]int{false: 9, true: 8}[h.bySubscriberToo] // with the one that marks it ready
		for _, topic := range topics {
			if len(topic.Partitions) != partitions || len(topics) != want {
				return fmt.Errorf("%s has %d partitions, among %v", topic.Topic, len(topic.Partitions), topics.Names())
			}
		}
		return nil
	})
}

func TestRescaleKeepsHistory(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		onBoth(t, func(s *site) {
			h := newHistory(s, bySubscriberToo)
			h.must(says(h.weir("check", workflowFile), map[bool]string{false: "stage-2", true: "subscriber"}[bySubscriberToo]))
			h.weir("rescale", workflowFile, "12")
			h.check(12, h.run) // with a file that still says 4

			h.setPartitions(3)
			h.fails(h.start("weir", "run", workflowFile), 2, "is in 12 partitions", "weir rescale")
			h.weir("rescale", workflowFile, "3")
			h.check(3, h.run)
			h.checkOneGeneration(3)
		})
	})
}

func TestRescaleFinishesTheOpenBatch(t *testing.T) {
	u := newUsage(embedded(t), 4)
	u.addFiles(4)
	p := u.startCrawlingRun()
	u.must(expect(p.Kill(), "the run had ended"))
	u.weir("rescale", workflowFile, "12")
	u.run()
	u.checkExact()
}

func TestRescaleWithRunningWorkers(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		h := newHistory(onKafka(t), bySubscriberToo)
		nodes := []*node{h.worker("a"), h.worker("b")}
		h.untilEven(4, nodes...)
		h.addFiles(4)
		h.collect() // the rescale has to wait for this batch
		h.weir("rescale", workflowFile, "12")
		h.checkExact()
		h.check(12, h.collect, "--wait")
		h.untilEven(12, nodes...)

		watcher := h.watcher("watcher")
		h.untilEven(1, watcher)
		h.addFiles(2)
		h.setPartitions(3) // the running nodes have read another count
		h.weir("rescale", workflowFile, "3")
		h.addFiles(2)
		h.untilExact()
		h.untilEven(3, nodes...)
		watcher.stop()
		h.collect("--wait")
		h.check(3, h.collect, "--wait")
		h.checkOneGeneration(3)
	})
}

// interrupt kills a rescale at later and later moments, until one runs to its end.
// In between, a run must either refuse to begin a batch or be exact.
func (h *history) interrupt(run *site, flags ...string) {
	h.Helper()
	kills := 0
	for wait := 10 * time.Millisecond; ; wait += wait / 3 {
		p := h.start("weir", append([]string{"rescale", workflowFile}, flags...)...)
		select {
		case <-time.After(wait):
		case <-p.Done():
		}
		if !p.Kill() {
			h.ends(p, 0)
			h.must(expect(kills > 0, "no rescale was interrupted"))
			return
		}
		kills++
		if kills%2 == 0 {
			h.addFiles(1)
			p = run.start("weir", "run", workflowFile)
			if h.wait(p) == 0 {
				h.checkExact()
			} else {
				h.fails(p, 1, "no new batch can begin")
			}
		}
	}
}

func TestInterruptedRescale(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		onBoth(t, func(s *site) {
			h := newHistory(s, bySubscriberToo)
			for _, partitions := range []int{12, 3} {
				h.interrupt(s, fmt.Sprint(partitions))
				h.run()
				h.check(partitions, h.run)
				h.checkOneGeneration(partitions)
			}
		})
	})
}

func TestRescaleCanBeCalledOff(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	u.addFiles(2)
	u.collect()
	p := u.start("weir", "rescale", workflowFile, "12") // with no worker, it cannot get past that batch
	u.until(func() error { return expect(u.status().Rescaling, "no rescale has begun") })
	p.Signal(syscall.SIGINT)
	u.fails(p, 1, "stopped; run it again")
	u.addFiles(1)
	u.fails(u.start("collector", workflowFile), 1, "run `weir rescale` again")

	u.worker("w")
	u.weir("rescale", workflowFile, "4")
	u.collect("--wait")
	u.checkExact()
	equal(u.site, "partitions", u.status().Partitions, 4)
}

func TestMoveFromEmbeddedToKafka(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		testkit.Brokers(t)
		local := embedded(t)
		h := newHistory(local, bySubscriberToo)
		h.site = local.withKafka()
		h.fails(h.start("weir", "rescale", workflowFile, "6"), 1, "--from-embedded")
		h.must(says(h.ends(h.start("weir", "doctor", workflowFile), 1), "could bill input again", "--from-embedded"))
		if bySubscriberToo {
			h.weir("rescale", workflowFile, "6", "--from-embedded")
		} else {
			h.interrupt(local, "6", "--from-embedded")
		}
		h.run()
		h.check(6, h.run)
		h.checkOneGeneration(6)

		h.addFiles(1)
		local.fails(local.start("weir", "run", workflowFile), 1, "has moved to Kafka")
		local.fails(local.start("weir", "audit", workflowFile), 0, "how it stood then")
		local.must(says(local.ends(local.start("weir", "doctor", workflowFile), 1), "has moved to Kafka"))
		local.fails(local.start("weir", "backup", workflowFile, "stale.zip"), 1, "has moved to Kafka")
		h.weir("rescale", workflowFile, "6", "--from-embedded") // again, which must not bring back the old state
		h.run()
		h.check(6, h.run)
	})
}
