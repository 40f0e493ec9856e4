package httpapi

import published "example.com/weir/internal/engine/lineage"

// Adoption is the answer to Adopt.
type Adoption = published.Adoption

// Adopt asks for the files in the destination's manifests to be taken as collected.
type Adopt struct {
	Note string `json:"note,omitempty" jsonschema:"why, for the audit"`
}

func adopt(r *request, w Workflow) (any, error) {
	var asked Adopt
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	return w.Adopt(r.Context(), r.Name, asked.Note)
}
