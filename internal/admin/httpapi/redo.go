package httpapi

// Redo asks for the files of unfinished batches again, after their folder was removed.
type Redo struct {
	Received []string `json:"received,omitempty" jsonschema:"the files that a reader has taken, and must not get again"`
}

func redo(r *request, w Workflow) (any, error) {
	var asked Redo
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	summary, err := w.Redo(r.Context(), asked.Received)
	return Outcome{summary, summary.OutputFiles}, err
}
