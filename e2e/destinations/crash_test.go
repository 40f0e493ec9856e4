package destinations

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
)

var kills = flag.Int("kills", 6, "how often to kill -9 in each test")

// Small commits, so that a batch has many moments that differ.
var commitOften = []string{"w.yaml", "--memory", "1MB", "--commit-interval", "5ms"}

// everywhere is a workflow that sends every row to each of several places.
type everywhere struct {
	*site
	places map[string]place
	got    map[string][]string
	random *rand.Rand
}

func newEverywhere(s *site, places map[string]place) *everywhere {
	places["s3"], places["sftp"] = onS3(s.T), onSFTP(s.T)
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
	s.workflow(2, lines...)
	return &everywhere{site: s, places: places, got: map[string][]string{}, random: rand.New(rand.NewPCG(5, 5))}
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
	for began := time.Now(); batch.Running() && e.take() < target && time.Since(began) < patience; {
		time.Sleep(5 * time.Millisecond)
	}
}

// check wants each row once in each place, and each batch's manifest.
func (e *everywhere) check(batches int) {
	e.Helper()
	for name := range e.places {
		e.until(func() error {
			e.take()
			if eachOnce(e.got[name], e.rows) != nil {
				return fmt.Errorf("%s: %w", name, eachOnce(e.got[name], e.rows))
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
			p := e.start("weir", append([]string{"run"}, commitOften...)...)
			e.untilMidway(p)
			again = p.Kill()
			if again {
				left--
			} else {
				e.ends(p, 0)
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
	s := newSite(t)
	places := map[string]place{"parquet": inFolder(t)}
	if os.Getenv("WEIR_TEST_BROKERS") != "" {
		places["other cluster"] = onOtherCluster(t, s.name)
	}
	newEverywhere(s, places).killAndRerun()
}

// worker starts one in a folder of its own, which has only the workflow file and its own data.
func (e *everywhere) worker(dir local) *rig.Process {
	apart := *e.site
	apart.local = dir
	apart.Write("w.yaml", e.Read("w.yaml"))
	return apart.start("worker", append(slices.Clone(commitOften), "--session-timeout", "6s")...)
}

func TestWorkersWithNoSharedDiskSurviveKillsAndAFreeze(t *testing.T) {
	t.Parallel()
	s := newSite(t).onKafka()
	e := newEverywhere(s, map[string]place{"own cluster": onOwnCluster(t), "other cluster": onOtherCluster(t, s.name)})
	dirs := []local{{t, t.TempDir()}, {t, t.TempDir()}}
	workers := []*rig.Process{e.worker(dirs[0]), e.worker(dirs[1])}
	batches := 0
	midway := func() *rig.Process {
		e.addRows(8000)
		batches++
		batch := e.start("collector", "w.yaml", "--wait")
		e.untilMidway(batch)
		return batch
	}
	for left := *kills / 2; left > 0 && batches < 3**kills; {
		batch := midway()
		i := left % 2
		if batch.Running() {
			if !workers[i].Kill() {
				e.ends(workers[i], -1)
			}
			workers[i] = e.worker(dirs[i])
			left = left - 1
		}
		e.ends(batch, 0)
	}
	e.check(batches)

	// A stranger with an empty disk finishes the batch. The frozen owners then wake, and run another.
	batch := midway()
	for _, w := range workers {
		w.Signal(syscall.SIGSTOP)
	}
	stranger := e.worker(local{t, t.TempDir()})
	e.ends(batch, 0)
	e.check(batches)
	for _, w := range workers {
		w.Signal(syscall.SIGCONT)
	}
	must(t, stranger.Stop())
	e.ends(midway(), 0)
	for _, w := range workers {
		must(t, w.Stop())
	}
	e.check(batches)
}
