package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"
)

const (
	// A probe is a small batch, of which half are keys from all over the history.
	probeRows   = 1000
	keysPerLoad = 10_000_000

	// The sum shows which records were kept, and not only how many.
	keysSteps = `collect: {from: in, after: delete, fields: {id: int}}
steps:
  - dedup: {fields: [id]}
  - aggregate:
      values: {records: count(), ids: sum(id)}
forward: {to: out}
`
	outputFormat = "records,ids\n%d,%d\n"
)

// history is a workflow that has seen the ids from 0 up to keys.
type history struct {
	*trial
	weir string
	keys int
	// resends means that old ids are one stretch, as of a file that is sent again, and not from all over.
	resends bool
}

func (l *limits) keys(ctx context.Context) error {
	h := &history{trial: &trial{dir: l.path("keys")}, weir: l.path("bin", "weir")}
	err := errors.Join(
		os.RemoveAll(h.dir),
		os.MkdirAll(h.path("in"), 0o777),
		os.WriteFile(h.path("workflow.yaml"), []byte("name: keys\n"+keysSteps), 0o666),
	)
	if err != nil {
		return err
	}
	table := tableHead("Keys remembered", "Wall", "CPU", "Peak memory", "Stored")
	for _, keys := range []int{probeRows, l.Keys / 10, l.Keys} {
		for h.keys < keys {
			f, err := h.batch(ctx, min(keysPerLoad, keys-h.keys), 0)
			if err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "loaded up to %d keys: %s\n", h.keys, f)
		}
		remembered := h.keys
		var probes []figures
		for range l.Runs {
			f, err := h.batch(ctx, probeRows/2, probeRows/2)
			if err != nil {
				return err
			}
			probes = append(probes, f)
			fmt.Fprintf(os.Stderr, "a small batch against %d keys: %s\n", remembered, f)
		}
		m := medianFigures(probes)
		table += tableRow(humanize.Comma(int64(remembered)), seconds(m.Wall.Seconds()), seconds(m.CPU.Seconds()),
			m.peak(), megabytes(m.storedBytes))
	}
	fmt.Printf("\n### More keys\n\nA whole `weir run` of %d rows, embedded; medians of %d; "+
		"exactly the half that were duplicates were dropped\n\n%s", probeRows, l.Runs, table)
	return os.RemoveAll(h.dir)
}

// batch runs that many new ids and old ones, and checks that just the new ones count.
func (h *history) batch(ctx context.Context, fresh, old int) (figures, error) {
	if err := errors.Join(h.write(fresh, old), os.RemoveAll(h.path("out")), clearSlate()); err != nil {
		return figures{}, err
	}
	f, err := h.run(ctx, []invocation{{args: []string{h.weir, "run", "workflow.yaml", "--data", "state"}}}, false)
	if err != nil {
		return f, err
	}
	h.keys += fresh
	return f, h.check(h.keys-fresh, h.keys)
}

// check takes the output away. It must count and add up to the ids from one up to another.
func (h *history) check(from, to int) error {
	paths, err := filepath.Glob(h.path("out/*.csv"))
	var records, ids int
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		var count, sum int
		_, scanErr := fmt.Sscanf(string(text), outputFormat, &count, &sum)
		if scanErr != nil || string(text) != fmt.Sprintf(outputFormat, count, sum) {
			scanErr = fmt.Errorf("%s holds %q", path, text)
		}
		records, ids = records+count, ids+sum
		err = errors.Join(err, readErr, scanErr, os.Remove(path))
	}
	if want := (from + to - 1) * (to - from) / 2; err == nil && (records != to-from || ids != want) {
		err = fmt.Errorf("after %d keys, the output has %d records whose ids come to %d, want %d and %d",
			from, records, ids, to-from, want)
	}
	return err
}

func (h *history) write(fresh, old int) error {
	file, err := os.Create(h.path(fmt.Sprintf("in/from-%d.csv", h.keys)))
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	fmt.Fprintln(w, "id")
	for i := range old {
		if h.resends && old < h.keys {
			fmt.Fprintln(w, (h.keys-old)/2+i)
		} else {
			fmt.Fprintln(w, i*h.keys/old)
		}
	}
	for id := h.keys; id < h.keys+fresh; id++ {
		// Flush returns the first error
		_, _ = w.Write(append(strconv.AppendInt(w.AvailableBuffer(), int64(id), 10), '\n'))
	}
	return errors.Join(w.Flush(), file.Close())
}
