package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"example.com/weir/internal/admin/httpapi"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/node"
)

// remoteWorkflow is an operator that goes through a server's API.
type remoteWorkflow struct {
	api  *apiClient
	name string
}

func (w remoteWorkflow) call(ctx context.Context, method, path string, body, into any) error {
	return w.api.call(ctx, method, "/workflows/"+url.PathEscape(w.name)+path, body, into)
}

// eachPage calls visit until that returns no cursor.
func eachPage[T any](
	ctx context.Context, w remoteWorkflow, path string, query url.Values, visit func(*T) (next string, err error),
) error {
	query.Set("limit", "1000")
	for {
		var page T
		if err := w.call(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &page); err != nil {
			return err
		}
		next, err := visit(&page)
		query.Set("from", next)
		if err != nil || next == "" {
			return err
		}
	}
}

// pathForServer spells a path so that it means the same in the server's working directory.
func pathForServer(file string) string {
	if _, err := os.Stat(
		filepath.Dir(file),
	); err == nil && strings.Contains(file, "/") &&
		strings.HasPrefix(file, ".") {
		file, _ = filepath.Abs(file) // Stat has found the working directory
	}
	return file
}

func queryOf(f inspect.Filter) url.Values {
	query := url.Values{"id": f.IDs}
	if f.Conflicts {
		query.Set("conflicts", "true")
	}
	filters := map[string]string{
		"reason": f.Reason, "file": pathForServer(f.File), "batch": strings.TrimPrefix(fmt.Sprint(f.Batch), "0"),
		"branch": f.Branch,
	}
	for name, value := range filters {
		if value != "" {
			query.Set(name, value)
		}
	}
	return query
}

func (w remoteWorkflow) Status(ctx context.Context, _ node.Options) (*monitor.Status, error) {
	var s monitor.Standing
	err := w.call(ctx, http.MethodGet, "", nil, &s)
	if err == nil && s.State == monitor.Unknown {
		err = errors.New(strings.Join(s.Problems, " "))
	}
	return &s.Status, err
}

func (w remoteWorkflow) Audit(ctx context.Context, _ node.Options, batch uint64) (*inspect.Audit, error) {
	a := inspect.EmptyAudit(w.name)
	query := queryOf(inspect.Filter{Batch: batch})
	return a, eachPage(ctx, w, "/audit", query, func(page *inspect.AuditPage) (string, error) {
		a.Add(page)
		return page.Next, nil
	})
}

func (w remoteWorkflow) Trace(ctx context.Context, _ node.Options, file string) (*inspect.Trace, error) {
	t := inspect.EmptyTrace(pathForServer(file))
	query := queryOf(inspect.Filter{File: file})
	return t, eachPage(ctx, w, "/trace", query, func(page *inspect.TracePage) (string, error) {
		t.Add(page)
		return page.Next, nil
	})
}

func (w remoteWorkflow) Rejects(
	ctx context.Context, _ node.Options, f inspect.Filter, visit func(inspect.Reject) error,
) error {
	visitPage := func(page *inspect.Rejects) (string, error) {
		return page.Next, each(page.Rejects, func(r inspect.RejectJSON) error { return visit(r.Reject()) })
	}
	query := queryOf(f)
	query.Set("settled", "true")
	picksFiles := f.IDs == nil && f.Batch == 0 && f.Branch == ""
	if err := eachPage(ctx, w, "/rejects", query, visitPage); err != nil || !picksFiles {
		return err
	}
	return eachPage(ctx, w, "/rejects/files", queryOf(f), visitPage)
}

func (w remoteWorkflow) Duplicates(
	ctx context.Context, _ node.Options, f inspect.Filter, visit func(inspect.Duplicate) error,
) error {
	return eachPage(ctx, w, "/duplicates", queryOf(f), func(page *inspect.Duplicates) (string, error) {
		return page.Next, each(page.Duplicates, visit)
	})
}

func (w remoteWorkflow) Sessions(
	ctx context.Context, _ node.Options, visit func(inspect.Session) error, key ...string,
) error {
	return eachPage(ctx, w, "/sessions", url.Values{"key": key}, func(page *httpapi.Sessions) (string, error) {
		if len(page.Missing) > 0 {
			return "", errors.New(page.Missing[0])
		}
		return page.Next, each(page.Sessions, visit)
	})
}

func each[T any](items []T, visit func(T) error) (err error) {
	for i := 0; err == nil && i < len(items); i++ {
		err = visit(items[i])
	}
	return err
}

func (w remoteWorkflow) Close(ctx context.Context, _ node.Options, what collector.Closing) (inspect.Summary, error) {
	var done httpapi.Outcome
	path, body := "/flush", any(httpapi.Flush{Keys: what.Keys, Branch: what.Branch})
	if what.Through != "" {
		path, body = "/close", httpapi.Close{Through: what.Through, Branch: what.Branch}
	}
	err := w.call(ctx, http.MethodPost, path, body, &done)
	return summaryOf(done), err
}

func (w remoteWorkflow) Preview(
	ctx context.Context, _ node.Options, q inspect.PreviewQuery, to inspect.Previewer,
) error {
	query := queryOf(inspect.Filter{Branch: q.Branch})
	query["where"] = q.Where
	var found inspect.Preview
	if err := w.call(ctx, http.MethodGet, "/preview?"+query.Encode(), nil, &found); err != nil {
		return err
	}
	return errors.Join(each(found.Rejects, to.Reject), each(found.Rows, to.Row))
}

func summaryOf(o httpapi.Outcome) inspect.Summary {
	o.OutputFiles = o.Outputs
	return o.Summary
}

func (w remoteWorkflow) resolve(
	ctx context.Context, verb string, asked httpapi.Resolution,
) (httpapi.Resolved, error) {
	done := httpapi.Resolved{Summary: &httpapi.Outcome{}}
	asked.File, asked.All = pathForServer(asked.File), true
	err := w.call(ctx, http.MethodPost, "/rejects/"+verb, asked, &done)
	return done, err
}

func (w remoteWorkflow) Replay(
	ctx context.Context, _ node.Options, f inspect.Filter, note string, furtherRows bool,
) (int, inspect.Summary, error) {
	done, err := w.resolve(ctx, "replay", httpapi.Resolution{Filter: f, Note: note, FurtherRows: furtherRows})
	return done.Rejects, summaryOf(*done.Summary), err
}

func (w remoteWorkflow) WriteOff(ctx context.Context, _ node.Options, f inspect.Filter, note string) (int, error) {
	done, err := w.resolve(ctx, "write-off", httpapi.Resolution{Filter: f, Note: note})
	return done.Rejects, err
}

func (w remoteWorkflow) Correct(ctx context.Context, _ node.Options, texts map[string][]byte, note string) error {
	asked := httpapi.Corrections{Texts: map[string]string{}, Note: note}
	for id, text := range texts {
		asked.Texts[id] = string(text)
		if !utf8.Valid(text) { // JSON would change it
			return errs.Newf(errs.ErrMistake, "the text for %s is not UTF-8", id)
		}
	}
	return w.call(ctx, http.MethodPost, "/rejects/correct", asked, nil)
}
