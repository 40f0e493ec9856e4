package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/admin/monitor"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source/upload"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/correction"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/table"
)

// ErrStopped is the error of a Workflow that is not on its log.
var ErrStopped = errs.Newf(errs.ErrUnavailable, "the workflow is starting or stopping on this node; try again")

// Workflow is a node's part in one. It is safe for concurrent use.
type Workflow interface {
	Plan() *plan.Plan
	Now() time.Time
	Standing() monitor.Standing
	Points(span time.Duration) []monitor.Point
	// Inspect shows look the workflow as it is now.
	Inspect(ctx context.Context, look func(context.Context, *inspect.Reader) error) error
	// State shows look a partition's state, which is quick only on its owner.
	State(ctx context.Context, partition int, look func(table.Ranger) error) error

	// Post takes an idempotency key, which may be empty.
	Post(ctx context.Context, key, extension string, content []byte) (upload.Receipt, error)
	Close(ctx context.Context, what collector.Closing) (inspect.Summary, error)
	Adopt(ctx context.Context, by, note string) (Adoption, error)
	Redo(ctx context.Context, received []string) (inspect.Summary, error)
	Replay(ctx context.Context, r *collector.Request) (inspect.Summary, error)
	// WithCatalog calls use between two batches, and perhaps again if another collector takes over.
	WithCatalog(ctx context.Context, use func(context.Context, *collector.Collector) error) error
	Amend(ctx context.Context, r correction.Request) (*correction.Result, error)

	// Past calls look with what a search of history needs. Those that rerun batches take turns.
	Past(ctx context.Context, rerun bool, look func(context.Context, correction.Config) error) error
}

const workflowPath = "/api/v1/workflows/{workflow}"

func (c Config) workflowRoutes() []route {
	const observer = auth.Observer
	page := []string{"from", "limit"}
	others := slices.Concat(c.rejectRoutes(), c.fileRoutes(), c.correctionRoutes(), c.historyRoutes(), c.figureRoutes())
	return append(others, []route{
		{
			pattern: "GET /api/v1/workflows",
			summary: "How all workflows stand",
			role:    observer,
			scope:   anywhere,
			out:     standings{},
			serve:   c.standings,
		},
		{
			pattern: "GET " + workflowPath,
			summary: "How a workflow stands: its state, backlog, nodes, totals and plan",
			role:    observer,
			out:     monitor.Standing{},
			serve:   c.withWorkflow(func(_ *request, w Workflow) (any, error) { return w.Standing(), nil })},
		{pattern: "GET " + workflowPath + "/history",
			summary: "Throughput and backlog, as the answering node has seen them", role: observer,
			query: []string{"minutes"}, out: history{}, serve: c.withWorkflow(points)},
		{pattern: "GET " + workflowPath + "/batches", summary: "A page of batches, the latest first", role: observer,
			query: page, out: inspect.Batches{},
			serve: c.withPage(func(_ *request, in *inspect.Reader, from, limit int) (any, error) {
				return in.Batches(uint64(from), limit)
			})},
		{pattern: "GET " + workflowPath + "/batches/{batch}",
			summary: "A batch's manifest, with a page of its input files", role: observer,
			query: page, out: inspect.BatchPage{}, serve: c.withPage(batch)},
		{
			pattern: "GET " + workflowPath + "/actions",
			summary: "A page of what operators have done, the latest first",
			role:    observer,
			query:   page,
			out:     inspect.Actions{},
			serve: c.withPage(func(_ *request, in *inspect.Reader, from, limit int) (any, error) {
				return in.Actions(uint64(from), limit)
			})},
		{pattern: "GET " + workflowPath + "/audit", role: observer,
			summary: "A page of the audit, or of that of one batch. With neither from nor limit, all of it",
			query:   append(page, "batch"), out: inspect.AuditPage{}, serve: c.withReader(audit)},
		{pattern: "GET " + workflowPath + "/trace",
			summary: "A page of what an input file became, or of what an output file came from. " +
				"With neither from nor limit, all of it",
			role: observer, query: append(page, "file"), out: inspect.TracePage{}, serve: c.withReader(trace)},
		{pattern: "GET " + workflowPath + "/sessions", summary: "A page of open sessions and windows", role: observer,
			query: append(page, "key", "text", "opened_by_batch", "partition"), out: Sessions{},
			serve: c.withWorkflow(c.sessions)},
		{pattern: "GET " + workflowPath + "/periods", role: observer,
			summary: "A page of those, counted by aggregate and window. Add up the pages",
			query:   []string{"from", "key", "opened_by_batch", "partition"}, out: Sessions{},
			serve: c.withWorkflow(c.sessions)},
		{pattern: "POST " + workflowPath + "/flush",
			summary: "Close every open session and window, or those of some keys, and wait for their rows",
			role:    auth.Admin, in: Flush{}, out: Outcome{}, limit: longTime, serve: c.withWorkflow(flush)},
		{pattern: "POST " + workflowPath + "/close",
			summary: "Close the windows that end by a time, and wait for their rows", role: auth.Admin,
			in: Close{}, out: Outcome{}, limit: longTime, serve: c.withWorkflow(closeWindows)},
		{pattern: "GET " + workflowPath + "/preview",
			summary: "The rows that closing now would give, through all later steps", role: observer,
			query: []string{"where", "branch", "partition"}, out: inspect.Preview{}, limit: longTime,
			serve: c.servePreview},
		{
			pattern: "POST " + workflowPath + "/redo",
			summary: "Finish the batches whose output folder was removed, and publish their missing files again",
			role:    auth.Admin,
			in:      Redo{},
			out:     Outcome{},
			limit:   longTime,
			serve:   c.withWorkflow(redo)},
		{pattern: "POST " + workflowPath + "/adopt",
			summary: "Take the files in the destination's manifests as collected", role: auth.Admin,
			in: Adopt{}, out: Adoption{}, limit: longTime, serve: c.withWorkflow(adopt)},
		{pattern: "POST " + workflowPath + "/records",
			summary: "Add a file of records to the next batch, unless it is a repeat", role: auth.Enqueuer,
			in: records{}, out: upload.Receipt{}, statuses: []int{http.StatusOK, http.StatusCreated},
			headers: []string{keyHeader}, bodyBytes: upload.MaxBytes, serve: c.withWorkflow(post)},
	}...)
}

// withWorkflow serves a request with its workflow, or passes it to a node that has that.
func (c Config) withWorkflow(serve func(*request, Workflow) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		name := r.PathValue("workflow")
		if w := c.Node.Workflow(name); w != nil {
			return serve(r, w)
		} else if slices.Contains(c.Node.Workflows(), name) {
			return nil, ErrStopped
		}
		if to, found := c.pickNode(r, runsWorkflow(name)); found {
			return nil, c.relay(r, to)
		}
		return nil, failure{
			http.StatusNotFound, fmt.Errorf("there is no workflow %.100q on any node with --listen", name),
		}
	}
}

func runsWorkflow(workflow string) func(rpc.Node) bool {
	return func(n rpc.Node) bool { return slices.Contains(n.Workflows, workflow) }
}

func (c Config) withReader(serve func(*request, *inspect.Reader) (any, error)) func(*request) (any, error) {
	return c.withWorkflow(func(r *request, w Workflow) (value any, err error) {
		err = w.Inspect(r.Context(), func(ctx context.Context, in *inspect.Reader) (err error) {
			within := *r
			within.Request = r.WithContext(ctx)
			value, err = serve(&within, in)
			return err
		})
		return value, err
	})
}

func (c Config) withPage(
	serve func(r *request, in *inspect.Reader, from, limit int) (any, error),
) func(*request) (any, error) {
	return c.withReader(func(r *request, in *inspect.Reader) (any, error) {
		from, err := r.number("from", 0, 0, math.MaxInt32)
		limit, limitErr := r.limit()
		if err := cmp.Or(err, limitErr); err != nil {
			return nil, err
		}
		return serve(r, in, from, limit)
	})
}

func (r *request) mask(p *plan.Plan) inspect.Mask {
	if r.role == auth.Admin {
		return inspect.Mask{}
	}
	return inspect.MaskOf(p)
}

type standings struct {
	Workflows []monitor.Standing `json:"workflows"`
}

func (c Config) standings(r *request) (any, error) {
	names := slices.Clone(c.Node.Workflows())
	for _, n := range c.Peers.Others() {
		names = append(names, n.Workflows...)
	}
	for _, n := range c.Node.Heard() {
		for _, work := range n.Workflows {
			names = append(names, work.Name)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	names = slices.DeleteFunc(names, r.hidesWorkflow)
	all := make([]monitor.Standing, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		to, elsewhere := c.pickNode(r, runsWorkflow(name))
		switch w := c.Node.Workflow(name); {
		case w != nil:
			all[i] = w.Standing()
		case slices.Contains(c.Node.Workflows(), name):
			all[i] = monitor.UnknownStanding(name, "This node has not reached its log yet.")
		case !elsewhere:
			all[i] = monitor.UnknownStanding(
				name,
				"No node that runs it has a --listen address that this one can call.",
			)
		default:
			asking.Go(func() {
				if err := c.askNode(r, to, r.URL.Path+"/"+name, &all[i]); err != nil {
					all[i] = monitor.UnknownStanding(name, err.Error())
				}
			})
		}
	}
	asking.Wait()
	return standings{all}, nil
}

type history struct {
	Points []monitor.Point `json:"points"`
}

func points(r *request, w Workflow) (any, error) {
	minutes, err := r.number("minutes", 10, 1, int(monitor.Span.Minutes()))
	return history{w.Points(time.Duration(minutes) * time.Minute)}, err
}

func (r *request) batch() (uint64, error) {
	n, err := r.number("batch", 0, 1, math.MaxInt32)
	return uint64(n), err
}

func batch(r *request, in *inspect.Reader, from, limit int) (any, error) {
	number, err := r.batch()
	if err != nil {
		return nil, err
	}
	page, err := in.Batch(number, from, limit)
	r.mask(in.Plan).Manifest(&page.Manifest)
	return page, err
}

// limitOrWhole is for a route that answers whole unless it is asked for a page.
// A program that does not know of its pages would take the first for all.
func (r *request) limitOrWhole() (int, error) {
	if r.query.Get("limit") == "" && r.query.Get("from") == "" {
		return inspect.Whole, nil
	}
	return r.limit()
}

func audit(r *request, in *inspect.Reader) (any, error) {
	number, err := r.batch()
	limit, limitErr := r.limitOrWhole()
	if err := cmp.Or(err, limitErr); err != nil {
		return nil, err
	}
	a, err := in.Audit(number, r.query.Get("from"), limit)
	for i := 0; err == nil && i < len(a.Batches); i++ {
		r.mask(in.Plan).Manifest(a.Batches[i])
	}
	return a, err
}

func trace(r *request, in *inspect.Reader) (any, error) {
	if r.query.Get("file") == "" {
		return nil, invalid("file must name an input file or an output file")
	}
	limit, err := r.limitOrWhole()
	if err != nil {
		return nil, err
	}
	t, err := in.Trace(r.query.Get("file"), r.query.Get("from"), limit)
	if err != nil {
		return nil, err
	}
	t.Rejected = r.mask(in.Plan).Reason(t.Rejected)
	return t, nil
}
