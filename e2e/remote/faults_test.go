package remote

import (
	"fmt"
	"sync"
	"testing"

	"example.com/weir/internal/testkit"
)

func TestADownloadOutlastsLostConnections(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		const records = 30_000 // more than is fetched at a time
		f.store.Write("in/a.csv", ids(1, records))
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
		f.Must(f.hasIDs(records))
	})
}

func TestAnOutageRejectsNothingAndAWatcherOutlastsIt(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		f.store.Write("in/a.csv", ids(1, 2))
		f.store.Write("in/b.csv", ids(3, 5_000))
		f.collect("in", "after: delete", "settle: 0s", "poll: 0s")
		f.proxy.CutIf(func(passed int64) bool { return passed > 500_000 })
		_, log := f.weir(1, "run", "workflow.yaml")
		testkit.MustContain(f, log, "collect.from: ", f.proxy.Address)
		f.holds("in/a.csv", "in/b.csv")
		if rejects, _ := f.weir(0, "rejects", "list", "workflow.yaml", "--json"); rejects != "" {
			f.Error(rejects)
		}

		watcher := f.Start("weir", "run", "workflow.yaml", "--watch")
		f.AwaitLog(watcher, "will keep trying")
		f.proxy.CutIf(nil)
		f.Until(func() error { return f.hasIDs(5_000) })
		f.Stop(watcher)
	})
}

func TestAFileThatChangesDuringItsDownloadIsLeft(t *testing.T) {
	fromServers.each(t, func(f *feed) {
		const records = 300_000
		f.store.Write("in/a.csv", ids(2*records, 3*records))
		f.collect("in", "after: delete")
		replace := sync.OnceFunc(func() { f.store.Write("in/a.csv", ids(1, records)) })
		f.proxy.CutIf(func(passed int64) bool {
			if passed > 1e6 {
				replace()
			}
			return false
		})
		_, log := f.weir(0, "run", "workflow.yaml")
		testkit.MustContain(f, log, "left a file for the next batch")
		f.Must(f.hasIDs(0))
		f.collects(counts{Files: 1, Read: records})
		f.Must(f.hasIDs(records))
		f.holds()
	})
}

func TestFilesAreExactUnderKills(t *testing.T) {
	fromServers.eachOnBoth(t, func(f *feed) {
		const perFile, leastKills = threeBlocks, 8
		last := 0
		var moved []string
		for round, kills := 0, 0; round < 2 || kills < leastKills; round++ {
			for i := range 2 {
				name := fmt.Sprintf("%d-%d.csv", round, i)
				f.store.Write("in/"+name, ids(last+1, last+perFile))
				last += perFile
				if round%2 == 0 {
					moved = append(moved, "done/"+name)
				}
			}
			f.collect("in", []string{fmt.Sprintf("after: {move: %q}", f.store.URL("done")), "after: delete"}[round%2])
			kills += f.killUntilDone()
			f.holds(moved...)
		}
		f.Must(f.hasIDs(last))
	})
}
