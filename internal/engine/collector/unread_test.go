package collector_test

import (
	"errors"
	"fmt"
	"testing"

	"example.com/weir/internal/engine/backlog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/logtest"
)

func (b *bench) backlog() backlog.Backlog {
	view, err := b.config.Log.View(b.t.Context(), b.config.Topics.Backlog(), 0)
	testkit.Must(b.t, err)
	defer view.Close()
	read, err := backlog.Read(view, 3)
	testkit.Must(b.t, err)
	return read
}

// Each collector is cut short after one commit, and the next works out what is left from the plan.
func TestUnreadAndSentRecordsAddUpAtEveryCommit(t *testing.T) {
	const records = 800_000 // of equal length, so that the estimate for a file's last block is exact
	b := newBench(t)
	b.writeIDs("in/a.csv", 100_001, 500_000)
	b.writeIDs("in/b.csv", 500_001, 900_000)
	commits := 0
	for {
		err := b.collectOn(&logtest.Faulty{Log: b.config.Log, Commit: 1, Happens: true})
		if !errors.Is(err, logtest.ErrInjected) {
			testkit.Must(t, err)
			break
		}
		now := b.backlog()
		commits++
		if commits == 1 { // which keeps the workflow for history, before the batch begins
			continue
		}
		if off := now.Records + now.Unread - records; off < -2 || off > 2 { // a header is a line too
			t.Fatalf("after commit %d, %d are sent and %d unread", commits, now.Records, now.Unread)
		}
	}
	testkit.Equal(t, "a file takes several commits", commits > 4, true)
	testkit.Equal(t, "unread at the end", b.backlog().Unread, 0)
}

func TestListedInputIsEstimatedByTheRecordsReadBefore(t *testing.T) {
	b := newBench(t)
	var told []string
	b.config.Checking = func(l backlog.Listed) func() {
		told = append(told, fmt.Sprint(l.Records, " for batch ", l.Batch))
		return func() { told = append(told, "done") }
	}
	collect := func(what, want string) {
		t.Helper()
		told = nil
		testkit.Must(t, b.collectOn(b.config.Log))
		testkit.Equal(t, what, fmt.Sprint(told), want)
		testkit.Equal(t, what+": unread afterwards", b.backlog().Unread, 0)
	}
	b.writeIDs("in/a.csv", 1000, 1999)
	collect("5 kB, with nothing known", "[50 for batch 1 done]")
	collect("nothing new", "[]")
	b.writeIDs("in/b.csv", 2000, 3999)
	collect("records like the first", "[2000 for batch 2 done]")
	b.writeIDs("in/b.csv", 2000, 4099)
	collect("a file that has grown", "[100 for batch 3 done]")
}

func TestSmallFilesCountAsUnread(t *testing.T) {
	b := newBench(t)
	b.writeIDs("in/a.csv", 1000, 1999)
	testkit.Must(t, b.collectOn(b.config.Log))
	b.writeIDs("in/b.csv", 2000, 2299)
	b.writeIDs("in/c.csv", 3000, 3199)
	b.writeIDs("in/copy.csv", 1000, 1999)
	config := b.config
	config.Log = &logtest.Faulty{Log: config.Log, Commit: 1, Happens: true}
	c, err := collector.Open(t.Context(), config)
	testkit.Must(t, err)
	defer c.Close()
	testkit.Equal(t, "it ends at the plan", errors.Is(c.Collect(t.Context(), 0), logtest.ErrInjected), true)
	testkit.Equal(t, "unread", b.backlog().Unread/10, 50)
}
