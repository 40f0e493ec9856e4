package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/weir/internal/rig"
	"example.com/weir/internal/workload"
)

type chaosCommand struct {
	Faults int    `default:"20" help:"Every 20 hold each kind."`
	Seed   uint64 `default:"1" help:"Fixes the input and the order of the faults, though not their timing."`
	AtOnce int    `default:"4" help:"Faults that may overlap."`
}

const (
	chaosBrokers, chaosPartitions = 3, 6
	// A file comes every second, unless this many wait for their output.
	rowsPerFile, filesAhead = 5000, 8

	// Failures are noticed sooner than by default, so that more fit in a run.
	chaosProperties = `group.min.session.timeout.ms=1000
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=500
replica.lag.time.max.ms=10000
`
)

// Little memory, frequent commits and a rate limit keep every node in mid-batch
// for most of the time, with part of its work committed.
var chaosFlags = []string{
	"--session-timeout", "3s", "--memory", "2MB", "--commit-interval", "200ms", "--max-rate", "4000", "--listen", "127.0.0.1:0",
}

// chaos is a cluster under load.
type chaos struct {
	*site
	workers, collectors []*node
	proxies             []*proxy
	reader              *reader

	// Faults on the same thing take turns.
	brokerTurn, networkTurn, compactionTurn, scaleTurn sync.Mutex
	scaled                                             int // steps so far
}

func (c *chaosCommand) Run(ctx context.Context, b *bench) error {
	if c.Faults < 1 || c.AtOnce < 1 {
		return errors.New("--faults and --at-once must be at least 1")
	}
	proxyPort := commands.Port + 20
	// Brokers that are restarted all the time spend less on the simple compiler.
	env := []string{fmt.Sprint("WEIR_KAFKA_PROXY_PORT=", proxyPort), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1"}
	return b.withCluster(ctx, chaosBrokers, env, chaosProperties, func(kafka *cluster) error {
		return b.withSite(ctx, kafka, "chaos", chaosPartitions, func(ctx context.Context, s *site) error {
			x := &chaos{site: s}
			if err := x.setUp(ctx, proxyPort); err != nil {
				return err
			}
			return c.run(ctx, x)
		})
	})
}

func (x *chaos) setUp(ctx context.Context, proxyPort int) (err error) {
	var addresses []string
	for port := proxyPort; port < proxyPort+chaosBrokers; port++ {
		p, err := startProxy(ctx, port, port+10)
		if err != nil {
			return err
		}
		x.proxies, addresses = append(x.proxies, p), append(addresses, p.address)
	}
	x.address = strings.Join(addresses, ",")
	if x.reader, err = startReader(ctx, x.path("out"), x.path("taken"), x.partitions, x.fail); err != nil {
		return err
	}
	for i := range slices.Max(scaleSteps) {
		x.workers = append(x.workers, x.node("worker", fmt.Sprint("worker-", i+1), chaosFlags...))
	}
	for i := range 2 {
		x.collectors = append(x.collectors, x.node("collector", fmt.Sprint("collector-", i+1), slices.Concat(chaosFlags, []string{"--watch"})...))
	}
	return bringUp(ctx, x.workers[0], x.collectors[0], x.collectors[1])
}

// bringUp starts nodes, and waits until they are far enough to handle signals.
func bringUp(ctx context.Context, nodes ...*node) error {
	for _, n := range nodes {
		n.start()
	}
	return rig.Until(ctx, patience, func() error {
		for _, n := range nodes {
			if !strings.Contains(n.process.Stderr.String(), "listening") {
				return fmt.Errorf("%s has not started:\n%s", n.name, n.process.Stderr.String())
			}
		}
		return nil
	})
}

func (c *chaosCommand) run(ctx context.Context, x *chaos) error {
	began := time.Now()
	loading, stopLoad := context.WithCancel(ctx)
	defer stopLoad()
	files := make(chan int, 1)
	go func() { files <- x.load(loading, c.Seed) }()
	var outcomes []outcome
	err := x.reader.awaitAll(ctx)
	if err == nil {
		outcomes, err = c.inject(ctx, x)
	}
	stopLoad()
	rows := <-files * rowsPerFile
	if err != nil {
		return err
	}
	want, err := x.finish(ctx)
	if err != nil {
		return err
	}
	published, _ := x.reader.taken()
	fmt.Printf("%d faults in %s, seed %d, up to %d at once; %d rows, %d after dedup, in %d output files\n",
		len(outcomes), time.Since(began).Round(time.Second), c.Seed, c.AtOnce, rows, want.Records(), published)
	fmt.Print("The output equals the reference. No file was partial, changed or published twice. No process ended by itself.\n")
	nodes := slices.Concat(x.workers, x.collectors)
	fmt.Printf("By their logs, nodes were fenced off %d times and discarded %d damaged caches.\n\n",
		logged("to a later owner", nodes), logged("discarded a damaged cache", nodes))
	printOutcomes(outcomes)
	return nil
}

// load writes input until ctx ends, and returns the number of files.
func (x *chaos) load(ctx context.Context, seed uint64) (files int) {
	usage := workload.Usage{Seed: seed, RowsPerFile: rowsPerFile, Subscribers: 1000, Conflicts: true}
	for sleep(ctx, time.Second) == nil {
		// About 2% of rows are duplicates, and never show in the output.
		if _, records := x.reader.taken(); int64(files-filesAhead)*rowsPerFile*98/100 < records {
			if err := usage.WriteFile(x.path("in"), files); err != nil {
				x.fail(err)
			}
			files++
		}
	}
	return files
}

// outcome is what became of one fault.
type outcome struct {
	kind     *faultKind
	evidence int64
	recovery time.Duration
}

// inject counts a fault as over only when every partition has published since it
// was lifted. So faults overlap, and yet cannot keep the work from going on.
func (c *chaosCommand) inject(ctx context.Context, x *chaos) ([]outcome, error) {
	outcomes := make([]outcome, c.Faults)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.AtOnce)
	for i, kind := range deal(c.Faults, c.Seed) {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			began := time.Now()
			evidence, err := kind.inject(x, ctx, rand.New(rand.NewPCG(c.Seed, uint64(i))))
			lifted := time.Now()
			if err == nil {
				err = x.reader.awaitAll(ctx)
			}
			if err != nil {
				return fmt.Errorf("seed %d, fault %d (%s): %w", c.Seed, i+1, kind.name, err)
			}
			outcomes[i] = outcome{kind, evidence, time.Since(lifted)}
			_, records := x.reader.taken()
			fmt.Fprintf(os.Stderr, "%s fault %d of %d, %s: lifted after %.1f s, output %.1f s later; %d records out\n",
				began.Format(time.TimeOnly), i+1, c.Faults, kind.name, lifted.Sub(began).Seconds(), outcomes[i].recovery.Seconds(), records)
			return nil
		})
	}
	return outcomes, group.Wait()
}

// finish lets the cluster catch up, stops it, and checks all that it published.
func (x *chaos) finish(ctx context.Context) (workload.Totals, error) {
	stop := func(nodes []*node) (err error) {
		for _, n := range nodes {
			if n.process != nil {
				err = errors.Join(err, n.stop())
			}
		}
		return err
	}
	// A last collector waits for every batch, so a record counted twice has time to show.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := errors.Join(stop(x.collectors), x.collect(ctx, "--wait"), stop(x.workers)); err != nil {
		return nil, err
	}
	err := rig.Until(ctx, patience, func() error {
		left, err := filepath.Glob(x.path("out", "[^.]*"))
		if len(left) > 0 {
			return fmt.Errorf("%s was never taken", left[0])
		}
		return err
	})
	if err = errors.Join(err, x.reader.checkUnchanged()); err != nil {
		return nil, err
	}
	return x.check("taken")
}

func printOutcomes(outcomes []outcome) {
	fmt.Print("| Fault | Count | Seen to take effect | Until all partitions published, median | Longest |\n|---|---|---|---|---|\n")
	for _, kind := range faultKinds {
		var times []time.Duration
		var evidence int64
		for _, o := range outcomes {
			if o.kind == kind {
				times, evidence = append(times, o.recovery), evidence+o.evidence
			}
		}
		if slices.Sort(times); len(times) > 0 {
			fmt.Printf("| %s | %d | %d %s | %.1f s | %.1f s |\n", kind.name, len(times), evidence, kind.evidence,
				times[len(times)/2].Seconds(), slices.Max(times).Seconds())
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
