package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

// crawl holds a worker to a rate at which no batch here ends within patience.
var crawl = []string{"--max-rate", "20"}

// startCrawlingRun returns once `weir run` is in a batch that it will not finish.
func (u *usage) startCrawlingRun(flags ...string) *rig.Process {
	u.Helper()
	p := u.start("weir", slices.Concat([]string{"run", workflowFile, "--log-level", "debug"}, crawl, flags)...)
	u.until(func() error { return says(p.Stderr.String(), "began a batch") })
	return p
}

func TestSignalStopsRunCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			onBoth(t, func(s *site) {
				u := newUsage(s, 4)
				read := u.addFiles(4)
				p := u.startCrawlingRun()
				p.Signal(signal)
				u.fails(p, 1, "stopped; run it again to finish")
				equal(s, "output files", len(u.outputFiles()), 0)
				equal(s, "records that the rerun accounts for", u.run().Read, read)
				u.checkExact()
			})
		})
	}
}

// With this many stored keys a partition sifts, and takes many frames between two commits.
func TestASiftKeepsToTheCommitInterval(t *testing.T) {
	u := newUsage(embedded(t), 1)
	u.RowsPerFile = 300_000
	u.addFiles(1)
	u.run()
	read := u.addFiles(1)
	p := u.startCrawlingRun("--watch", "--listen", "127.0.0.1:0")
	u.until(func() error { return expect(u.status().Backlog == read, "not all is collected") })
	u.must(p.Stop())
	left := u.status().Backlog
	u.must(expect(left > read*9/10, "one commit took %d of %d records", read-left, read))
}

func TestWatchTakesFilesAsTheyCome(t *testing.T) {
	onBoth(t, func(s *site) {
		u := newUsage(s, 4)
		p := u.start("weir", "run", workflowFile, "--watch", "--json")
		for range 3 {
			u.addBatch(1, func(...string) workflow.Summary {
				var summaries []workflow.Summary
				u.until(func() error {
					summaries = decodeLines[workflow.Summary](s, p.Stdout.String())
					return expect(len(summaries) == u.files, "%d summaries of %d batches", len(summaries), u.files)
				})
				return summaries[u.files-1]
			})
		}
		p.Signal(syscall.SIGINT)
		u.ends(p, 0)
		equal(s, "a run after it", u.run(), workflow.Summary{})
	})
}

// A server that is starting looks the same: it has the folder, and has not yet said where it listens.
func TestACommandWaitsForABusyDataFolder(t *testing.T) {
	u := newUsage(embedded(t), 4)
	u.addFiles(4)
	first := u.startCrawlingRun()
	status := u.start("weir", "status", workflowFile)
	for range 3 { // time for it to find the folder in use
		u.fails(u.start("weir", "run", workflowFile), 1, "is in use by another process")
	}
	u.must(expect(first.Kill(), "the first process did not go on"))
	u.ends(status, 0)
}

func TestSecondProcessOnADataFolderIsRefused(t *testing.T) {
	onBoth(t, func(s *site) {
		u := newUsage(s, 4)
		u.addFiles(4)
		first := u.startCrawlingRun()
		u.fails(u.start("weir", "run", workflowFile), 1, "data folder", "is in use by another process")
		u.must(expect(first.Kill(), "the first process did not go on"))
		u.run()
		u.checkExact()
	})
}

// A limit on the size of files stands in for a full disk, which takes privileges to arrange.
func (s *site) startWithFileLimit(kilobytes int, args ...string) *rig.Process {
	script := fmt.Sprintf(`ulimit -f %d && exec "$0" "$@"`, 2*kilobytes)
	return s.startAt("sh", append([]string{"-c", script, filepath.Join(programs, "weir")}, args...)...)
}

func TestRerunFinishesAfterAFullDisk(t *testing.T) {
	t.Parallel()
	for _, kilobytes := range []int{0, 1, 16, 128} {
		t.Run(fmt.Sprint(kilobytes, " kB"), func(t *testing.T) {
			onBoth(t, func(s *site) {
				u := newUsage(s, 2)
				u.Subscribers = 20_000
				u.addBatch(1, u.run)
				u.addFiles(4)
				u.fails(u.startWithFileLimit(kilobytes, "run", workflowFile), 1, " folder ", "file too large", "run again")
				u.run()
				u.checkExact()
			})
		})
	}
}

func TestRerunFinishesAfterAnUnwritableOutputFolder(t *testing.T) {
	onBoth(t, func(s *site) {
		u := newUsage(s, 2)
		u.addFiles(2)
		u.write("out", "a file is in the way")
		u.fails(u.start("weir", "run", workflowFile), 1, "output folder", "run again")
		u.must(syscall.Unlink(u.path("out")))
		u.run()
		u.checkExact()
	})
}
