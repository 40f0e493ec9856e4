package httpapi

import "example.com/weir/internal/engine/collector"

// Flush narrows a flush. With no body it is of everything.
type Flush struct {
	Keys   [][]string `json:"keys,omitempty" jsonschema:"each the values of the by fields, or the first few"`
	Branch string     `json:"branch,omitempty"`

	OpenedBy uint64 `json:"opened_by_batch,omitempty" jsonschema:"only the keys that have been open since that batch"`
}

// Close says which windows to close.
type Close struct {
	Through string `json:"through" jsonschema:"a date or a time. With no zone, each window reads it in its own"`
	Branch  string `json:"branch,omitempty"`
}

func flush(r *request, w Workflow) (any, error) {
	var asked Flush
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if asked.Keys != nil && len(asked.Keys) == 0 {
		return nil, invalid("keys is empty; to flush everything, leave it out")
	}
	what := collector.Closing{Keys: asked.Keys, OpenedBy: asked.OpenedBy, Branch: asked.Branch}
	summary, err := w.Close(r.Context(), what)
	return Outcome{summary, summary.OutputFiles}, err
}

func closeWindows(r *request, w Workflow) (any, error) {
	var asked Close
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if asked.Through == "" {
		return nil, invalid("through must be a date or a time, such as 2026-11-01")
	}
	summary, err := w.Close(r.Context(), collector.Closing{Through: asked.Through, Branch: asked.Branch})
	return Outcome{summary, summary.OutputFiles}, err
}
