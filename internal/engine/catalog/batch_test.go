package catalog

import (
	"fmt"
	"testing"

	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

// awaiting returns a catalog whose one batch has sent a file of 5 records to 2 partitions.
func awaiting(t *testing.T, table tabletest.Map) *Catalog {
	l, err := Load(table)
	testkit.Must(t, err)
	counts := tally.Counts{Files: 1, Read: 5}
	b := &Batch{Number: 1, Waiting: 2}
	b.Counts = counts
	l.AddBatch(table, b, []*File{{Name: "a.csv", Counts: counts}})
	return l
}

func report(partition int, accepted, duplicates int64) frame.Report {
	r := frame.Report{Partition: partition}
	r.Settle(0, tally.Accepted, accepted)
	r.Settle(0, tally.Duplicate, duplicates)
	r.Counts.Written = accepted
	return r
}

func TestABatchIsFinishedByItsLastReport(t *testing.T) {
	table := tabletest.Map{}
	l := awaiting(t, table)
	for partition, r := range []frame.Report{report(0, 2, 1), report(1, 2, 0)} {
		testkit.Equal(t, fmt.Sprint("unfinished before partition ", partition), len(l.Unfinished()), 1)
		_, err := l.AddReport(table, 1, r)
		testkit.Must(t, err)
	}
	testkit.Equal(t, "unfinished", len(l.Unfinished()), 0)
	files, err := l.Files(1)
	testkit.Must(t, err)
	testkit.Equal(t, "the file's counts", files[0].Counts, tally.Counts{Files: 1, Read: 5, Accepted: 4, Duplicates: 1})

	_, err = l.AddReport(table, 1, report(1, 2, 0))
	testkit.MustContain(t, fmt.Sprint(err), "is not waiting for")
}

func TestABatchThatLostOrGainedARecordDoesNotBalance(t *testing.T) {
	for _, accepted := range []int64{1, 3} {
		table := tabletest.Map{}
		l := awaiting(t, table)
		_, err := l.AddReport(table, 1, report(0, 2, 1))
		testkit.Must(t, err)
		_, err = l.AddReport(table, 1, report(1, accepted, 0))
		testkit.MustContain(t, fmt.Sprint(err), "batch 1 does not balance")
	}
}
