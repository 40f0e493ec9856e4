package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

type sessionsCommand struct {
	Many int `default:"10000000" help:"Open sessions, up to 80 million."`
	Few  int `default:"20000" help:"Open sessions to compare with."`
	Runs int `default:"7" help:"Small batches at each size, taken in turn."`
}

const sessionsWorkflow = `name: sessions
collect:
  from: in
  after: delete
  fields: {ts: {type: timestamp, layout: unix_ms}, octets: int}
steps:
  - aggregate:
      by: [session]
      time_field: ts
      close: {when: status == "Stop", idle: 1d, timeout: 7d}
      values: {records: count(), octets: last(octets), closed_by: close_reason()}
forward: {to: out}
`

const (
	// Session i starts i milliseconds after this.
	firstStartMillis = 1_700_000_000_000
	idleMillis       = 86_400_000
	// A small batch stops this many sessions, and its times leave as many idle.
	closedEachWay = 500
	mostPeakBytes = 1e9
)

// openSessions is one workflow's folder, and what its batches have cost.
type openSessions struct {
	dir, weir      string
	count          int
	opening, flush rig.Usage
	small          []rig.Usage
}

func (c *sessionsCommand) Run(ctx context.Context, b *bench) error {
	if least := 2 * closedEachWay * (c.Runs + 1); c.Runs < 1 || min(c.Few, c.Many) < least {
		return fmt.Errorf("--runs must be at least 1, and --few and --many at least %d", least)
	}
	sizes := []*openSessions{{dir: b.path("few"), count: c.Few}, {dir: b.path("many"), count: c.Many}}
	for _, s := range sizes {
		s.weir = b.path("bin", "weir")
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	for run := range c.Runs {
		for _, s := range sizes {
			if err := s.closeSome(ctx, run); err != nil {
				return err
			}
		}
	}
	for _, s := range sizes {
		if err := s.closeRest(ctx); err != nil {
			return err
		}
	}
	return c.report(sizes[0], sizes[1])
}

func (c *sessionsCommand) report(few, many *openSessions) error {
	fmt.Printf("Embedded, on %d cores; small batches are medians of %d; "+
		"every session came out once, with its value\n\n", runtime.NumCPU(), c.Runs)
	fmt.Print("| Batch | Wall | CPU | Peak memory |\n|---|---|---|---|\n")
	var peak int64
	row := func(label string, costs ...rig.Usage) (u rig.Usage) {
		u.Wall = median(costs, func(u rig.Usage) time.Duration { return u.Wall })
		u.CPU = median(costs, func(u rig.Usage) time.Duration { return u.CPU })
		for _, cost := range costs {
			u.PeakBytes, peak = max(u.PeakBytes, cost.PeakBytes), max(peak, cost.PeakBytes)
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %d MB |\n", label, u.Wall.Seconds(), u.CPU.Seconds(), u.PeakBytes/1e6)
		return u
	}
	row(fmt.Sprint("Open ", many.count), many.opening)
	base := row(fmt.Sprint("Close ", 2*closedEachWay, " of ", few.count), few.small...)
	large := row(fmt.Sprint("Close ", 2*closedEachWay, " of ", many.count), many.small...)
	row("Flush the rest", many.flush)
	fmt.Printf("\nWith %d times as many open, a small batch takes %.2f times the wall time and %.2f times the CPU.\n",
		many.count/few.count, large.Wall.Seconds()/base.Wall.Seconds(), large.CPU.Seconds()/base.CPU.Seconds())
	if peak >= mostPeakBytes {
		return errors.New("the peak memory is not under 1 GB")
	}
	return nil
}

func (s *openSessions) open(ctx context.Context) (err error) {
	if err := errors.Join(os.RemoveAll(s.dir), os.MkdirAll(filepath.Join(s.dir, "in"), 0o777),
		os.WriteFile(filepath.Join(s.dir, "workflow.yaml"), []byte(sessionsWorkflow), 0o666),
		s.write("Start", 0, s.count, func(i int) int { return i })); err != nil {
		return err
	}
	s.opening, err = s.batch(ctx, s.count, map[string]closed{}, "run")
	return err
}

// closeSome stops the last sessions that are open, at a time that leaves the first ones idle.
func (s *openSessions) closeSome(ctx context.Context, run int) error {
	first, last := run*closedEachWay, s.count-run*closedEachWay
	stopsAt := func(int) int { return idleMillis + first + closedEachWay }
	if err := s.write("Stop", last-closedEachWay, last, stopsAt); err != nil {
		return err
	}
	want := map[string]closed{
		"1,idle": sessionsFrom(first, first+closedEachWay), "2,when": sessionsFrom(last-closedEachWay, last),
	}
	cost, err := s.batch(ctx, last-first-2*closedEachWay, want, "run")
	s.small = append(s.small, cost)
	return err
}

func (s *openSessions) closeRest(ctx context.Context) (err error) {
	gone := len(s.small) * closedEachWay
	s.flush, err = s.batch(ctx, 0, map[string]closed{"1,flush": sessionsFrom(gone, s.count-gone)}, "flush")
	return err
}

// write writes a record for each of a range of sessions. Its octets are its number.
func (s *openSessions) write(status string, from, to int, millis func(i int) int) error {
	file, err := os.Create(filepath.Join(s.dir, "in", fmt.Sprint(status, "-", from, ".csv")))
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	fmt.Fprintln(w, "session,status,ts,octets")
	for i := from; i < to; i++ {
		fmt.Fprintf(w, "%016X,%s,%d,%d\n", uint64(i)*0x9E3779B97F4A7C15, status, firstStartMillis+millis(i), i)
	}
	return errors.Join(w.Flush(), file.Close())
}

// closed is a number of rows, and the sum of their octets.
type closed struct{ rows, octets int }

func sessionsFrom(from, to int) closed { return closed{to - from, (from + to - 1) * (to - from) / 2} }

// batch runs a command, and checks its rows, by their count of records and why they closed.
func (s *openSessions) batch(ctx context.Context, open int, want map[string]closed, command string) (rig.Usage, error) {
	syscall.Sync() // no batch pays for the writes of the one before
	p := rig.Start(ctx, s.dir, nil, s.weir, command, "workflow.yaml", "--json")
	if err := p.Succeed(); err != nil {
		return rig.Usage{}, err
	}
	var summary workflow.Summary
	got, err := s.takeOutput()
	err = errors.Join(err, json.Unmarshal([]byte(p.Stdout.String()), &summary))
	if err == nil && (summary.OpenSessions != int64(open) || !maps.Equal(got, want)) {
		err = fmt.Errorf("%s: %v closed and %d are open, want %v and %d", s.dir, got, summary.OpenSessions, want, open)
	}
	return p.Usage(), err
}

func (s *openSessions) takeOutput() (map[string]closed, error) {
	got := map[string]closed{}
	paths, _ := filepath.Glob(filepath.Join(s.dir, "out", "*.csv")) // the pattern is valid
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(file)
		lines.Scan()
		for err == nil && lines.Scan() {
			cells := strings.Split(lines.Text(), ",")
			var octets int
			octets, err = strconv.Atoi(cells[2])
			kind := cells[1] + "," + cells[3]
			got[kind] = closed{got[kind].rows + 1, got[kind].octets + octets}
		}
		if err := errors.Join(err, lines.Err(), file.Close(), os.Remove(path)); err != nil {
			return nil, err
		}
	}
	return got, nil
}
