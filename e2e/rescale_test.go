package e2e

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit/rig"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// history is a usage harness with a past that a rescale must keep: keys, files and rejects.
type history struct {
	*usage
	rejects string
	resends int
}

func newHistory(h *harness, bySubscriberToo bool) *history {
	past := &history{usage: newUsage(h, 4)}
	past.bySubscriberToo, past.Conflicts = bySubscriberToo, !bySubscriberToo
	past.setPartitions(4)
	past.Write("in/bad.csv", "record_id,subscriber,session_id,ts,service,duration_s,bytes,charge\nx,1,1,never,sms,1,1,1\n")
	past.addFiles(3)
	past.Ends(past.Start("weir", "run", workflowFile), 3)
	past.rejects = past.Weir("rejects", "list", workflowFile, "--json")
	testkit.MustContain(past, past.rejects, `"file":"in/bad.csv","line":2`)
	return past
}

// onEachKey runs a test with dedup partitioned by its whole key, and by a part of it.
func onEachKey(t *testing.T, test func(t *testing.T, bySubscriberToo bool)) {
	t.Parallel()
	t.Run("whole key", func(t *testing.T) { test(t, false) })
	t.Run("part of the key", func(t *testing.T) { test(t, true) })
}

// check sends every record so far again, and a copy of a file, and then new records.
func (past *history) check(partitions int, run func(...string) workflow.Summary, flags ...string) {
	past.Helper()
	testkit.Equal(past, "partitions", past.status().Partitions, partitions)
	testkit.Equal(past, "rejects", past.Weir("rejects", "list", workflowFile, "--json"), past.rejects)
	paths, err := filepath.Glob(past.Path("sent/*"))
	past.Must(err)
	past.resends++
	var header, rows string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		past.Must(err)
		var body string
		header, body, _ = strings.Cut(string(text), "\n")
		rows += body
		past.Write(fmt.Sprintf("in/copy-%d.csv", past.resends), string(text))
	}
	past.Write(fmt.Sprintf("in/again-%d.csv", past.resends), header+"\n"+rows)
	read := int64(past.files * past.RowsPerFile)
	testkit.Equal(past, "summary", run(flags...), workflow.Summary{Files: 1, DuplicateFiles: 1, Read: read, Duplicates: read})
	past.addBatch(1, run, flags...)
	testkit.Equal(past, "backlog", past.status().Backlog, 0)
}

// checkOneGeneration fails if a rescale has left topics behind.
func (past *history) checkOneGeneration(partitions int) {
	past.Helper()
	if past.IsEmbedded() {
		return
	}
	want := 10 // with the one that marks it ready
	if past.bySubscriberToo {
		want = 9
	}
	past.Until(func() error {
		topics, err := past.Cluster.Topics(past.Context())
		past.Must(err)
		generations := map[string]bool{}
		for name, topic := range topics {
			if len(topic.Partitions) != partitionsOf(name, partitions) {
				return fmt.Errorf("%s has %d partitions", name, len(topic.Partitions))
			}
			generations[strings.TrimSuffix(name, path.Ext(name))] = true
			if kind := path.Ext(name); kind == ".readers" || kind == ".shuffle" { // which are made on first use
				delete(topics, name)
			}
		}
		return testkit.Expect(len(topics) == want && len(generations) == 1,
			"the topics are %v in %v, want %d", topics.Names(), generations, want)
	})
}

func TestRescaleKeepsHistory(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		onBoth(t, func(h *harness) {
			past := newHistory(h, bySubscriberToo)
			route := "stage-2"
			if bySubscriberToo {
				route = "subscriber"
			}
			testkit.MustContain(past, past.Weir("check", workflowFile), route)
			past.Weir("rescale", workflowFile, "12")
			past.check(12, past.run) // with a file that still says 4

			past.setPartitions(3)
			past.Ends(past.Start("weir", "run", workflowFile), 2, "is in 12 partitions", "weir rescale")
			past.Weir("rescale", workflowFile, "3")
			past.check(3, past.run)
			past.checkOneGeneration(3)
		})
	})
}

func TestRescaleFinishesTheOpenBatch(t *testing.T) {
	u := newUsage(embedded(t), 4)
	u.addFiles(4)
	p := u.startCrawlingRun()
	u.Kill(p)
	u.Weir("rescale", workflowFile, "12")
	u.run()
	u.checkExact()
}

func TestRescaleWithRunningWorkers(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		past := newHistory(onKafka(t), bySubscriberToo)
		nodes := []*node{past.worker("a"), past.worker("b")}
		past.untilEven(4, nodes...)
		past.addFiles(4)
		past.collect() // the rescale has to wait for this batch
		past.Weir("rescale", workflowFile, "12")
		past.checkExact()
		past.check(12, past.collect, "--wait")
		past.untilEven(12, nodes...)

		watcher := past.watcher("watcher")
		past.untilEven(1, watcher)
		past.addFiles(2)
		past.setPartitions(3) // the running nodes have read another count
		past.Weir("rescale", workflowFile, "3")
		past.addFiles(2)
		past.untilExact()
		past.untilEven(3, nodes...)
		watcher.stop()
		past.collect("--wait")
		past.check(3, past.collect, "--wait")
		past.checkOneGeneration(3)
	})
}

// interrupt kills a rescale at later and later moments, until one runs to its end.
// In between, a run must either refuse to begin a batch or be exact.
func (past *history) interrupt(run *harness, flags ...string) {
	past.Helper()
	kills := 0
	past.KillUntilDone(func() *rig.Process {
		if kills > 0 && kills%2 == 0 {
			past.runBetweenRescales(run)
		}
		kills++
		return past.Start("weir", append([]string{"rescale", workflowFile}, flags...)...)
	}, 0)
}

func (past *history) runBetweenRescales(run *harness) {
	past.Helper()
	past.addFiles(1)
	p := run.Start("weir", "run", workflowFile)
	if past.Wait(p) == 0 {
		past.checkExact()
	} else {
		past.Ends(p, 1, "no new batch can begin")
	}
}

func TestInterruptedRescale(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		onBoth(t, func(h *harness) {
			past := newHistory(h, bySubscriberToo)
			for _, partitions := range []int{12, 3} {
				past.interrupt(h, fmt.Sprint(partitions))
				past.run()
				past.check(partitions, past.run)
				past.checkOneGeneration(partitions)
			}
		})
	})
}

func TestRescaleCanBeCalledOff(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	u.addFiles(2)
	u.collect()
	p := u.Start("weir", "rescale", workflowFile, "12") // with no worker, it cannot get past that batch
	u.Until(func() error { return testkit.Expect(u.status().Rescaling, "no rescale has begun") })
	p.Signal(syscall.SIGINT)
	u.Ends(p, 1, "stopped; run it again")
	u.addFiles(1)
	u.Ends(u.Start("collector", workflowFile), 1, "run `weir rescale` again")

	u.worker("w")
	u.Weir("rescale", workflowFile, "4")
	u.collect("--wait")
	u.checkExact()
	testkit.Equal(u, "partitions", u.status().Partitions, 4)
}

func TestMoveFromEmbeddedToKafka(t *testing.T) {
	onEachKey(t, func(t *testing.T, bySubscriberToo bool) {
		testkit.Brokers(t)
		local := embedded(t)
		past := newHistory(local, bySubscriberToo)
		past.harness = &harness{local.WithKafka()}
		past.Ends(past.Start("weir", "rescale", workflowFile, "6"), 1, "--from-embedded")
		testkit.MustContain(past, past.Ends(past.Start("weir", "doctor", workflowFile), 1), "could bill input again", "--from-embedded")
		if bySubscriberToo {
			past.Weir("rescale", workflowFile, "6", "--from-embedded")
		} else {
			past.interrupt(local, "6", "--from-embedded")
		}
		past.run()
		past.check(6, past.run)
		past.checkOneGeneration(6)

		past.addFiles(1)
		local.Ends(local.Start("weir", "run", workflowFile), 1, "has moved to Kafka")
		local.Ends(local.Start("weir", "audit", workflowFile), 0, "how it stood then")
		testkit.MustContain(local, local.Ends(local.Start("weir", "doctor", workflowFile), 1), "has moved to Kafka")
		local.Ends(local.Start("weir", "backup", workflowFile, "stale.zip"), 1, "has moved to Kafka")
		past.Weir("rescale", workflowFile, "6", "--from-embedded") // again, which must not bring back the old state
		past.run()
		past.check(6, past.run)
	})
}
