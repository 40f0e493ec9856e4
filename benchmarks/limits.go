package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/testkit/workload"
)

type limitsCommand struct {
	Parts    []string `default:"rows,keys,memory,cores,days,kafka-days" enum:"rows,keys,memory,cores,days,kafka-days" help:"Any of ${enum}."`
	Rows     int      `default:"5000000" help:"Rows of usage, for the parts rows, memory and cores."`
	ManyRows int      `default:"50000000" help:"Rows to compare with --rows."`
	Runs     int      `default:"3" help:"Runs of each case, taken in turn."`
	Keys     int      `default:"100000000" help:"Dedup keys to remember."`
	Memory   []string `default:"512MB,256MB,128MB" help:"Values of --memory, to compare with its default."`
	Days     int      `default:"90" help:"Days to simulate."`
	DayRows  int      `default:"500000" help:"Rows in each day's batch. With many fewer, Pebble's logs of fixed size are still filling after a month."`
	Keep     string   `default:"7d" help:"How long the simulated workflow keeps ids, files, rejects, duplicates and its audit."`
}

func (c *limitsCommand) Run(ctx context.Context, b *bench) error {
	if c.Runs < 1 || c.Days < 3 || min(c.Rows, c.ManyRows, c.Keys, c.DayRows) < probeRows {
		return fmt.Errorf("--runs must be at least 1, --days at least 3, and rows and keys at least %d", probeRows)
	}
	l := &limits{limitsCommand: c, bench: b}
	parts := map[string]func(context.Context) error{
		"rows":       l.rows,
		"keys":       l.keys,
		"memory":     l.memory,
		"cores":      l.cores,
		"days":       l.daysEmbedded,
		"kafka-days": l.daysOnKafka,
	}
	var failures error
	for _, part := range c.Parts {
		if err := parts[part](ctx); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", part, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

// limits is a limitsCommand under way.
type limits struct {
	*limitsCommand
	*bench
	usage *input // made once, by the first part that needs it
}

// variant is embedded Weir on usage. It has --rows unless it has an input of its own.
type variant struct {
	*system
	in *input
}

func (l *limits) generate(ctx context.Context, name string, rows int) (*input, error) {
	if err := os.RemoveAll(l.path(name)); err != nil {
		return nil, err
	}
	return usageInput(workload.Usage{})(ctx, l.path(name), rows)
}

func (l *limits) rows(ctx context.Context) error {
	many, err := l.generate(ctx, "many-rows", l.ManyRows)
	if err != nil {
		return err
	}
	weir := l.weirSystem("Defaults", false)
	_, err = l.compare(ctx, "More rows", variant{system: weir}, variant{weir, many})
	return errors.Join(err, os.RemoveAll(many.dir))
}

func (l *limits) memory(ctx context.Context) error {
	variants := []variant{{system: l.weirSystem("Defaults", false)}}
	for _, size := range l.Memory {
		variants = append(variants, variant{system: l.weirSystem("`--memory "+size+"`", false, "--memory", size)})
	}
	_, err := l.compare(ctx, "Less memory", variants...)
	return err
}

func (l *limits) cores(ctx context.Context) error {
	status, err := ownStatus()
	if err != nil {
		return err
	}
	if len(status.CpusAllowedList) < 2 {
		return errors.New("this needs two cores")
	}
	walls, err := l.compare(ctx, "Fewer cores", l.pinned("Two cores", status.CpusAllowedList[:2]),
		l.pinned("One core", status.CpusAllowedList[:1]))
	if err != nil {
		return err
	}
	speedUp := walls[1] / walls[0]
	fmt.Printf("\nOne core, against two: %.2f. By Amdahl's law, %.0f%% of the work is serial.\n",
		speedUp, 100*serialShare(speedUp))
	return nil
}

// serialShare solves speedUp = 1 / (share + (1-share)/2). Noise can put a speed-up outside 1 to 2.
func serialShare(speedUp float64) float64 { return min(1, max(0, 2/speedUp-1)) }

func (l *limits) pinned(name string, cores []uint64) variant {
	var list []string
	for _, core := range cores {
		list = append(list, fmt.Sprint(core))
	}
	weir := l.weirSystem(name, false)
	return variant{system: &system{name: name, commands: func(t *trial) ([]invocation, error) {
		runs, err := weir.commands(t)
		for i, run := range runs {
			runs[i].args = slices.Concat([]string{"taskset", "-c", strings.Join(list, ",")}, run.args)
		}
		return runs, err
	}}}
}

// compare runs the variants in turn, and prints each one's time beside the first one's. It returns their seconds.
func (l *limits) compare(ctx context.Context, title string, variants ...variant) (walls []float64, err error) {
	if l.usage == nil {
		usage, err := l.generate(ctx, "usage", l.Rows)
		if err != nil {
			return nil, err
		}
		l.usage = usage
	}
	runs := make([][]figures, len(variants))
	for round := range l.Runs {
		for i := range variants {
			v := &variants[i]
			if v.in == nil {
				v.in = l.usage
			}
			f, err := l.try(ctx, v.system, v.in, nil)
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], f)
			fmt.Fprintf(os.Stderr, "%s, %d rows, run %d: %s\n", v.name, v.in.rows, round+1, f)
		}
	}
	fmt.Printf("\n### %s\n\nUsage, embedded; medians of %d; every output equals the reference\n\n", title, l.Runs)
	fmt.Print(tableHead("Case", "Rows", "Wall", "CPU", "Peak memory", "Stored",
		"Wall, to the first's", "A record", "A record, to the first's"))
	nanosPerRecord := func(i int) float64 { return float64(medianFigures(runs[i]).Wall) / float64(variants[i].in.rows) }
	for i, v := range variants {
		m := medianFigures(runs[i])
		walls = append(walls, m.Wall.Seconds())
		fmt.Print(tableRow(v.name, humanize.Comma(int64(v.in.rows)), seconds(m.Wall.Seconds()),
			seconds(m.CPU.Seconds()), m.peak(), megabytes(m.storedBytes),
			fmt.Sprintf("%.2f", walls[i]/walls[0]), fmt.Sprintf("%.0f ns", nanosPerRecord(i)),
			fmt.Sprintf("%.2f", nanosPerRecord(i)/nanosPerRecord(0))))
	}
	return walls, nil
}
