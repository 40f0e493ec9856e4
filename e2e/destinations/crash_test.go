package destinations

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/rig"
)

var kills = flag.Int("kills", 6, "how often to kill -9 in each test")

// everywhere is a workflow that sends every row to each of several places.
type everywhere struct {
	*harness
	places map[string]place
	got    map[string][]string
	random *rand.Rand
}

func newEverywhere(h *harness, places map[string]place) *everywhere {
	places["s3"], places["sftp"] = onS3(h.T), onSFTP(h.T)
	settings := map[string]string{
		"sftp":    `, compression: zstd, max_file_rows: 700, name: "{field:region}/{partition}-{seq}"`,
		"parquet": ", format: parquet, max_file_size: 20kB",
	}
	lines := []string{"forward: {" + places["s3"].yaml() + ", max_file_rows: 1500}", "steps:"}
	for name, p := range places {
		if name != "s3" {
			lines = append(lines, "  - route: {copy: true, "+p.yaml()+settings[name]+"}")
		}
	}
	h.workflow(2, lines...)
	return &everywhere{harness: h, places: places, got: map[string][]string{}, random: rand.New(rand.NewPCG(5, 5))}
}

func (e *everywhere) take() (rows int) {
	for name, p := range e.places {
		e.got[name] = append(e.got[name], p.take()...)
		rows += len(e.got[name])
	}
	return rows
}

// untilMidway takes files until some more rows have come, or else the batch has ended.
func (e *everywhere) untilMidway(batch *rig.Process) {
	before := e.take()
	target := before + 1 + e.random.IntN(max(1, (e.rows*len(e.places)-before)/2))
	for began := time.Now(); batch.Running() && e.take() < target && time.Since(began) < testkit.Patience; {
		time.Sleep(5 * time.Millisecond)
	}
}

// check wants each row once in each place, and each batch's manifest.
func (e *everywhere) check(batches int) {
	e.Helper()
	for name := range e.places {
		e.Until(func() error {
			e.take()
			if err := eachOnce(e.got[name], e.rows); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	if left := e.places["s3"].(*files).server.Names(); len(left) != batches {
		e.Errorf("%d batches leave the manifests %q", batches, left)
	}
}

func (e *everywhere) killAndRerun() {
	batches := 0
	for left := *kills; left > 0; batches++ {
		if batches > 3**kills {
			e.Fatal("the batches end before they can be killed")
		}
		e.addRows(6000)
		for again := true; again && left > 0; {
			p := e.Start("weir", append([]string{"run", "w.yaml"}, testkit.CommitOften...)...)
			e.untilMidway(p)
			again = p.Kill()
			if again {
				left--
			} else {
				e.Ends(p, 0)
			}
			again = again && e.take() < e.rows*len(e.places)
		}
		e.weir(0, "run")
	}
	e.check(batches)
	if left := e.places["s3"].leftovers(); len(left) > 0 {
		e.Errorf("the uploads %q are left", left)
	}
}

func TestEmbeddedRunSurvivesKills(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	places := map[string]place{"parquet": inFolder(t)}
	if os.Getenv("WEIR_TEST_BROKERS") != "" { // or else the other places are still worth a test
		places["other cluster"] = onOtherCluster(t, h.name)
	}
	newEverywhere(h, places).killAndRerun()
}

// worker starts one in a folder of its own, which has only the workflow file and its own data.
func (e *everywhere) worker(folder *testkit.Folder) *rig.Process {
	apart := *e.Harness
	apart.Folder = folder
	apart.Write("w.yaml", e.Read("w.yaml"))
	return apart.Start("worker", append([]string{"w.yaml", "--session-timeout", "6s"}, testkit.CommitOften...)...)
}

func TestWorkersWithNoSharedDiskSurviveKillsAndAFreeze(t *testing.T) {
	t.Parallel()
	h := newHarness(t).onKafka()
	e := newEverywhere(h, map[string]place{"own cluster": onOwnCluster(t), "other cluster": onOtherCluster(t, h.name)})
	dirs := []*testkit.Folder{testkit.NewFolder(t), testkit.NewFolder(t)}
	workers := []*rig.Process{e.worker(dirs[0]), e.worker(dirs[1])}
	batches := 0
	midway := func() *rig.Process {
		e.addRows(8000)
		batches++
		batch := e.Start("collector", "w.yaml", "--wait")
		e.untilMidway(batch)
		return batch
	}
	for left := *kills / 2; left > 0; {
		h.Assert(batches < 3**kills, "the batches end before their workers can be killed")
		batch := midway()
		i := left % 2
		if batch.Running() {
			h.Kill(workers[i])
			workers[i] = e.worker(dirs[i])
			left--
		}
		e.Ends(batch, 0)
	}
	e.check(batches)

	// A stranger with an empty disk finishes the batch. The frozen owners then wake, and run another.
	signalAll := func(signal syscall.Signal) {
		for _, w := range workers {
			w.Signal(signal)
		}
	}
	batch := midway()
	signalAll(syscall.SIGSTOP)
	for tries := 1; e.take() == e.rows*len(e.places); tries++ {
		h.Assert(tries < 5, "the batches end before their workers can be frozen")
		signalAll(syscall.SIGCONT)
		e.Ends(batch, 0)
		batch = midway()
		signalAll(syscall.SIGSTOP)
	}
	stranger := e.worker(testkit.NewFolder(t))
	e.Ends(batch, 0)
	e.check(batches)
	signalAll(syscall.SIGCONT)
	h.Stop(stranger)
	e.Ends(midway(), 0)
	for _, w := range workers {
		h.Stop(w)
	}
	e.check(batches)
}
