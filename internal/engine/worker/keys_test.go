package worker_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/weir/dedup"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

// The second dedup has a stage of its own.
const twoDedups = `
name: calls
collect: {from: in, fields: {id: int, who: string, seconds: int}}
partition: {max_scale_factor: 1}
steps:
  - dedup: {fields: [id]}
  - branches:
      a:
        steps:
          - dedup: {fields: [seconds]}
          - aggregate: {values: {calls: count(), seconds: sum(seconds)}}
        forward: {to: out}
`

// scratchFile counts the files that are open.
type scratchFile struct {
	tabletest.Scratch
	open *atomic.Int64
}

func (f *scratchFile) Close() error {
	f.open.Add(-1)
	return f.Scratch.Close()
}

func TestKeysBeyondMemoryAreIndexedWhileIdle(t *testing.T) {
	b := newBenchOf(t, twoDedups)
	var made, open atomic.Int64
	config := b.config
	config.Budget = worker.NewBudget(20_000)
	config.Lasting = true
	config.Scratch = func() (dedup.File, error) {
		open.Add(1)
		made.Add(1)
		return &scratchFile{open: &open}, nil
	}
	calls := func(firstID, firstSeconds, count int) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, "%d,ann,%d\n", firstID+n, firstSeconds+n)
		}
		return text.String()
	}
	b.collect(calls(0, 0, 3000))
	testkit.Must(t, b.work(config))
	testkit.Equal(t, "the files left open", open.Load(), 0)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	made.Store(0)
	go func() { ended <- worker.Run(ctx, config, 0) }()
	testkit.Eventually(t, "with no batch, each dedup's files are merged into one", func() bool {
		return made.Load() > 2 && open.Load() == 2
	}, true)

	b.collect(calls(2000, 5000, 1000) + calls(3000, 2000, 2000)) // only the last 1,000 are new to both
	for len(b.collector.Catalog().Unfinished()) > 0 {
		testkit.Must(t, b.collector.Poll(t.Context(), time.Millisecond))
	}
	stop()
	testkit.Equal(t, "it was stopped", errors.Is(<-ended, context.Canceled), true)
	testkit.Equal(t, "the files left open", open.Load(), 0)
	b.WantRows("out", "3000,4498500", "1000,3499500")
}
