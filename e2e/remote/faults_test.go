package remote

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
)

// Small commits, so that a batch has many moments that differ.
var commitOften = []string{"--memory", "1MB", "--commit-interval", "5ms"}

func TestADownloadOutlastsLostConnections(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		const records = 30_000 // more than is fetched at a time
		f.Write("in/a.csv", ids(1, records))
		f.collect("in")
		cuts := []int64{100, 1e6, 4e6, 12e6}
		if f.yaml[:2] == "s3" {
			cuts = []int64{100, 1e6, 2e6, 3e6, 4e6, 5e6, 9e6}
		}
		f.proxy.CutIf(func(passed int64) bool {
			due := len(cuts) > 0 && passed >= cuts[0]
			if due {
				cuts = cuts[1:]
			}
			return due
		})
		f.collects(counts{Files: 1, Read: records})
		f.proxy.CutIf(nil)
		if len(cuts) > 0 {
			f.Errorf("no connection was cut at %v", cuts)
		}
		must(f, f.hasIDs(records))
	})
}

func TestAnOutageRejectsNothingAndAWatcherOutlastsIt(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		f.Write("in/a.csv", ids(1, 2))
		f.Write("in/b.csv", ids(3, 5_000))
		f.collect("in", "after: delete", "settle: 0s", "poll: 0s")
		f.proxy.CutIf(func(passed int64) bool { return passed > 500_000 })
		_, log := f.weir(1, "run", "workflow.yaml")
		says(f, log, "collect.from: ", f.proxy.Address)
		f.holds("in/a.csv", "in/b.csv")
		if rejects, _ := f.weir(0, "rejects", "list", "workflow.yaml", "--json"); rejects != "" {
			f.Error(rejects)
		}

		watcher := f.start("run", "workflow.yaml", "--watch")
		f.awaitLog(watcher, "will keep trying")
		f.proxy.CutIf(nil)
		must(f, rig.Until(f.Context(), patience, func() error { return f.hasIDs(5_000) }))
		must(f, watcher.Stop())
	})
}

func (s *site) awaitLog(p *rig.Process, phrase string) {
	s.Helper()
	must(s, rig.Until(s.Context(), patience, func() error {
		if log := p.Stderr.String(); !strings.Contains(log, phrase) {
			return errors.New(log)
		}
		return nil
	}))
}

func TestAFileThatChangesDuringItsDownloadIsLeft(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		const records = 300_000
		f.Write("in/a.csv", ids(2*records, 3*records))
		f.collect("in", "after: delete")
		replace := sync.OnceFunc(func() { f.Write("in/a.csv", ids(1, records)) })
		f.proxy.CutIf(func(passed int64) bool {
			if passed > 1e6 {
				replace()
			}
			return false
		})
		_, log := f.weir(0, "run", "workflow.yaml")
		says(f, log, "left a file for the next batch")
		must(f, f.hasIDs(0))
		f.collects(counts{Files: 1, Read: records})
		must(f, f.hasIDs(records))
		f.holds()
	})
}

// killUntilDone kills runs ever later, until one ends by itself. It returns how many it killed.
func (s *site) killUntilDone(random *rand.Rand) (kills int) {
	s.Helper()
	for span := 30 * time.Millisecond; ; span += span / 5 {
		p := s.start(append([]string{"run", "workflow.yaml"}, commitOften...)...)
		select {
		case <-time.After(span/2 + time.Duration(random.Int64N(int64(span)))):
		case <-p.Done():
		}
		if !p.Kill() {
			must(s, p.Succeed())
			return kills
		}
		kills++
	}
}

func TestFilesAreExactUnderKills(t *testing.T) {
	fromServers.eachOnBoth(t, func(f *feed) {
		const perFile, leastKills = threeBlocks, 8
		random := rand.New(rand.NewPCG(1, 1))
		last := 0
		var moved []string
		for round, kills := 0, 0; round < 2 || kills < leastKills; round++ {
			for i := range 2 {
				name := fmt.Sprintf("%d-%d.csv", round, i)
				f.Write("in/"+name, ids(last+1, last+perFile))
				last += perFile
				if round%2 == 0 {
					moved = append(moved, "done/"+name)
				}
			}
			f.collect("in", []string{fmt.Sprintf("after: {move: %q}", f.URL("done")), "after: delete"}[round%2])
			kills += f.killUntilDone(random)
			f.holds(moved...)
		}
		must(f, f.hasIDs(last))
	})
}
