package e2e

import (
	"fmt"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

func TestRunEqualsTheReference(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 12} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			onBoth(t, func(h *harness) {
				u := newUsage(h, partitions)
				u.addBatch(4, u.run)
				files := len(u.Published("out"))
				testkit.Equal(h, "output files", files, partitions)

				testkit.Equal(h, "a second run", u.run(), workflow.Summary{})
				testkit.Equal(h, "output files after it", len(u.Published("out")), files)
				u.checkExact()

				u.addBatch(2, u.run, "--memory", "200kB") // too little for its groups, or for the ids so far
			})
		})
	}
}

func TestWorkersEqualTheReference(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]int{{1, 1}, {1, 3}, {12, 1}, {12, 3}} {
		partitions := size[0]
		t.Run(fmt.Sprintf("%d partitions, %d workers", partitions, size[1]), func(t *testing.T) {
			u := newUsage(onKafka(t), partitions)
			var workers []*node
			for i := range size[1] {
				workers = append(workers, u.worker(fmt.Sprint("w", i)))
			}
			u.untilEven(partitions, workers...)
			u.addBatch(4, u.collect, "--wait")
			testkit.Equal(u, "a second run", u.collect("--wait"), workflow.Summary{})
			u.addBatch(2, u.collect, "--wait")
			for _, w := range workers {
				w.stop()
			}
			u.checkExact()
		})
	}
}

func TestEmptiedDataFoldersAreRestored(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	w := u.worker("w")
	u.addBatch(4, u.collect, "--wait", "--data", "first")
	w.stop()
	w.emptyFolder()

	u.worker("w")
	u.addBatch(1, u.collect, "--wait", "--data", "second")
}
