package httpapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"sync"
	"time"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/correction"
)

// Answer is a line of the answer to a search. The last has End or Error, and with neither the answer was cut short.
type Answer struct {
	CSV        string                  `json:"csv,omitempty" jsonschema:"the next part of an export"`
	Published  *correction.Published   `json:"published,omitempty"`
	Row        *correction.Explanation `json:"row,omitempty"`
	Record     *correction.Found       `json:"record,omitempty"`
	Difference *correction.Result      `json:"difference,omitempty"`
	Progress   *float64                `json:"progress,omitempty" jsonschema:"from 0 to 1, and again for each pass"`
	End        *correction.Coverage    `json:"end,omitempty"`
	Error      string                  `json:"error,omitempty"`
}

// looker is a search of history.
type looker func(context.Context, correction.Config, *request, *stream) (correction.Coverage, error)

func (c Config) historyRoutes() []route {
	search := func(path, summary string, look looker, query ...string) route {
		rerun := path != "/rows"
		return route{
			pattern: "GET " + workflowPath + path, summary: summary, role: auth.Observer,
			query: append(query, "progress"), out: lines{Answer{}}, limit: rerunTime,
			serve: c.withWorkflow(func(r *request, w Workflow) (any, error) { return nil, look.serve(r, w, rerun) }),
		}
	}
	difference := search("/difference",
		"What a back-out of some files would change; with a version, a replacement by one; or with none, a rerun",
		workOutDifference, "file", "version", "batch", "since")
	difference.pattern, difference.role = "POST "+workflowPath+"/difference", auth.Admin // as any dry run
	return []route{
		search("/rows", "Published rows, from the latest batch back", listRows,
			"text", "output", "batch", "from", "limit", "limit_each", "taken_back"),
		search("/export", "An output's rows as they now stand", exportRows, "output"),
		search("/explain", "The rows that match, each with its records", explainRows, "where", "output", "row"),
		search("/find", "The input records that match, and what became of each", findRecords, "where", "text"),
		search("/duplicates/kept", "A duplicate, the record that was kept, and others near them with their key",
			findKept, "batch", "file", "line", "branch"),
		difference,
	}
}

func (r *request) search() correction.Query {
	q := r.query
	return correction.Query{
		Where: q["where"], Text: q.Get("text"), Row: q.Get("row"), Output: q.Get("output"), From: q.Get("from"),
		Hide: r.role != auth.Admin,
	}
}

func listRows(ctx context.Context, c correction.Config, r *request, s *stream) (_ correction.Coverage, err error) {
	q := r.search()
	var limitErr, eachErr, flagErr error
	q.TakenBack, flagErr = r.flag("taken_back")
	q.LimitEach, eachErr = r.number("limit_each", 0, 1, math.MaxInt32)
	q.Batch, err = r.batch()
	q.Limit, limitErr = r.number("limit", 0, 1, math.MaxInt32)
	if err := cmp.Or(err, limitErr, eachErr, flagErr); err != nil {
		return correction.Coverage{}, err
	}
	return correction.Rows(ctx, c, q, func(p *correction.Published) error { return s.send(Answer{Published: p}) })
}

func exportRows(ctx context.Context, c correction.Config, r *request, s *stream) (correction.Coverage, error) {
	return correction.Export(ctx, c, r.search(), s)
}

func explainRows(ctx context.Context, c correction.Config, r *request, s *stream) (correction.Coverage, error) {
	send := func(e *correction.Explanation) error { return s.send(Answer{Row: e}) }
	return correction.Explain(ctx, c, r.search(), send)
}

func findRecords(ctx context.Context, c correction.Config, r *request, s *stream) (correction.Coverage, error) {
	return correction.Find(ctx, c, r.search(), s.sendRecord)
}

func findKept(ctx context.Context, c correction.Config, r *request, s *stream) (correction.Coverage, error) {
	batch, err := r.batch()
	line, lineErr := r.number("line", 0, 0, math.MaxInt)
	if err := cmp.Or(err, lineErr); err != nil {
		return correction.Coverage{}, err
	}
	if batch == 0 || r.query.Get("file") == "" || r.query.Get("line") == "" {
		return correction.Coverage{}, invalid("batch, file and line must be those of a duplicate")
	}
	q := r.search()
	q.Duplicate = &correction.Spot{
		Batch: batch, File: r.query.Get("file"), Line: int64(line), Branch: r.query.Get("branch"),
	}
	return correction.Find(ctx, c, q, s.sendRecord)
}

func workOutDifference(ctx context.Context, c correction.Config, r *request, s *stream) (correction.Coverage, error) {
	batch, err := r.batch()
	since, sinceErr := r.time("since")
	if err := cmp.Or(err, sinceErr); err != nil {
		return correction.Coverage{}, err
	}
	wish := correction.Request{BackOut: r.query["file"], Batch: batch, DryRun: true}
	if version := r.query.Get("version"); version != "" {
		wish.BackOut, wish.Held = nil, &collector.HeldVersion{File: r.query.Get("file"), Version: version}
	} else if wish.BackOut == nil {
		wish = correction.Request{Rerun: true, Since: batch, SinceTime: since, DryRun: true}
	}
	result, err := correction.DryRun(ctx, c, wish)
	if err == nil {
		err = s.send(Answer{Difference: result})
	}
	return correction.Coverage{}, err
}

// serve answers in lines. rerun means that the search may run batches again.
func (look looker) serve(r *request, w Workflow, rerun bool) error {
	withProgress, err := r.flag("progress")
	if err != nil {
		return err
	}
	s := &stream{request: r}
	ticking, stop := context.WithCancel(r.Context())
	var ticker sync.WaitGroup
	if withProgress {
		ticker.Go(func() { s.tellProgress(ticking) })
	}
	defer ticker.Wait()
	defer stop()
	var covered correction.Coverage
	err = w.Past(r.Context(), rerun, func(ctx context.Context, config correction.Config) (err error) {
		config.Progress = s.noteProgress
		covered, err = look(ctx, config, r, s)
		return err
	})
	stop()
	ticker.Wait()
	if errors.Is(err, correction.ErrSensitive) {
		err = errSearch
	}
	switch {
	case err == nil:
		_ = s.send(Answer{End: &covered}) // the caller may have gone
	case s.began:
		_ = s.send(Answer{Error: err.Error()}) // likewise
	default:
		return err
	}
	return nil
}

// stream is an answer in lines. It is safe for concurrent use.
type stream struct {
	*request

	mu    sync.Mutex
	began bool
	share float64
}

func (s *stream) send(a Answer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.began {
		s.began = true
		s.w.Header().Set("Content-Type", "application/x-ndjson")
		s.w.WriteHeader(http.StatusOK)
	}
	if a.Progress == nil {
		return s.request.send(a)
	}
	*a.Progress = s.share
	return cmp.Or(s.request.send(a), http.NewResponseController(s.w).Flush())
}

func (s *stream) sendRecord(f *correction.Found) error { return s.send(Answer{Record: f}) }

func (s *stream) noteProgress(_ string, done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.share = min(1, float64(done)/float64(max(1, total)))
}

// tellProgress also gets the lines so far on their way.
func (s *stream) tellProgress(ctx context.Context) {
	for retry.Sleep(ctx, time.Second/4) == nil && s.send(Answer{Progress: new(float64)}) == nil {
		continue
	}
}

// Write sends the text of an export.
func (s *stream) Write(text []byte) (int, error) {
	const partBytes = 1 << 20
	for rest := text; len(rest) > 0; {
		size := min(len(rest), partBytes)
		for size < len(rest) && rest[size-1] != '\n' { // so as not to cut a character
			size++
		}
		if err := s.send(Answer{CSV: string(rest[:size])}); err != nil {
			return 0, err
		}
		rest = rest[size:]
	}
	return len(text), nil
}
