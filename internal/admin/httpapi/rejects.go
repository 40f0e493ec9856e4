package httpapi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/collector"
)

// Room for the largest record by default, with escapes.
const maxCorrectionBytes = 32_000_000

func (c Config) rejectRoutes() []route {
	const rejects, admin, observer = workflowPath + "/rejects", auth.Admin, auth.Observer
	page := []string{"text", "file", "batch", "branch", "latest_first", "from", "limit"}
	return []route{
		{pattern: "GET " + rejects, summary: "A page of rejected records", role: observer,
			query: append([]string{"id", "reason", "group", "settled"}, page...), out: inspect.Rejects{},
			serve: c.withListing(func(r *request, in *inspect.Reader, p inspect.Page) (any, error) {
				page, err := in.Rejects(r.Context(), p)
				return maskRejects(r.mask(in.Plan), page), err
			})},
		{
			pattern: "GET " + rejects + "/groups",
			summary: "Unsettled rejects, counted by reason",
			role:    observer,
			query:   []string{"brief"},
			out:     inspect.Groups{},
			serve:   c.withReader(groups),
		},
		{pattern: "GET " + workflowPath + "/duplicates", summary: "A page of the records that dedup dropped",
			role:  observer,
			query: append([]string{"conflicts"}, page...), out: inspect.Duplicates{}, serve: c.withListing(duplicates)},
		{
			pattern:   "POST " + rejects + "/correct",
			summary:   "Give rejects the text that a replay will read: all of them, or none",
			role:      admin,
			in:        Corrections{},
			out:       Resolved{},
			bodyBytes: maxCorrectionBytes,
			limit:     longTime,
			serve:     c.withWorkflow(correct),
		},
		{pattern: "POST " + rejects + "/replay",
			summary: "Take rejects through the workflow again, and wait for their output", role: admin,
			in: Resolution{}, out: Resolved{}, limit: longTime, serve: c.withWorkflow(resolving(replay))},
		{pattern: "POST " + rejects + "/write-off", summary: "Close rejects for good, without counting them",
			role: admin,
			in:   Resolution{}, out: Resolved{}, limit: longTime, serve: c.withWorkflow(resolving(writeOff))},
	}
}

func (c Config) withListing(
	serve func(*request, *inspect.Reader, inspect.Page) (any, error),
) func(*request) (any, error) {
	return c.withReader(func(r *request, in *inspect.Reader) (any, error) {
		q := r.query
		p := inspect.Page{
			Filter: inspect.Filter{IDs: q["id"], Reason: q.Get("reason"), Group: q.Get("group"), File: q.Get("file")},
			From:   q.Get("from"),
		}
		p.Branch, p.Text = q.Get("branch"), q.Get("text")
		errs := [5]error{}
		p.Batch, errs[0] = r.batch()
		p.Limit, errs[1] = r.limit()
		p.Settled, errs[2] = r.flag("settled")
		p.LatestFirst, errs[3] = r.flag("latest_first")
		p.Conflicts, errs[4] = r.flag("conflicts")
		if err := cmp.Or(errs[:]...); err != nil {
			return nil, err
		}
		if p.Reason+p.Text != "" && r.mask(in.Plan).Hides() {
			return nil, errSearch
		}
		return serve(r, in, p)
	})
}

func maskRejects(mask inspect.Mask, page inspect.Rejects) inspect.Rejects {
	for i := range page.Rejects {
		mask.Reject(&page.Rejects[i])
	}
	return page
}

func groups(r *request, in *inspect.Reader) (any, error) {
	brief, err := r.flag("brief")
	if err != nil {
		return nil, err
	}
	all, err := in.Groups(r.Context(), brief)
	for i, mask := 0, r.mask(in.Plan); i < len(all.Groups); i++ {
		all.Groups[i].Example = mask.Reason(all.Groups[i].Example)
	}
	return all, err
}

func duplicates(r *request, in *inspect.Reader, p inspect.Page) (any, error) {
	page, err := in.Duplicates(r.Context(), p)
	for i, mask := 0, r.mask(in.Plan); i < len(page.Duplicates); i++ {
		page.Duplicates[i].Raw = mask.Record(page.Duplicates[i].Raw)
	}
	return page, err
}

// Corrections are new texts for rejects.
type Corrections struct {
	Texts map[string]string `json:"texts" jsonschema:"by id"`
	Note  string            `json:"note,omitempty" jsonschema:"why, for the audit"`
}

// Resolution picks rejects for what cannot be undone.
type Resolution struct {
	inspect.Filter
	All         bool   `json:"all,omitempty" jsonschema:"needed if there is no filter"`
	FurtherRows bool   `json:"further_rows,omitempty" jsonschema:"a replayed late record corrects no row, and makes one"`
	Note        string `json:"note,omitempty" jsonschema:"why, for the audit"`

	DryRun  bool   `json:"dry_run,omitempty" jsonschema:"count them, and change nothing"`
	Through uint64 `json:"through_batch,omitempty" jsonschema:"of a dry run, to keep to the rejects that it counted"`
}

// Resolved is how many rejects were acted on.
type Resolved struct {
	Rejects int      `json:"rejects"`
	Summary *Outcome `json:"summary,omitempty" jsonschema:"of a replay"`
	Through uint64   `json:"through_batch,omitempty" jsonschema:"of a dry run: the last batch that it has counted"`
}

// Outcome is what a replay, a flush or a close came to.
type Outcome struct {
	inspect.Summary
	Outputs int `json:"output_files"`
}

func checkNote(note string) error {
	const maxNoteBytes = 2000
	if len(note) > maxNoteBytes {
		return invalid("the note is over the limit of %d bytes", maxNoteBytes)
	}
	return nil
}

func (r *request) newRequest(w Workflow, f inspect.Filter, note string) (*collector.Request, error) {
	if err := checkNote(note); err != nil {
		return nil, err
	}
	change := &collector.Request{By: r.Name, Note: note}
	return change, w.Inspect(r.Context(), func(_ context.Context, in *inspect.Reader) error {
		change.Filter = inspect.Compile(in.Plan, f) // by the plan that the groups were listed by
		return nil
	})
}

// resolving serves a request that settles rejects, or with dry_run counts them.
func resolving(settle func(*request, Workflow, *collector.Request) (any, error)) func(*request, Workflow) (any, error) {
	return func(r *request, w Workflow) (any, error) {
		var asked Resolution
		if err := r.decode(&asked); err != nil {
			return nil, err
		}
		texts := asked.Reason + asked.Group + asked.File + asked.Branch + strings.TrimSpace(asked.Text)
		if !asked.All && len(asked.IDs) == 0 && texts == "" && asked.Batch == 0 {
			return nil, invalid(
				`pick rejects by ids, reason, group, text, file, branch or batch, or all with "all": true`)
		}
		if asked.DryRun {
			var counted Resolved
			err := w.Inspect(r.Context(), func(ctx context.Context, in *inspect.Reader) (err error) {
				counted.Rejects, counted.Through, err = in.CountRejects(ctx, asked.Filter)
				return err
			})
			return counted, err
		}
		change, err := r.newRequest(w, asked.Filter, asked.Note)
		if err != nil {
			return nil, err
		}
		change.FurtherRows, change.Through = asked.FurtherRows, asked.Through
		return settle(r, w, change)
	}
}

func correct(r *request, w Workflow) (any, error) {
	var asked Corrections
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	if len(asked.Texts) == 0 {
		return nil, invalid("texts must have a new text for at least one id")
	}
	texts := map[string][]byte{}
	for id, text := range asked.Texts {
		texts[id] = []byte(text)
	}
	change, err := r.newRequest(w, inspect.Filter{IDs: slices.Collect(maps.Keys(texts))}, asked.Note)
	if err != nil {
		return nil, err
	}
	err = w.WithCatalog(r.Context(), func(ctx context.Context, c *collector.Collector) error {
		return c.Correct(ctx, change, texts)
	})
	return Resolved{Rejects: len(texts)}, err
}

func replay(r *request, w Workflow, change *collector.Request) (any, error) {
	summary, err := w.Replay(r.Context(), change)
	return Resolved{Rejects: change.Done, Summary: &Outcome{summary, summary.OutputFiles}}, err
}

func writeOff(r *request, w Workflow, change *collector.Request) (any, error) {
	err := w.WithCatalog(r.Context(), func(ctx context.Context, c *collector.Collector) error {
		return c.WriteOff(ctx, change)
	})
	return Resolved{Rejects: change.Done}, err
}
