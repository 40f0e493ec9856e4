package httpapi

import (
	"time"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/collector"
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

// Replace names one version of a held file.
type Replace struct {
	File    string `json:"file"`
	Version string `json:"version" jsonschema:"as the listing of rejected files has it"`
	Amendment
}

// Amendment is what all of those have.
type Amendment struct {
	DryRun bool   `json:"dry_run,omitempty" jsonschema:"work out the difference, and change nothing"`
	Note   string `json:"note,omitempty" jsonschema:"why, for the audit"`

	Difference string `json:"difference,omitempty" jsonschema:"of a dry run; refuses a correction with another"`
}

// Running batches again takes about as long as they did.
const rerunTime = 24 * time.Hour

func (c Config) correctionRoutes() []route {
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
		{
			pattern: "POST " + workflowPath + "/replace", role: auth.Admin, limit: rerunTime,
			summary: "Put a held file in the place of the one that it is held for, and wait likewise",
			in:      Replace{}, out: correction.Result{}, serve: c.withWorkflow(replace),
		},
		{
			pattern: "GET " + workflowPath + "/corrections", summary: "A page of corrections, the latest first",
			role: auth.Observer, query: []string{"from", "limit"}, out: inspect.CorrectionPage{},
			serve: c.withPage(func(_ *request, in *inspect.Reader, from, limit int) (any, error) {
				return in.Corrections(uint64(from), limit)
			}),
		},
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

func replace(r *request, w Workflow) (any, error) {
	var asked Replace
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if asked.File == "" || asked.Version == "" {
		return nil, errNoVersion
	}
	return asked.make(r, w, correction.Request{Held: &collector.HeldVersion{File: asked.File, Version: asked.Version}})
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
	wish.DryRun, wish.Difference, wish.Note, wish.By = a.DryRun, a.Difference, a.Note, r.Name
	return w.Amend(r.Context(), wish)
}
