package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/weir/internal/testkit/workload"
)

type compareCommand struct {
	Workloads []string `default:"usage,rating,metering,gzip,parquet,sessions,skewed,quoted,wide,jsonl,batches" enum:"usage,rating,metering,gzip,parquet,sessions,skewed,quoted,wide,jsonl,batches" help:"Any of ${enum}."`
	Systems   []string `default:"weir,duckdb,clickhouse,polars,weir-kafka,streams,flink-batch,flink-streaming" enum:"weir,duckdb,clickhouse,polars,weir-kafka,streams,flink-batch,flink-streaming" help:"Any of ${enum}."`
	Rows      int      `help:"Rows in every workload. Default: each has its own size."`
	Runs      int      `default:"5" help:"Runs of Weir, DuckDB, ClickHouse and Polars. Systems take turns."`
	SlowRuns  int      `default:"3" help:"Runs of Kafka Streams and Flink."`
	Out       string   `default:"benchmarks/results" type:"path" help:"The folder for compare.md and compare.svg, which are written again after each run."`
}

// A system's start-up is its time for the same job on this many rows.
const startUpRows = smallBatchRows

// contest is a workload, and the systems that can run it.
type contest struct {
	name, about string
	rows        int
	once        bool
	charted     bool
	systems     []string
	generate    generator
}

// embeddedAnd returns embedded Weir, the peers that are also one process, and further systems.
func embeddedAnd(further ...string) []string {
	return append([]string{"weir", "duckdb", "clickhouse", "polars"}, further...)
}

var contests = []contest{
	{
		name: "usage", about: "dedup by id, then a count and three sums by subscriber and service", rows: 5_000_000,
		systems:  embeddedAnd("weir-kafka", "streams", "flink-batch", "flink-streaming"),
		generate: usageInput(workload.Usage{}), charted: true,
	},
	{
		name: "rating", about: "dedup, a price by the longest of 60,000 prefixes, and totals by caller and destination",
		rows: 2_000_000, systems: embeddedAnd(), generate: ratingInput, charted: true,
	},
	{
		name: "metering", about: "the five branches of the metering example, on JSON Lines", rows: 1_000_000,
		systems: embeddedAnd(), generate: meteringInput, charted: true,
	},
	{
		name: "gzip", about: "usage, from gzip", rows: 5_000_000,
		systems: embeddedAnd(), generate: usageInput(workload.Usage{Spelling: workload.GzipCSV}), charted: true,
	},
	{
		name: "parquet", about: "usage, from Parquet with typed columns and Snappy", rows: 5_000_000,
		systems: embeddedAnd(), generate: usageInput(workload.Usage{Spelling: workload.Parquet}), charted: true,
	},
	{
		name: "sessions", about: "partial records out of order, merged until a Stop", rows: 5_000_000,
		systems: []string{"weir", "weir-kafka", "streams"}, generate: sessionsInput,
	},
	{
		name: "skewed", about: "usage, with half of the records in one group", rows: 5_000_000,
		systems: embeddedAnd("weir-kafka"), generate: usageInput(workload.Usage{Skewed: true}),
	},
	{
		name: "quoted", about: "usage, with all cells quoted", rows: 5_000_000,
		systems: embeddedAnd(), generate: usageInput(workload.Usage{Spelling: workload.QuotedCSV}),
	},
	{
		name: "wide", about: "usage, in 40 quoted columns, some with commas and quotes inside", rows: 2_000_000,
		systems: embeddedAnd(), generate: usageInput(workload.Usage{Spelling: workload.WideCSV}),
	},
	{
		name: "jsonl", about: "usage, as JSON Lines", rows: 5_000_000,
		systems: embeddedAnd(), generate: usageInput(workload.Usage{Spelling: workload.JSONLines}),
	},
	{
		name:     "batches",
		about:    "usage, with a process for each batch and the ids kept on disk",
		rows:     1000 * smallBatchRows,
		once:     true,
		systems:  []string{"weir", "duckdb"},
		generate: smallBatchesInput,
	},
}

// comparison is a compareCommand under way.
type comparison struct {
	*compareCommand
	*bench
	installed map[string]*system
	kafka     *broker
	report    report
}

func (c *compareCommand) Run(ctx context.Context, b *bench) error {
	if c.Runs < 1 || c.SlowRuns < 1 || (c.Rows != 0 && c.Rows < startUpRows) {
		return fmt.Errorf("--runs and --slow-runs must be at least 1, and --rows at least %d", startUpRows)
	}
	chosen := c.choose()
	if len(chosen) == 0 {
		return errors.New("none of those systems runs any of those workloads")
	}
	x := &comparison{compareCommand: c, bench: b, installed: map[string]*system{}}
	onKafka := false
	for _, w := range chosen {
		for _, key := range w.systems {
			if err := x.install(ctx, key); err != nil {
				return err
			}
			onKafka = onKafka || x.installed[key].onKafka
		}
	}
	if !onKafka {
		return x.runAll(ctx, chosen)
	}
	return b.withBroker(ctx, "", func(kafka *broker) error {
		x.kafka = kafka
		return x.runAll(ctx, chosen)
	})
}

func (c *compareCommand) choose() (chosen []contest) {
	for _, w := range contests {
		w.systems = slices.DeleteFunc(slices.Clone(w.systems), func(key string) bool {
			return !slices.Contains(c.Systems, key)
		})
		w.rows = cmp.Or(c.Rows, w.rows)
		if len(w.systems) > 0 && slices.Contains(c.Workloads, w.name) {
			chosen = append(chosen, w)
		}
	}
	return chosen
}

func (x *comparison) install(ctx context.Context, key string) (err error) {
	if x.installed[key] != nil {
		return nil
	}
	switch key {
	case "weir":
		x.installed[key] = x.weirSystem(weirEmbedded, false)
	case "weir-kafka":
		x.installed[key] = x.weirSystem(weirOnKafka, true)
	case "duckdb", "clickhouse", "polars":
		x.installed[key], err = pythonPeers[key].system(ctx)
	case "streams":
		x.installed[key], err = streamsSystem(ctx)
	default:
		x.installed[key], err = flinkSystem(ctx, strings.TrimPrefix(key, "flink-"))
	}
	return err
}

func (x *comparison) runAll(ctx context.Context, chosen []contest) error {
	for _, w := range chosen {
		if err := x.run(ctx, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	fmt.Print(x.report.markdown())
	return nil
}

func (x *comparison) run(ctx context.Context, w contest) error {
	if err := os.RemoveAll(x.path("input")); err != nil {
		return err
	}
	tiny, tinyErr := w.generate(ctx, x.path("input", "tiny"), startUpRows)
	full, err := w.generate(ctx, x.path("input", "full"), w.rows)
	if err := errors.Join(err, tinyErr); err != nil {
		return err
	}
	h := &heat{name: w.name, about: w.about, charted: w.charted, input: full}
	for _, batch := range full.batches {
		h.inputBytes += folderBytes(batch)
	}
	for _, key := range w.systems {
		h.entries = append(h.entries, &entry{system: x.installed[key]})
	}
	x.report.heats = append(x.report.heats, h)
	for round := range max(x.Runs, x.SlowRuns) {
		for _, e := range h.entries {
			if round >= x.runsOf(w, e.system) {
				continue
			}
			if err := x.turn(ctx, e, tiny, full); err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "%s, %s, run %d: %s; start-up %.2f s\n",
				w.name, e.name, round+1, e.runs[round], e.startUps[round].Wall.Seconds())
			if err := x.report.write(x.Out); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *compareCommand) runsOf(w contest, s *system) int {
	switch {
	case w.once:
		return 1
	case s.slow:
		return c.SlowRuns
	}
	return c.Runs
}

func (x *comparison) turn(ctx context.Context, e *entry, tiny, full *input) error {
	// No system pays for a new broker's class loading, or for creating Kafka's own topics.
	if e.onKafka && x.report.brokerBytes == 0 {
		if _, err := x.try(ctx, e.system, tiny, x.kafka); err != nil {
			return err
		}
	}
	startUp, err := x.try(ctx, e.system, tiny, x.kafka)
	if err != nil {
		return err
	}
	run, err := x.try(ctx, e.system, full, x.kafka)
	if err != nil {
		return err
	}
	e.startUps = append(e.startUps, startUp)
	e.runs = append(e.runs, run)
	if !e.onKafka {
		return nil
	}
	status, err := x.kafka.process.NewStatus()
	x.report.brokerBytes = int64(status.VmHWM)
	return err
}
