package httpapi

import (
	"context"
	"errors"
	"net/http"
	"time"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/engine/correction"
)

// BackOut names the files to withdraw.
type BackOut struct {
	Files []string `json:"files"`
	Batch uint64   `json:"batch,omitempty" jsonschema:"that collected them, where several files have had a name"`
	Amendment
}

// Rerun says from when the workflow and its reference files are to apply. With neither, that is from the start.
type Rerun struct {
	SinceBatch uint64    `json:"since_batch,omitempty"`
	Since      time.Time `json:"since,omitzero" jsonschema:"the batches that began then or later"`
	Workflow   string    `json:"workflow_hash,omitempty" jsonschema:"refuses a server that runs any other"`
	Amendment
}

// Amendment is what both have.
type Amendment struct {
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"work out the difference, and change nothing"`
	Note   string `json:"note,omitempty" jsonschema:"why, for the audit"`
}

// Answer is a line of the answer to a search. The last has End or Error, and with neither the answer was cut short.
type Answer struct {
	CSV    string                  `json:"csv,omitempty" jsonschema:"the next part of an export"`
	Row    *correction.Explanation `json:"row,omitempty"`
	Record *correction.Found       `json:"record,omitempty"`
	End    *correction.Coverage    `json:"end,omitempty"`
	Error  string                  `json:"error,omitempty"`
}

// Running batches again takes about as long as they did.
const rerunTime = 24 * time.Hour

func (c Config) correctionRoutes() []route {
	search := func(path, summary string, query []string, look looker) route {
		return route{
			pattern: "GET " + workflowPath + path, summary: summary, role: auth.Observer, query: query,
			out: lines{Answer{}}, limit: rerunTime, serve: c.withWorkflow(look.serve),
		}
	}
	return []route{
		{
			pattern: "POST " + workflowPath + "/back-out", role: auth.Admin, limit: rerunTime,
			summary: "Make the results what they would be had some files never come, and wait for the signed rows",
			in:      BackOut{}, out: correction.Result{}, serve: c.withWorkflow(backOut),
		},
		{
			pattern: "POST " + workflowPath + "/rerun", role: auth.Admin, limit: rerunTime,
			summary: "Make the results what today's workflow and reference files would have given, and wait likewise",
			in:      Rerun{}, out: correction.Result{}, serve: c.withWorkflow(rerun),
		},
		search("/export", "An output's rows as they now stand", []string{"output"}, exportRows),
		search("/explain", "The rows that match, each with its records", []string{"where", "output"}, explainRows),
		search("/find", "The input records that match, and what became of each", []string{"where"}, findRecords),
	}
}

func backOut(r *request, w Workflow) (any, error) {
	var asked BackOut
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if len(asked.Files) == 0 {
		return nil, invalid("files must name at least one")
	}
	return asked.make(r, w, correction.Request{BackOut: asked.Files, Batch: asked.Batch})
}

func rerun(r *request, w Workflow) (any, error) {
	var asked Rerun
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if asked.SinceBatch > 0 && !asked.Since.IsZero() {
		return nil, invalid("give either since or since_batch")
	}
	return asked.make(r, w, correction.Request{
		Rerun: true, Since: asked.SinceBatch, SinceTime: asked.Since, Workflow: asked.Workflow,
	})
}

func (a Amendment) make(r *request, w Workflow, wish correction.Request) (any, error) {
	if err := checkNote(a.Note); err != nil {
		return nil, err
	}
	wish.DryRun, wish.Note, wish.By = a.DryRun, a.Note, r.Name
	return w.Amend(r.Context(), wish)
}

// looker is a search of history.
type looker func(context.Context, correction.Config, correction.Query, answerer) (correction.Coverage, error)

// answerer sends a line.
type answerer func(Answer) error

func (send answerer) Write(text []byte) (int, error) {
	const partBytes = 1 << 20
	for rest := text; len(rest) > 0; {
		size := min(len(rest), partBytes)
		for size < len(rest) && rest[size-1] != '\n' { // so as not to cut a character
			size++
		}
		if err := send(Answer{CSV: string(rest[:size])}); err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	return len(text), nil
}

func exportRows(
	ctx context.Context, c correction.Config, q correction.Query, send answerer,
) (correction.Coverage, error) {
	return correction.Export(ctx, c, q, send)
}

func explainRows(
	ctx context.Context, c correction.Config, q correction.Query, send answerer,
) (correction.Coverage, error) {
	return correction.Explain(ctx, c, q, func(e *correction.Explanation) error { return send(Answer{Row: e}) })
}

func findRecords(
	ctx context.Context, c correction.Config, q correction.Query, send answerer,
) (correction.Coverage, error) {
	return correction.Find(ctx, c, q, func(f *correction.Found) error { return send(Answer{Record: f}) })
}

func (look looker) serve(r *request, w Workflow) (any, error) {
	q := correction.Query{Where: r.query["where"], Output: r.query.Get("output"), Hide: r.role != auth.Admin}
	began := false
	send := func(a Answer) error {
		if !began {
			began = true
			r.w.Header().Set("Content-Type", "application/x-ndjson")
			r.w.WriteHeader(http.StatusOK)
		}
		return r.send(a)
	}
	err := w.Past(r.Context(), func(ctx context.Context, config correction.Config) error {
		covered, err := look(ctx, config, q, send)
		if err != nil {
			return err
		}
		return send(Answer{End: &covered})
	})
	switch {
	case err != nil && began:
		_ = send(Answer{Error: err.Error()}) // the caller may have gone
		return nil, nil
	case errors.Is(err, correction.ErrSensitive):
		return nil, errSearch
	}
	return nil, err
}
