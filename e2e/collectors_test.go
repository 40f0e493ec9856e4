package e2e

import (
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/rig"
	"example.com/weir/workflow"
)

func (s *site) watcher(name string) *node {
	return s.startNode("collector", name, "--watch", "--json", "--memory", "100kB")
}

// freezeInMidBatch stops the active collector when some of a batch is in the log
// and some is not. No worker may be running. A try that comes too late is made again.
func (u *usage) freezeInMidBatch(active *node) {
	u.Helper()
	u.RowsPerFile = 200 // a commit for each file
	for sent := int64(0); ; {
		before, begun := sent, len(active.events("began a batch"))
		active.Signal(syscall.SIGSTOP) // or else it would begin with the first of the files
		sent += u.addFiles(100)
		active.Signal(syscall.SIGCONT)
		u.until(func() error { return expect(len(active.events("began a batch")) > begun, "no batch has begun") })
		time.Sleep(100 * time.Millisecond) // only to make the try likely to count
		active.Signal(syscall.SIGSTOP)
		if backlog := u.status().Backlog; backlog > before && backlog < sent-2*int64(u.RowsPerFile) {
			return
		}
		active.Signal(syscall.SIGCONT)
		u.until(func() error { return expect(u.status().Backlog == sent, "the batch is not all collected") })
		u.must(expect(u.files < 1000, "never caught the collector in mid-batch"))
	}
}

func (s *site) untilActive(active, standby *node) {
	s.Helper()
	s.until(func() error {
		status := s.status()
		a, b := active.in(status), standby.in(status)
		return expect(a.Active && b.Heard && !b.Active, "the collectors are %+v and %+v", a, b)
	})
}

func TestStandbyCollectorFinishesTheBatch(t *testing.T) {
	t.Parallel()
	for name, resume := range map[string]bool{"killed": false, "frozen and resumed": true} {
		t.Run(name, func(t *testing.T) {
			u := newUsage(onKafka(t), 2)
			first := u.watcher("first")
			u.untilEven(1, first)
			second := u.watcher("second")
			u.untilActive(first, second)

			u.freezeInMidBatch(first)
			if !resume {
				first.Kill()
			}
			u.worker("w")
			u.untilExact()
			u.until(func() error { return u.accountedFor(first.Process, second.Process) })
			if resume {
				first.Signal(syscall.SIGCONT)
				u.untilActive(second, first)
			}
			u.addFiles(5)
			u.untilExact()
			u.until(func() error { return u.accountedFor(first.Process, second.Process) })
			second.stop()
			if resume {
				u.untilEven(1, first)
				first.stop()
			}
			equal(u.site, "a run after them", u.collect("--wait"), workflow.Summary{})
			u.checkExact()
		})
	}
}

// accountedFor reports whether the watchers' summaries add up to each file once.
func (u *usage) accountedFor(watchers ...*rig.Process) error {
	var files, read int64
	for _, w := range watchers {
		for _, s := range decodeLines[workflow.Summary](u.site, w.Stdout.String()) {
			files, read = files+s.Files, read+s.Read
		}
	}
	return expect(files == int64(u.files) && read == files*int64(u.RowsPerFile), "the summaries have %d of %d files, and %d records", files, u.files, read)
}

func TestCollectorNeedsNoWorker(t *testing.T) {
	u := newUsage(onKafka(t), 4)
	for range 3 {
		read := u.addFiles(2)
		equal(u.site, "summary", u.collect(), workflow.Summary{Files: 2, Read: read, Pending: read})
	}
	u.worker("w")
	u.untilExact()
}
