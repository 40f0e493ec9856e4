package workflow

import (
	"context"

	"example.com/weir/internal/node"
)

// CaseResult is how one test case has gone.
type CaseResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Updated means that its expected results were rewritten.
	Updated bool `json:"updated,omitempty"`
	// Difference is from what was expected to what came, as a unified diff.
	Difference string `json:"difference,omitempty"`
}

// Test runs the cases in the folder tests beside the workflow file, each embedded in a temporary
// folder. With update, what comes is kept as what is expected. A case that fails is no error.
func (w *Workflow) Test(ctx context.Context, o Options, update bool) (results []CaseResult, err error) {
	err = w.inner.Test(ctx, o.internal(), update, nil, func(r node.CaseResult) error {
		results = append(results, CaseResult(r))
		return nil
	})
	return results, err
}
