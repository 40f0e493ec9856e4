package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/weir/internal/testkit"
)

const passThrough = "name: w\npartition: {max_scale_factor: 2}\ncollect: {from: in}\nforward: {to: out}\n"

func TestAddingBrokersDoesNotBillAgain(t *testing.T) {
	local := embedded(t)
	h := &harness{local.WithKafka()}
	h.Write(workflowFile, passThrough)
	h.Write("in/a.csv", "n\n10\n")
	local.run()

	h.Ends(h.Start("weir", "run", workflowFile), 1, "has no state here", "weir adopt", "--start-afresh", "--from-embedded")
	h.Weir("adopt", workflowFile)
	h.Write("in/b.csv", "n\n20\n")
	testkit.Equal(h, "records read", h.run().Read, 1)
	local.Ends(local.Start("weir", "run", workflowFile), 1, "another state has carried on")
	testkit.Equal(h, "output files", len(h.Published("out")), 2)
}

func TestAWorkerChecksWhatItsCollectorCannotSee(t *testing.T) {
	local := embedded(t)
	h := &harness{local.WithKafka()}
	h.Write(workflowFile, passThrough)
	h.Write("in/a.csv", "n\n10\n")
	local.run()

	h.Write("apart/"+workflowFile, passThrough)
	h.Write("apart/in/a.csv", "n\n10\n")
	h.Ends(h.Start("collector", "apart/"+workflowFile), 0)
	worker := h.Start("worker", workflowFile)
	h.AwaitLog(worker, "has no state here")
	testkit.Equal(h, "output files", len(h.Published("out")), 1)

	h.Ends(h.Start("collector", "apart/"+workflowFile, "--start-afresh", "--wait"), 0)
	testkit.Equal(h, "output files", len(h.Published("out")), 2)
	h.Stop(worker)
}

// A copy of the folder from the middle of a batch stands for a log that has lost its last commits.
func TestARolledBackStateDoesNotPublishItsBatchAgain(t *testing.T) {
	h := embedded(t)
	h.Write(workflowFile, passThrough)
	h.Write("in/a.csv", "n\n10\n")
	h.Write("out", "in the folder's way")
	h.Ends(h.Start("weir", "run", workflowFile), 1)
	h.Must(os.CopyFS(h.Path("earlier"), os.DirFS(h.Path(".weir"))))
	h.Remove("out")
	testkit.Equal(h, "rows written", h.run().Written, 1)

	taken, err := filepath.Glob(h.Path("out/*.csv"))
	h.Must(err)
	h.Must(os.Remove(taken[0]))
	h.Ends(h.Start("weir", "run", workflowFile, "--data", "earlier"), 1, "older than its output")
	h.Ends(h.Start("weir", "adopt", workflowFile, "--data", "earlier"), 2, "in the middle of batch 1")
	testkit.Equal(h, "output files", len(h.Published("out")), 0)
}
