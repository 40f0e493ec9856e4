package server

import (
	"cmp"
	"net/http"

	"example.com/weir/internal/jobs"
	"example.com/weir/internal/queues"
)

type queueAPI struct{ *queues.Service }

func (a queueAPI) routes() []route {
	const queue = "/api/v1/queues/{queue}"
	routes := []route{
		{"GET /api/v1/queues", Observer, 0, a.statuses},
		{"GET " + queue, Observer, 0, a.status},
		{"PUT " + queue, Admin, 0, a.create},
		{"DELETE " + queue, Admin, 0, a.delete},
		{"PUT /api/v1/hold", Admin, 0, a.hold},
		{"DELETE /api/v1/hold", Admin, 0, a.hold},
		{"GET /api/v1/events", Observer, 0, a.trace},

		{"POST " + queue + "/jobs", Admin, max(a.MaxArgsBytes(), queues.MaxBytesAtOnce) + maxBodyBytes, a.enqueue},
		{"GET " + queue + "/jobs", Observer, 0, a.list},
		{"GET " + queue + "/jobs/{id}", Observer, 0, a.get},
		{"GET " + queue + "/next", Observer, 0, a.next},
		{"PATCH " + queue + "/jobs/{id}", Admin, 0, a.act(jobs.Edit)},
		{"DELETE " + queue + "/jobs/{id}", Admin, 0, a.act(jobs.Delete)},
		{"DELETE " + queue + "/jobs", Admin, 0, a.act(jobs.Delete)},
		{"POST " + queue + "/leases", Admin, 0, a.take},
		{"POST " + queue + "/leases/{lease}", Admin, 0, a.finish},
	}
	for _, verb := range []jobs.Verb{jobs.Cancel, jobs.Retry, jobs.Run, jobs.Move} {
		routes = append(routes,
			route{"POST " + queue + "/jobs/{id}/" + string(verb), Admin, 0, a.act(verb)},
			route{"POST " + queue + "/jobs/" + string(verb), Admin, 0, a.act(verb)})
	}
	for _, verb := range []string{"pause", "resume", "disable", "enable"} {
		routes = append(routes, route{"POST " + queue + "/" + verb, Admin, 0, a.toggle(verb)})
	}
	return routes
}

// Statuses is the list of queues.
type Statuses struct {
	Queues []queues.Status `json:"queues"`
}

func (a queueAPI) statuses(r *request) (any, error) {
	all, err := a.Statuses(r.Context())
	return Statuses{all}, err
}

func (a queueAPI) status(r *request) (any, error) { return a.Status(r.Context(), r.PathValue("queue")) }

func (a queueAPI) create(r *request) (any, error) {
	settings, err := r.body()
	if err != nil {
		return nil, err
	}
	return struct{}{}, a.Create(r.Context(), r.PathValue("queue"), string(settings), r.by)
}

func (a queueAPI) delete(r *request) (any, error) {
	return struct{}{}, a.Delete(r.Context(), r.PathValue("queue"), r.by)
}

// Reason is why someone pauses, disables or holds.
type Reason struct {
	Reason string `json:"reason,omitempty"`
}

func (a queueAPI) toggle(verb string) func(*request) (any, error) {
	return func(r *request) (any, error) {
		var why Reason
		if err := r.decode(&why); err != nil {
			return nil, err
		}
		return struct{}{}, a.Switch(r.Context(), r.PathValue("queue"), verb, r.by, why.Reason)
	}
}

func (a queueAPI) hold(r *request) (any, error) {
	var why Reason
	if err := r.decode(&why); err != nil {
		return nil, err
	}
	return struct{}{}, a.Hold(r.Context(), r.Method == http.MethodPut, r.by, why.Reason)
}

// trace sends a line for each event, until the caller hangs up.
func (a queueAPI) trace(r *request) (any, error) {
	began, control := false, http.NewResponseController(r.w)
	err := a.Trace(r.Context(), r.URL.Query().Get("queue"), r.URL.Query().Get("handler"), func() {
		began = true
		r.w.Header().Set("Content-Type", "application/x-ndjson")
		_ = control.Flush() // a failure shows with the first event
	}, func(e jobs.Event) error { return cmp.Or(r.send(e), control.Flush()) })
	if began {
		return nil, nil
	}
	return nil, err
}

// Leasing asks for a virtual queue's jobs.
type Leasing struct {
	Max      int    `json:"max,omitempty"`
	Consumer string `json:"consumer,omitempty"`
	Lease    string `json:"lease,omitempty"`
	Wait     string `json:"wait,omitempty"`
}

func (a queueAPI) take(r *request) (any, error) {
	ask := Leasing{Max: 1, Consumer: r.by}
	err := r.decode(&ask)
	term, termErr := duration("lease", ask.Lease)
	wait, waitErr := duration("wait", ask.Wait)
	if err := cmp.Or(err, termErr, waitErr); err != nil {
		return nil, err
	}
	leased, err := a.Take(r.Context(), r.PathValue("queue"), jobs.Take{Most: ask.Max, Worker: ask.Consumer, Term: term}, wait)
	return map[string]any{"jobs": leased}, err
}

// Finishing ends or renews a lease.
type Finishing struct {
	Outcome string `json:"outcome"`
	Error   string `json:"error,omitempty"`
	After   string `json:"after,omitempty"`
}

func (a queueAPI) finish(r *request) (any, error) {
	var f Finishing
	err := r.decode(&f)
	after, afterErr := duration("after", f.After)
	if err := cmp.Or(err, afterErr); err != nil {
		return nil, err
	}
	return struct{}{}, a.Finish(r.Context(), r.PathValue("queue"), r.PathValue("lease"), jobs.Result{Outcome: jobs.Outcome(f.Outcome), Error: f.Error, After: after})
}
