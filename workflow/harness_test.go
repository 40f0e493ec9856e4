package workflow_test

import (
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

// harness runs a workflow in this process, on a clock of the test's own.
type harness struct {
	*testkit.Harness
	*workflow.Workflow
	now time.Time
}

func newHarness(t *testing.T, text string) *harness {
	t.Helper()
	h := &harness{Harness: testkit.New(t), now: time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)}
	h.Must(h.load(text))
	return h
}

func (h *harness) load(text string) (err error) {
	h.Write("w.yaml", text)
	h.Workflow, err = workflow.Load(h.Path("w.yaml"))
	return err
}

func (h *harness) options() workflow.Options {
	return workflow.Options{Now: func() time.Time { return h.now }}
}

func (h *harness) run() workflow.Summary {
	h.Helper()
	summary, err := h.Run(h.Context(), h.options(), workflow.Batches{})
	h.Must(err)
	return summary
}

// wantRejects takes the rejects that are not settled, in any order.
func (h *harness) wantRejects(want ...string) {
	h.Helper()
	var got []string
	h.Must(h.Rejects(h.Context(), h.options(), workflow.Filter{}, func(r workflow.Reject) error {
		if !r.Settled() {
			got = append(got, r.String())
		}
		return nil
	}))
	h.Must(testkit.SameLines("rejects", got, want))
}
