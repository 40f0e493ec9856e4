package httpapi

import (
	"context"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
)

// Verdict is on one version of a held file.
type Verdict struct {
	File    string `json:"file"`
	Version string `json:"version" jsonschema:"as the listing of rejected files has it"`
	Note    string `json:"note,omitempty" jsonschema:"why, for the audit"`
}

// Acknowledgement is of a gap, as the audit lists that.
type Acknowledgement struct {
	inspect.Gap
	Note string `json:"note,omitempty" jsonschema:"why, for the audit"`
}

// Acknowledged is how much of the gap was still open.
type Acknowledged struct {
	Numbers int64 `json:"numbers"`
}

// fileRoutes are about whole files that do not count: rejected, held, duplicate and missing ones.
func (c Config) fileRoutes() []route {
	const files, admin, observer = workflowPath + "/rejects/files", auth.Admin, auth.Observer
	verdict := func(verb, kind, summary string) route {
		return route{
			pattern: "POST " + files + "/" + verb, summary: summary, role: admin, limit: longTime,
			in: Verdict{}, out: struct{}{},
			serve: c.withWorkflow(func(r *request, w Workflow) (any, error) { return struct{}{}, judge(r, w, kind) }),
		}
	}
	return []route{
		{
			pattern: "GET " + files, summary: "A page of the files that could not be read, or are held", role: observer,
			query: []string{"file", "reason", "from", "limit"}, out: inspect.RejectedFiles{},
			serve: c.withListing(func(r *request, in *inspect.Reader, p inspect.Page) (any, error) {
				return in.RejectedFiles(p, r.mask(in.Plan)), nil
			}),
		},
		{
			pattern: "GET " + files + "/rows", summary: "The bad rows of a file that has too many", role: observer,
			query: []string{"file"}, out: inspect.BadRows{},
			serve: c.withReader(func(r *request, in *inspect.Reader) (any, error) {
				return in.BadRows(r.query.Get("file"), r.mask(in.Plan))
			}),
		},
		verdict("release", catalog.Released, "Have the next batch read a held file, as its records are all new"),
		verdict("leave-out", catalog.LeftOut, "Leave a held file unread until it changes, with no more warning"),
		{
			pattern: "GET " + workflowPath + "/duplicates/files", role: observer,
			summary: "A page of the files that were skipped as copies, the latest first",
			query:   []string{"file", "batch", "from", "limit"}, out: inspect.DuplicateFiles{},
			serve: c.withListing(func(_ *request, in *inspect.Reader, p inspect.Page) (any, error) {
				return in.DuplicateFiles(p)
			}),
		},
		{
			pattern: "POST " + workflowPath + "/gaps/acknowledge", role: admin, limit: longTime,
			summary: "Close a gap in the sequence, as its files will not come",
			in:      Acknowledgement{}, out: Acknowledged{}, serve: c.withWorkflow(acknowledge),
		},
	}
}

var errNoVersion = invalid("file and version must be those of a held file")

func judge(r *request, w Workflow, kind string) error {
	var v Verdict
	if err := r.decode(&v); err != nil {
		return err
	}
	if v.File == "" || v.Version == "" {
		return errNoVersion
	}
	if err := checkNote(v.Note); err != nil {
		return err
	}
	return w.WithCatalog(r.Context(), func(ctx context.Context, c *collector.Collector) error {
		return c.Judge(ctx, collector.Verdict{File: v.File, Version: v.Version, Kind: kind, By: r.Name, Note: v.Note})
	})
}

func acknowledge(r *request, w Workflow) (any, error) {
	var a Acknowledgement
	if err := r.decode(&a); err != nil {
		return nil, err
	}
	if a.Batch == 0 {
		return nil, invalid("series, first, last and batch must be those of a gap in the audit")
	}
	if err := checkNote(a.Note); err != nil {
		return nil, err
	}
	var done Acknowledged
	err := w.WithCatalog(r.Context(), func(ctx context.Context, c *collector.Collector) (err error) {
		done.Numbers, err = c.Acknowledge(ctx, collector.Acknowledgement{
			Series: a.Series, First: a.First, Last: a.Last, Batch: a.Batch, By: r.Name, Note: a.Note,
		})
		return err
	})
	return done, err
}
