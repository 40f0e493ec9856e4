package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

const passThrough = "name: w\npartition: {max_scale_factor: 2}\ncollect: {from: in}\nforward: {to: out}\n"

func TestAddingBrokersDoesNotBillAgain(t *testing.T) {
	local := embedded(t)
	s := local.withKafka()
	s.write(workflowFile, passThrough)
	s.write("in/a.csv", "n\n10\n")
	local.run()

	s.fails(s.start("weir", "run", workflowFile), 1, "has no state here", "weir adopt", "--start-afresh", "--from-embedded")
	s.weir("adopt", workflowFile)
	s.write("in/b.csv", "n\n20\n")
	equal(s, "records read", s.run().Read, 1)
	local.fails(local.start("weir", "run", workflowFile), 1, "another state has carried on")
	equal(s, "output files", len(s.outputFiles()), 2)
}

func TestAWorkerChecksWhatItsCollectorCannotSee(t *testing.T) {
	local := embedded(t)
	s := local.withKafka()
	s.write(workflowFile, passThrough)
	s.write("in/a.csv", "n\n10\n")
	local.run()

	s.write("apart/"+workflowFile, passThrough)
	s.write("apart/in/a.csv", "n\n10\n")
	s.ends(s.start("collector", "apart/"+workflowFile), 0)
	worker := s.start("worker", workflowFile)
	s.until(func() error { return says(worker.Stderr.String(), "has no state here") })
	equal(s, "output files", len(s.outputFiles()), 1)

	s.ends(s.start("collector", "apart/"+workflowFile, "--start-afresh", "--wait"), 0)
	equal(s, "output files", len(s.outputFiles()), 2)
	worker.Signal(syscall.SIGTERM)
	s.ends(worker, 0)
}

// A copy of the folder from the middle of a batch stands for a log that has lost its last commits.
func TestARolledBackStateDoesNotPublishItsBatchAgain(t *testing.T) {
	s := embedded(t)
	s.write(workflowFile, passThrough)
	s.write("in/a.csv", "n\n10\n")
	s.write("out", "in the folder's way")
	s.ends(s.start("weir", "run", workflowFile), 1)
	s.must(os.CopyFS(s.path("earlier"), os.DirFS(s.path(".weir"))))
	s.must(os.Remove(s.path("out")))
	equal(s, "rows written", s.run().Written, 1)

	taken, err := filepath.Glob(s.path("out/*.csv"))
	s.must(err)
	s.must(os.Remove(taken[0]))
	s.fails(s.start("weir", "run", workflowFile, "--data", "earlier"), 1, "older than its output")
	s.fails(s.start("weir", "adopt", workflowFile, "--data", "earlier"), 2, "in the middle of batch 1")
	equal(s, "output files", len(s.outputFiles()), 0)
}
