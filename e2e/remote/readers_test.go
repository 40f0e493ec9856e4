package remote

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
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
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(ids(15_001, 25_000)))
	f.Must(errors.Join(err, w.Close()))
	f.store.Write("in/a.csv", ids(1, 15_000))
	f.store.Write("in/b.csv.gz", packed.String())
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
		defer silent.Close()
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
