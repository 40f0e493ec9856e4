package remote

import (
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

// startWorkers starts two, and returns once both are in the group.
func (h *harness) startWorkers(file string) (workers []*rig.Process) {
	for i := range 2 {
		workers = append(workers, h.Start("worker", file, "--data", fmt.Sprint("worker-", i), "--log-level", "debug"))
		h.AwaitLog(workers[i], "took partitions")
	}
	return workers
}

// collectBy runs a batch of the ids up to last, in which the workers must take part, and returns the collector's log.
func (h *harness) collectBy(workers []*rig.Process, last int) string {
	h.Helper()
	collector := h.Start("collector", "workflow.yaml", "--wait")
	h.Ends(collector, 0)
	h.Must(h.hasIDs(last))
	testkit.MustContain(h, workers[0].Stderr.String()+workers[1].Stderr.String(), "prescanning files", "reading a split")
	return collector.Stderr.String()
}

func (f *feed) writeLargeFiles() (last int) {
	f.store.Write("in/a.csv", ids(1, 15_000))
	f.store.Write("in/b.csv.gz", gzipped(f.T, ids(15_001, 25_000)))
	for last = 25_000; last < 26_000; last += 100 {
		f.store.Write(fmt.Sprint("in/c", last, ".csv"), ids(last+1, last+100))
	}
	return last
}

func TestWorkersReadTheSourceThemselves(t *testing.T) {
	t.Parallel()
	fromAnywhere.on(t, onKafka, func(f *feed) {
		last := f.writeLargeFiles()
		f.collect("in", "after: delete")
		log := f.collectBy(f.startWorkers("workflow.yaml"), last)
		f.Assert(!strings.Contains(log, "it is sent the text") && !strings.Contains(log, "takes no part"), "%s", log)
		f.holds()
	})
}

func TestWorkersThatCannotReachTheServerAreSentTheText(t *testing.T) {
	t.Parallel()
	fromServers.on(t, onKafka, func(f *feed) {
		last := f.writeLargeFiles()
		f.collect("in")
		silent, err := net.Listen("tcp", "127.0.0.1:0") // as behind a firewall that drops packets
		f.Must(err)
		defer func() { f.Must(silent.Close()) }()
		f.Write("workers.yaml", strings.ReplaceAll(f.Read("workflow.yaml"), f.proxy.Address, silent.Addr().String()))
		testkit.MustContain(f, f.collectBy(f.startWorkers("workers.yaml"), last), "it is sent the text")
	})
}

func TestWorkersReadATopicFromTheMiddleOfAPartition(t *testing.T) {
	in := fromTopic(t, onKafka)
	in.send(in.producer, 0, messages(1, 15_000)...)
	in.send(in.producer, 1, messages(15_001, 16_000)...)
	log := in.collectBy(in.startWorkers("workflow.yaml"), 16_000)
	in.Assert(!strings.Contains(log, "it is sent the text") && !strings.Contains(log, "takes no part"), "%s", log)
}

func TestAFileThatGoesWhileWorkersReadItIsFinished(t *testing.T) {
	t.Parallel()
	const last = 40_000
	for name, change := range map[string]func(f *feed, file string){
		"deleted": func(f *feed, file string) { f.store.Remove(file) },
		"replaced": func(f *feed, file string) {
			f.store.Remove(file)
			f.store.Write(file, ids(last+1, 2*last))
		},
	} {
		for file, text := range map[string]string{"in/a.csv": ids(1, last), "in/a.csv.gz": gzipped(t, ids(1, last))} {
			t.Run(name+" "+path.Base(file), func(t *testing.T) {
				t.Parallel()
				fromAnywhere.on(t, onKafka, func(f *feed) {
					f.store.Write(file, text)
					f.store.Write("in/.keep", "")
					f.collect("in")
					f.collectWhile(func() { change(f, file) })
					f.Must(f.hasIDs(last))
				})
			})
		}
	}
}

// collectWhile collects a batch in this process, with two workers. It calls act when a first block has been admitted.
func (h *harness) collectWhile(act func()) {
	w, err := workflow.Load(h.Path("workflow.yaml"))
	h.Must(err)
	core, logged := observer.New(zap.DebugLevel)
	options := func(data string) workflow.Options {
		return workflow.Options{
			Data: h.Path(data), MemoryBytes: 100 << 20, Logger: zap.New(core),
			Kafka: workflow.Kafka{Brokers: h.Cluster.Brokers, TopicPrefix: h.Cluster.Prefix},
		}
	}
	for i := range 2 {
		defer h.Go(func(ctx context.Context) error { return workflow.Work(ctx, options(fmt.Sprint("worker-", i)), w) })()
	}
	h.Until(func() error {
		return testkit.Expect(logged.FilterMessage("took partitions").Len() >= 2, "the workers have not both begun")
	})
	collector := options("collector")
	act = sync.OnceFunc(act)
	collector.Progress = func(phase string, _, _ int64) {
		if phase == "reading" {
			act()
		}
	}
	_, err = w.Collect(h.Context(), collector, workflow.Batches{})
	h.Must(err)
	h.Assert(logged.FilterMessage("reading a split").Len() > 4, "there were few splits")
}
