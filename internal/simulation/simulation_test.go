package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/collect"
	"example.com/weir/internal/durable"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/plan"
	"example.com/weir/internal/process"
	"example.com/weir/internal/rescale"
	"example.com/weir/internal/txlog"
	"example.com/weir/profiles"
)

var (
	seeds   = flag.Uint64("seeds", 300, "how many seeds to run")
	oneSeed = flag.Uint64("seed", 0, "run only this seed")
)

// shapes are two stages, one stage, and rows that pass through to several files.
var shapes = []string{
	"[{dedup: {fields: [id]}}, {aggregate: {by: [user], values: {total: sum(amount)}}}]",
	"[{dedup: {fields: [id, user]}}, {aggregate: {by: [user], values: {total: sum(amount)}}}]",
	"[{dedup: {fields: [id]}}]",
}

const (
	batches       = 4
	rescaleAfter  = 2
	collectorRole = -1
)

// world is a workflow, its input, and what a plain sequential reading makes of that.
type world struct {
	*scheduler
	plan   *plan.Plan
	topics plan.Topics
	shape  int
	dir    string

	written  int // batches of input
	seen     map[string]bool
	want     map[string]int // rows, each with its batch
	counts   ledger.Counts
	received map[string]string // output files, by name
}

func newWorld(dir string, seed uint64) (*world, error) {
	w := &world{scheduler: newScheduler(seed), dir: dir, shape: int(seed % 3), topics: plan.TopicsOf("weir", "sim"),
		seen: map[string]bool{}, want: map[string]int{}, received: map[string]string{}}
	path := filepath.Join(dir, "workflow.yaml")
	err := os.WriteFile(path, fmt.Appendf(nil, "name: sim\npartition: {max_scale_factor: %d}\ncollect: {from: '*.csv', fields: {amount: int}}\n"+
		"steps: %s\nforward: {to: /out, max_file_size: 1000}", 1+w.random.IntN(3), shapes[w.shape]), 0o666)
	if err != nil {
		return nil, err
	}
	file, err := profiles.Load(path)
	if err != nil {
		return nil, err
	}
	if w.plan, err = plan.New(file); err != nil {
		return nil, err
	}
	if err := w.direct().Create(context.Background(), w.plan.Partition.MaxScaleFactor, w.topics.All(len(w.plan.Stages))...); err != nil {
		return nil, err
	}
	l := ledger.Ledger{Settings: ledger.Settings{WorkflowID: "0123456789ab", Seed: seed}}
	l.Save(w.log.topics[w.topics.Ledger()][0].table)
	return w, nil
}

func (w *world) direct() txlog.Log {
	return handle{w.log, func(_ string, do func() error) error { return do() }}
}

func (w *world) writeBatch() error {
	w.written++
	totals := map[string]int{}
	for file := range 4 {
		text := "id,user,amount\n"
		for range 1 + w.random.IntN(60) {
			id, user, amount := w.random.IntN(300), fmt.Sprint("user-with-a-long-name-", w.random.IntN(3)*w.random.IntN(40)), w.random.IntN(1000)
			row, key := fmt.Sprint(id, ",", user, ",", amount), fmt.Sprint(id, map[int]string{1: user}[w.shape])
			switch w.counts.Read++; {
			case amount < 20:
				row += "x"
				w.counts.Rejected++
			case w.seen[key]:
				w.counts.Duplicates++
			default:
				w.seen[key] = true
				w.counts.Accepted++
				if totals[user] += amount; w.shape == 2 {
					w.want[fmt.Sprint(w.written, ": ", row)]++
				}
			}
			text += row + "\n"
		}
		w.counts.Files++
		if err := os.WriteFile(filepath.Join(w.dir, fmt.Sprint(w.written, "-", file, ".csv")), []byte(text), 0o666); err != nil {
			return err
		}
	}
	for user, total := range totals {
		if w.shape != 2 {
			w.want[fmt.Sprint(w.written, ": ", user, ",", total)]++
		}
	}
	w.counts.Written = int64(len(w.want))
	return nil
}

// deployed returns the plan and the topics that a process starting now would use.
func (w *world) deployed() (*plan.Plan, plan.Topics) {
	existing, _ := w.direct().Topics(context.Background(), "")
	topics, _ := w.topics.Current(existing)
	return w.plan.WithPartitions(existing[topics.Ledger()]), topics
}

func (w *world) collector(log txlog.Log) collect.Config {
	p, topics := w.deployed()
	return collect.Config{Plan: p, Topics: topics, Log: log, Logger: zap.NewNop(), Now: time.Now, CommitBytes: 1500}
}

func (w *world) spawnCollector(wait bool) {
	w.spawn(collectorRole, func(ctx context.Context, log txlog.Log, _ vfs.FS) error {
		c, err := collect.Open(ctx, w.collector(log))
		if err != nil {
			return err
		}
		if err := c.Collect(ctx, 0); err != nil || !wait {
			return err
		}
		return c.Wait(ctx)
	})
}

func (w *world) spawnRescale(partitions int) {
	w.spawn(collectorRole, func(ctx context.Context, log txlog.Log, _ vfs.FS) error {
		return rescale.Run(ctx, rescale.Config{From: w.collector(log), Partitions: partitions,
			Drain: func(ctx context.Context, wait func(context.Context) error) error { return wait(ctx) }})
	})
}

func (w *world) spawnWorkers() {
	p, topics := w.deployed()
	for partition := range p.Partition.MaxScaleFactor {
		if role := topics.Generation*100 + partition; !w.has(role) {
			budget := &process.Budget{Bytes: []int{1000, 10_000, 1 << 20}[w.random.IntN(3)]}
			w.spawn(role, func(ctx context.Context, log txlog.Log, disk vfs.FS) error {
				return process.Run(ctx, process.Config{
					Plan: p, Topics: topics, Log: log, Disk: disk, Logger: zap.NewNop(), Budget: budget, CommitInterval: time.Hour,
				}, partition)
			})
		}
	}
}

// takeOutput is a reader that takes files away as soon as they appear.
func (w *world) takeOutput() error {
	names, _ := w.disk.List("/out")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name[0] == '.' }) {
		if _, twice := w.received[name]; twice {
			return fmt.Errorf("%s was published twice", name)
		}
		file, err := w.disk.Open("/out/" + name)
		if err != nil {
			return err
		}
		text, err := io.ReadAll(file)
		w.received[name] = string(text)
		// A journal would not keep this removal and lose the rename before it.
		if err := errors.Join(err, w.disk.Remove("/out/"+name), durable.SyncDir(w.disk, "/out"), durable.SyncDir(w.disk, "/out/.weir/0123456789ab")); err != nil {
			return err
		}
	}
	return nil
}

// drive runs the workers until a process in the collector's role has succeeded.
func (w *world) drive(faultRate float64, start func()) error {
	first := len(w.actors)
	for _, a := range w.actors[:first] {
		a.retired = a.retired || a.role == collectorRole
	}
	for began := w.now; w.now < began+200_000; {
		if w.spawnWorkers(); !w.has(collectorRole) {
			start()
		}
		if w.now > began+20_000 {
			faultRate = 0
		}
		if w.random.IntN(10) == 0 {
			if err := w.takeOutput(); err != nil {
				return err
			}
		}
		switch a := w.step(faultRate); {
		case a == nil:
		case a.role == collectorRole && a.err == nil && !a.retired:
			return w.takeOutput()
		case a.err != nil && !a.harmed && !a.retired && !errors.Is(a.err, txlog.ErrLost) && !errors.Is(a.err, txlog.ErrNoTopic) && !rescaleRace.MatchString(a.err.Error()):
			return fmt.Errorf("actor %d failed by itself: %w", a.role, a.err)
		}
	}
	return errors.New("no progress")
}

var rescaleRace = regexp.MustCompile("has taken over|ledger has changed")

func (w *world) run() error {
	defer w.shutDown()
	faultRate := []float64{0.01, 0.05, 0.1}[w.random.IntN(3)]
	for batch := 1; batch <= batches; batch++ {
		if err := w.writeBatch(); err != nil {
			return err
		}
		// Without waiting, so that partitions can be in different batches.
		if err := w.drive(faultRate, func() { w.spawnCollector(batch == batches) }); err != nil {
			return err
		}
		if partitions := 1 + w.random.IntN(4); batch == rescaleAfter {
			if err := w.drive(faultRate/2, func() { w.spawnRescale(partitions) }); err != nil {
				return err
			}
		}
	}
	// The stalled get their turn, too late to matter.
	for range 2000 {
		w.step(0)
		w.spawnWorkers()
	}
	return errors.Join(w.takeOutput(), w.check())
}

func (w *world) check() error {
	got := map[string]int{}
	for name, text := range w.received {
		batch, _ := strconv.Atoi(strings.Split(name, "-")[2][1:])
		rows := strings.Split(text, "\n")
		if rows[len(rows)-1] != "" || len(text) > 1000 || !strings.Contains(rows[0], "user,") {
			return fmt.Errorf("%s is not a whole file within the size limit: %q", name, text)
		}
		for _, row := range rows[1 : len(rows)-1] {
			got[fmt.Sprint(batch, ": ", row)]++
		}
	}
	if !maps.Equal(got, w.want) {
		return fmt.Errorf("the output differs from the reference: got %d distinct rows, want %d", len(got), len(w.want))
	}
	_, topics := w.deployed()
	l, err := ledger.Load(w.log.topics[topics.Ledger()][0].table)
	if err != nil {
		return err
	}
	var counts ledger.Counts
	for _, b := range l.Batches {
		counts.Add(b.Counts)
	}
	if rejects := len(w.log.topics[topics.Rejects()][0].table); counts != w.counts || int64(rejects) != counts.Rejected {
		return fmt.Errorf("the ledger has %+v and %d rejects, want %+v", counts, rejects, w.counts)
	}
	return nil
}

func simulate(t *testing.T, seed uint64, fencing bool) (w *world, err error) {
	dir, err := os.MkdirTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		if w, err = newWorld(dir, seed); err != nil {
			t.Fatal(err)
		}
		w.log.noFencing = !fencing
		err = w.run()
	})
	return w, errors.Join(err, os.RemoveAll(dir))
}

func TestFaults(t *testing.T) {
	first, last := uint64(1), *seeds
	if *oneSeed != 0 {
		first, last = *oneSeed, *oneSeed
	}
	faults, total := map[string]int{}, 0
	for seed := first; seed <= last; seed++ {
		w, err := simulate(t, seed, true)
		if err != nil {
			t.Fatalf("-seed %d: %v", seed, err)
		}
		for kind, n := range w.faults {
			faults[kind] += n
			total += n
		}
	}
	t.Logf("%d faults of %d kinds", total, len(faults))
	for _, call := range []string{"own", "next", "commit", "create", "view", "delete", "disk rename", "disk create", "disk file-write", "disk file-sync"} {
		for f := crash; f < faultKinds && last-first >= 299; f++ {
			if faults[fmt.Sprint(call, "/", f)] == 0 {
				t.Errorf("fault %d never struck at %s", f, call)
			}
		}
	}
}

func TestSeedReproducesTheRun(t *testing.T) {
	for seed := range uint64(6) {
		first, _ := simulate(t, seed, true)
		if again, _ := simulate(t, seed, true); first.trace.Sum64() != again.trace.Sum64() {
			t.Errorf("seed %d ran two ways", seed)
		}
	}
}

func TestFailsWithoutFencing(t *testing.T) {
	const tries = 20
	failed := 0
	for seed := range uint64(tries) {
		if _, err := simulate(t, seed, false); err != nil {
			t.Logf("seed %d: %v", seed, err)
			failed++
		}
	}
	if failed < tries/2 {
		t.Errorf("only %d of %d runs noticed", failed, tries)
	}
}
