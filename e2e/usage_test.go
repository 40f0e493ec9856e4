package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"example.com/weir/internal/testkit/workload"
	"example.com/weir/workflow"
)

// usage is a site with the usage workload, whose duplicates differ from their
// originals in everything but record_id.
type usage struct {
	*site
	workload.Usage
	files int
	// bySubscriberToo makes the dedup key record_id and subscriber. It is then
	// partitioned by subscriber alone, and the workflow has one stage, not two.
	bySubscriberToo bool
}

func newUsage(s *site, partitions int) *usage {
	u := &usage{site: s, Usage: workload.Usage{Seed: 1, RowsPerFile: 5000, Subscribers: 500, Conflicts: true}}
	u.setPartitions(partitions)
	u.must(os.Mkdir(u.path("in"), 0o777))
	return u
}

func (u *usage) setPartitions(partitions int) {
	fields := "record_id"
	if u.bySubscriberToo {
		fields += ", subscriber"
	}
	u.write(workflowFile, workload.FirstWins(workload.Workflow("usage", partitions, fields)))
}

// addFiles adds that many input files, and returns the number of records in them.
func (u *usage) addFiles(n int) int64 {
	u.Helper()
	// The reference has its own links to them, as a workflow may delete its input.
	u.must(u.WriteFiles(u.path("sent"), u.files, u.files+n))
	sent, err := os.ReadDir(u.path("sent"))
	u.must(err)
	for _, file := range sent[u.files:] {
		u.must(os.Link(u.path("sent/"+file.Name()), u.path("in/"+file.Name())))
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
	equal(u.site, "summary", got, workflow.Summary{
		Files: int64(files), Read: read, Accepted: accepted, Duplicates: read - accepted, Written: got.Written,
	})
	u.checkExact()
}

// reference is what all the input should add up to.
func (u *usage) reference() workload.Totals {
	u.Helper()
	totals, err := workload.Reference(u.path("sent"), u.bySubscriberToo)
	u.must(err)
	return totals
}

// checkExact fails unless the output is whole files that add up to the reference.
func (u *usage) checkExact() {
	u.Helper()
	u.must(u.reference().Check(u.path("out")))
}

// untilExact waits for that.
func (u *usage) untilExact() {
	u.Helper()
	totals := u.reference()
	u.until(func() error { return totals.Check(u.path("out")) })
}

// edit replaces text in the workflow file.
func (s *site) edit(old, replacement string) {
	s.Helper()
	text, err := os.ReadFile(s.path(workflowFile))
	s.must(errors.Join(err, says(string(text), old)))
	s.write(workflowFile, strings.Replace(string(text), old, replacement, 1))
}

// outputFiles returns the paths of the published files.
func (s *site) outputFiles() []string {
	s.Helper()
	paths, err := filepath.Glob(s.path("out/[^.]*"))
	s.must(err)
	return paths
}
