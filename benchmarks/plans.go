package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/workload"
)

type plansCommand struct {
	Events int `default:"1000000" help:"Events for the branches, records for the lookups, and the greater number of rows and groups."`
	Runs   int `default:"5" help:"Runs of each, taken in turn."`
}

// The lesser number of a lookup's rows, and of open groups.
const few = 1000

func (c *plansCommand) Run(ctx context.Context, b *bench) error {
	if c.Runs < 1 || c.Events < few {
		return fmt.Errorf("--runs must be at least 1, and --events at least %d", few)
	}
	fmt.Printf("Embedded, whole process, medians of %d\n\n| | Wall | CPU |\n|---|---|---|\n", c.Runs)
	p := planBench{b, c}
	return errors.Join(p.branches(ctx), p.ranges(ctx), p.previews(ctx))
}

type planBench struct {
	*bench
	*plansCommand
}

// side is one of two things to compare. Its commands run one after another in its folder.
type side struct {
	label, dir string
	commands   [][]string
	fresh      bool   // each run starts with no state and no output
	printed    string // by the last run
}

// compare prints what two sides cost, and returns the ratio of their CPU.
func (p planBench) compare(ctx context.Context, a, b *side) (float64, error) {
	costs := map[*side][]rig.Usage{}
	for range p.Runs {
		for _, s := range []*side{a, b} {
			cost, err := p.runSide(ctx, s)
			if err != nil {
				return 0, fmt.Errorf("%s: %w", s.label, err)
			}
			costs[s] = append(costs[s], cost)
		}
	}
	var wall, cpu []float64
	for i, s := range []*side{a, b} {
		wall = append(wall, median(costs[s], func(u rig.Usage) time.Duration { return u.Wall }).Seconds())
		cpu = append(cpu, median(costs[s], func(u rig.Usage) time.Duration { return u.CPU }).Seconds())
		fmt.Printf("| %s | %.3f s | %.3f s |\n", s.label, wall[i], cpu[i])
	}
	fmt.Printf("| Ratio | %.2f | %.2f |\n", wall[0]/wall[1], cpu[0]/cpu[1])
	return cpu[0] / cpu[1], nil
}

func (p planBench) runSide(ctx context.Context, s *side) (cost rig.Usage, err error) {
	if s.fresh {
		err = errors.Join(os.RemoveAll(filepath.Join(s.dir, ".weir")), os.RemoveAll(filepath.Join(s.dir, "out")))
	}
	syscall.Sync() // no run pays for the writes of the one before
	for i := 0; err == nil && i < len(s.commands); i++ {
		process := rig.Start(ctx, s.dir, nil, p.path("bin", "weir"), s.commands[i]...)
		err = process.Succeed()
		s.printed = process.Stdout.String()
		cost.Wall += process.Usage().Wall
		cost.CPU += process.Usage().CPU
	}
	return cost, err
}

func (s *side) write(name, text string) error {
	return errors.Join(os.MkdirAll(s.dir, 0o777), os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o666))
}

// output returns the text of the side's files in some folders of out.
func (s *side) output(folders ...string) (all string) {
	for _, folder := range folders {
		paths, _ := filepath.Glob(filepath.Join(s.dir, "out", folder, "*.csv")) // the pattern is valid
		for _, path := range paths {
			text, _ := os.ReadFile(path) // or else the comparison fails
			all += string(text)
		}
	}
	return all
}

// Each workflow declares only the fields that it needs.
var meters = map[string]struct{ fields, aggregate string }{
	"tokens": {
		"model: {from: data.model}, tokens: {type: int, from: data.tokens},",
		"by: [subject, model], values: {tokens: sum(tokens)}",
	},
	"requests": {"", "by: [subject], values: {requests: count()}"},
	"users":    {"user: {from: data.user},", "by: [subject], values: {users: count_distinct(user)}"},
}

const meterStart = `name: %s
collect: {from: ../events, fields: {%s time: timestamp}}
steps:
  - filter: type == "completion"
  - dedup: {fields: [source, id]}
`

// branches meters tokens, requests and users in one workflow, and in three.
func (p planBench) branches(ctx context.Context) (err error) {
	input := workload.Metering{Events: p.Events, Files: 10, Customers: p.Events / 200}
	for file := range input.Files {
		err = errors.Join(err, input.WriteFile(p.path("events"), file))
	}
	one := &side{label: "Three branches", dir: p.path("one"), fresh: true}
	one.commands = [][]string{{"run", "w.yaml", "--flush"}}
	three := &side{label: "Three workflows", dir: p.path("three"), fresh: true}
	names := slices.Sorted(maps.Keys(meters))
	fields, branches := "", "  - branches:\n"
	for _, name := range names {
		step := fmt.Sprintf("aggregate: {%s, time_field: time, window: 1mo}", meters[name].aggregate)
		forward := fmt.Sprintf("forward: {to: out/%s, files: batch}", name)
		fields += meters[name].fields
		branches += fmt.Sprintf("      %s: {steps: [%s], %s}\n", name, step, forward)
		alone := fmt.Sprintf(meterStart+"  - %s\n%s\n", name, meters[name].fields, step, forward)
		err = errors.Join(err, three.write(name+".yaml", alone))
		three.commands = append(three.commands, []string{"run", name + ".yaml", "--flush"})
	}
	if err = errors.Join(err, one.write("w.yaml", fmt.Sprintf(meterStart, "all", fields)+branches)); err != nil {
		return err
	}
	ratio, err := p.compare(ctx, one, three)
	switch rows := one.output(names...); {
	case err != nil:
		return err
	case rows == "" || rows != three.output(names...):
		return errors.New("the branches and the workflows give different rows")
	case ratio >= 0.5:
		return errors.New("three branches do not take less than half the CPU of three workflows")
	}
	return nil
}

// lines returns a header and some numbered lines.
func lines(header string, count int, line func(i int) string) string {
	var text strings.Builder
	text.WriteString(header + "\n")
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// ranges looks records up among many ranges of one key, and among few. Reading the file is in the time.
func (p planBench) ranges(ctx context.Context) (err error) {
	var sides []*side
	for _, rows := range []int{p.Events, few} {
		s := &side{dir: p.path(fmt.Sprint("ranges-", rows))}
		s.label = fmt.Sprintf("%d lookups among %d ranges", p.Events, rows)
		s.fresh, s.commands = true, [][]string{{"run", "w.yaml"}}
		width := 10 * p.Events / rows
		err = errors.Join(err,
			s.write("ranges.csv", lines("from,to,width", rows, func(i int) string {
				return fmt.Sprintf("%d,%d,%d", i*width, (i+1)*width, width)
			})),
			s.write("in.csv", lines("n", p.Events, func(i int) string {
				return fmt.Sprint(i * 7_368_787 % (rows * width))
			})),
			s.write("w.yaml", `name: w
collect: {from: in.csv, fields: {n: int}}
steps:
  - lookup:
      file: ranges.csv
      range: {value: n, from: from, to: to}
      fields: {start: {type: int, from: from}, width: int}
  - validate: {condition: start <= n and n < start + width, reason: the row is wrong}
  - aggregate: {values: {records: count()}}
forward: {to: out}`))
		sides = append(sides, s)
	}
	if err == nil {
		_, err = p.compare(ctx, sides[0], sides[1]) // a reject fails the run
	}
	return err
}

// previews asks for one key among many open groups, and among few.
func (p planBench) previews(ctx context.Context) error {
	var sides []*side
	for _, groups := range []int{p.Events, few} {
		s := &side{label: fmt.Sprintf("Preview of one key among %d", groups), dir: p.path(fmt.Sprint("open-", groups))}
		s.fresh, s.commands = true, [][]string{{"run", "w.yaml"}}
		err := errors.Join(
			s.write("in.csv", lines("who,at,n", groups, func(i int) string {
				return fmt.Sprintf("c%d,2026-01-05,%d", i, i)
			})),
			s.write("w.yaml", `name: w
collect: {from: in.csv, fields: {at: timestamp, n: int}}
steps:
  - aggregate: {by: [who], time_field: at, window: 1mo, values: {n: sum(n)}}
  - tiers: {quantity: n, prices: [{up_to: 100, price: 0}, {price: 2}]}
forward: {to: out, columns: [who, amount]}`))
		if err == nil {
			_, err = p.runSide(ctx, s)
		}
		if err != nil {
			return err
		}
		s.fresh, s.commands = false, [][]string{{"preview", "w.yaml", "who=c777"}}
		sides = append(sides, s)
	}
	_, err := p.compare(ctx, sides[0], sides[1])
	if err == nil && (sides[0].printed != "who,amount\nc777,1354\n" || sides[0].printed != sides[1].printed) {
		return fmt.Errorf("the preview is wrong: %q", sides[0].printed)
	}
	return err
}
