package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"time"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

type correctionsCommand struct {
	Days      int `default:"30" help:"How many daily batches."`
	Rows      int `default:"1000000" help:"Calls in each."`
	Customers int `default:"20000"`
	UsageRows int `default:"5000000" help:"Rows of the usage workload, which shows what history costs."`
	Runs      int `default:"101" help:"Pairs of runs of that, with history and without."`
}

const dailyWorkflow = `name: daily
collect: {from: in, fields: {time: timestamp, seconds: int}}
steps:
  - dedup: {fields: [id], keep: 35d}
  - lookup: {file: rates.csv, match: {zone: zone}, fields: {per_second: decimal}}
  - map: {charge: seconds * per_second}
  - aggregate:
      by: [customer]
      time_field: time
      window: 1d
      values: {calls: count(), seconds: sum(seconds), charge: sum(charge)}
forward: {to: out}
audit: {totals: [charge]}
`

const dailyFiles, dailyZones = 10, 50

func (c *correctionsCommand) Run(ctx context.Context, b *bench) error {
	if c.Days > 0 {
		if err := c.correct(ctx, &daily{correctionsCommand: c, pastWork: pastWork{
			dir: b.path("daily"), weir: b.path("bin", "weir"),
		}}); err != nil {
			return err
		}
	}
	return c.keepHistory(ctx, b)
}

// daily is a month of batches. It knows what they must come to.
type daily struct {
	*correctionsCommand
	pastWork
	first   time.Time
	seconds [][dailyFiles]int64 // of each day's files, without duplicates
}

func (d *daily) fileName(day, file int) string { return fmt.Sprintf("in/%02d-%d.csv", day, file) }

// write makes a day's files. One record in a hundred repeats the one before.
func (d *daily) write(day int) error {
	random := rand.New(rand.NewPCG(uint64(day), 1))
	d.seconds = append(d.seconds, [dailyFiles]int64{})
	for file := range dailyFiles {
		out, err := os.Create(d.path(d.fileName(day, file)))
		if err != nil {
			return err
		}
		w, line := bufio.NewWriter(out), ""
		_, _ = w.WriteString("id,customer,zone,time,seconds\n") // Flush tells
		for row := range d.Rows / dailyFiles {
			if row%100 != 99 {
				seconds := 1 + random.Int64N(600)
				at := d.first.AddDate(0, 0, day).Add(time.Duration(random.IntN(86400)) * time.Second)
				line = fmt.Sprintf("%016x,c%d,z%d,%s,%d\n",
					random.Uint64(), random.IntN(d.Customers), random.IntN(dailyZones),
					at.Format(time.RFC3339), seconds)
				d.seconds[day][file] += seconds
			}
			_, _ = w.WriteString(line)
		}
		if err := errors.Join(w.Flush(), out.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (d *daily) setRate(perSecond int) error {
	text := "zone,per_second\n"
	for zone := range dailyZones {
		text += fmt.Sprintf("z%d,%d\n", zone, perSecond)
	}
	return os.WriteFile(d.path("rates.csv"), []byte(text), 0o666)
}

// sum returns the seconds of the days from one up to another.
func (d *daily) sum(from, to int) (seconds int64) {
	for _, day := range d.seconds[from:to] {
		for _, file := range day {
			seconds += file
		}
	}
	return seconds
}

// timed runs a command, which must print some text.
func (d *daily) timed(ctx context.Context, text string, command ...string) (time.Duration, error) {
	if err := clearSlate(); err != nil {
		return 0, err
	}
	cost, err := d.expect(ctx, 0, text, command[0], command[1:]...)
	return cost.Wall, err
}

func (d *daily) runDays(ctx context.Context) (took []time.Duration, _ error) {
	d.first = time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -d.Days)
	err := errors.Join(os.RemoveAll(d.dir), os.MkdirAll(d.path("in"), 0o777),
		os.WriteFile(d.path("workflow.yaml"), []byte(dailyWorkflow), 0o666), d.setRate(1))
	for day := 0; err == nil && day < d.Days; day++ {
		var wall time.Duration
		if err = d.write(day); err == nil {
			wall, err = d.timed(ctx, fmt.Sprintf(`"read":%d,`, d.Rows), "run", "--json")
		}
		took = append(took, wall)
	}
	return took, err
}

func (c *correctionsCommand) correct(ctx context.Context, d *daily) error {
	took, err := d.runDays(ctx)
	if err != nil {
		return err
	}
	var all time.Duration
	for _, one := range took {
		all += one
	}
	fmt.Printf("%d daily batches of %d calls from %d customers, embedded, whole process, on %d cores.\n\n",
		c.Days, c.Rows, c.Customers, runtime.NumCPU())
	fmt.Print("| | Takes | Against | Which took | Ratio |\n|---|---|---|---|---|\n")
	row := func(title, against string, base time.Duration, text string, command ...string) {
		var wall time.Duration
		if err == nil {
			wall, err = d.timed(ctx, text, command...)
			fmt.Printf("| %s | %.2f s | %s | %.2f s | %.2f |\n",
				title, wall.Seconds(), against, base.Seconds(), wall.Seconds()/base.Seconds())
		}
	}
	last := c.Days - 1
	for _, day := range []int{0, c.Days / 2, last - 1} {
		row(fmt.Sprint("Explain a customer's day ", day+1), "That day's batch", took[day], " records ",
			"explain", "customer=c7", "window_start="+d.first.AddDate(0, 0, day).Format(time.DateOnly))
	}

	// The last day is open, and all others are published.
	want := func(written, openBefore, open int64) string {
		return fmt.Sprintf(`"after":"%d","open_before":"%d","open_after":"%d"`, written, openBefore, open)
	}
	published, open := d.sum(0, last), d.sum(last, c.Days)
	err = errors.Join(err, d.setRate(2))
	row("Rerun the last batch at new rates", "That batch", took[last], want(published, open, 2*open),
		"rerun", "--json", "--since", fmt.Sprint(c.Days))
	left := open - d.seconds[last][0]
	row("Back out a file of the last batch", "That batch", took[last], want(published, 2*open, 2*left),
		"back-out", "--json", d.fileName(last, 0))
	err = errors.Join(err, d.setRate(3))
	row("Rerun all at new rates, which changes every row", "All batches", all, want(3*published, 2*left, 3*left),
		"rerun", "--json")
	row("Rerun all again, which changes nothing", "All batches", all, `"changed":false`, "rerun", "--json")
	return err
}

// keepHistory runs the usage workload with history and without, in turns.
func (c *correctionsCommand) keepHistory(ctx context.Context, b *bench) error {
	if c.Runs == 0 {
		return nil
	}
	with, err := usageInput(workload.Usage{})(ctx, b.path("input"), c.UsageRows)
	if err != nil {
		return err
	}
	without := *with
	without.workflow += "\naudit: {keep: 0s}\n"
	var runs [2][]figures
	for round := range 2 * c.Runs {
		i := (round + round/2) % 2 // each goes first in turn
		run, err := b.try(ctx, b.weirSystem(weirEmbedded, false), []*input{&without, with}[i], nil)
		if err != nil {
			return err
		}
		runs[i] = append(runs[i], run)
	}
	off, on := medianFigures(runs[0]), medianFigures(runs[1])
	fmt.Printf("\nThe usage workload, %d rows, medians of %d pairs of runs.\n\n", with.rows, c.Runs)
	fmt.Print("| | Without history | With | Ratio |\n|---|---|---|---|\n")
	row := func(title string, figure func(rig.Usage) time.Duration) {
		var ratios []float64 // of neighbours, as the machine's speed drifts by more than history costs
		for i := range c.Runs {
			ratios = append(ratios, figure(runs[1][i].Usage).Seconds()/figure(runs[0][i].Usage).Seconds())
		}
		fmt.Printf("| %s | %.3f s | %.3f s | %.3f |\n", title, figure(off.Usage).Seconds(), figure(on.Usage).Seconds(),
			median(ratios, func(ratio float64) float64 { return ratio }))
	}
	row("Wall", func(u rig.Usage) time.Duration { return u.Wall })
	row("CPU", func(u rig.Usage) time.Duration { return u.CPU })
	fmt.Printf("| State | %s | %s | %.3f |\n",
		megabytes(off.storedBytes), megabytes(on.storedBytes), float64(on.storedBytes)/float64(off.storedBytes))
	return nil
}
