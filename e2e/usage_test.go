package e2e

import (
	"os"

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/testkit/workload"
	"example.com/weir/workflow"
)

// usage is a harness with the usage workload, whose duplicates differ from their
// originals in everything but record_id.
type usage struct {
	*harness
	workload.Usage
	files int
	// bySubscriberToo makes the dedup key record_id and subscriber. It is then
	// partitioned by subscriber alone, and the workflow has one stage, not two.
	bySubscriberToo bool
}

func newUsage(h *harness, partitions int) *usage {
	u := &usage{harness: h, Usage: workload.Usage{Seed: 1, RowsPerFile: 5000, Subscribers: 500, Conflicts: true}}
	u.setPartitions(partitions)
	u.Mkdir("in")
	return u
}

func (u *usage) setPartitions(partitions int) {
	fields := "record_id"
	if u.bySubscriberToo {
		fields += ", subscriber"
	}
	u.Write(workflowFile, workload.FirstWins(workload.Workflow("usage", partitions, fields)))
}

// addFiles adds that many input files, and returns the number of records in them.
func (u *usage) addFiles(n int) int64 {
	u.Helper()
	// The reference has its own links to them, as a workflow may delete its input.
	u.Must(u.WriteFiles(u.Path("sent"), u.files, u.files+n))
	sent, err := os.ReadDir(u.Path("sent"))
	u.Must(err)
	for _, file := range sent[u.files:] {
		u.Must(os.Link(u.Path("sent/"+file.Name()), u.Path("in/"+file.Name())))
	}
	u.files += n
	return int64(n * u.RowsPerFile)
}

// addBatch adds files, runs them, and checks the summary and the output against the reference.
func (u *usage) addBatch(files int, run func(...string) workflow.Summary, flags ...string) {
	u.Helper()
	before := u.reference().Records()
	read := u.addFiles(files)
	got := run(flags...)
	accepted := u.reference().Records() - before
	if accepted == read {
		u.Fatal("the batch has no duplicate to catch")
	}
	testkit.Equal(u, "summary", got, workflow.Summary{
		Files: int64(files), Read: read, Accepted: accepted, Duplicates: read - accepted, Written: got.Written,
	})
	u.checkExact()
}

// reference is what all the input should add up to.
func (u *usage) reference() workload.Totals {
	u.Helper()
	totals, err := workload.Reference(u.Path("sent"), u.bySubscriberToo)
	u.Must(err)
	return totals
}

// checkExact fails unless the output is whole files that add up to the reference.
func (u *usage) checkExact() {
	u.Helper()
	u.Must(u.reference().Check(u.Path("out")))
}

// untilExact waits for that.
func (u *usage) untilExact() {
	u.Helper()
	totals := u.reference()
	u.Until(func() error { return totals.Check(u.Path("out")) })
}
