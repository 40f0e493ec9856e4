package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

// queueAPI has no Service on a node that runs no queues, which passes their requests on.
type queueAPI struct {
	*service.Service
	Config
}

func (a queueAPI) routes() []route {
	const queue, job = "/api/v1/queues/{queue}", "/api/v1/queues/{queue}/jobs/{id}"
	const admin, observer = auth.Admin, auth.Observer
	filter := []string{"state", "key", "label", "handler", "text"}
	done := struct{}{}
	mostBytes := int64(1e9)
	if a.Service != nil {
		mostBytes = max(a.MaxArgsBytes(), service.MaxBytesAtOnce)
	}
	bulk := append(slices.Clone(filter), "all")
	key := []string{"key"}
	routes := []route{
		{
			pattern: "GET " + queue,
			summary: "A queue's state, settings, counts and schedules",
			role:    observer,
			out:     service.Status{},
			serve:   a.status,
		},
		{pattern: "PUT " + queue,
			summary: "Create a queue from settings as the queue file has them; a name in use is refused",
			role:    admin, in: map[string]any{}, out: done, serve: define(a.Create)},
		{pattern: "PATCH " + queue,
			summary: "Change the given settings of a queue that is in no file; null restores a default",
			role:    admin, in: map[string]any{}, out: done, serve: define(a.Change)},
		{
			pattern: "DELETE " + queue,
			summary: "Delete a queue that has only history",
			role:    admin,
			out:     done,
			serve:   a.delete,
		},
		{
			pattern: "PUT /api/v1/hold",
			summary: "Hold all queues, for maintenance",
			role:    admin,
			in:      Reason{},
			out:     done,
			serve:   a.hold,
		},
		{pattern: "DELETE /api/v1/hold", summary: "Release the hold", role: admin, out: done, serve: a.hold},
		{
			pattern: "GET /api/v1/events",
			summary: "A line of JSON for each thing that happens to a job, until the caller hangs up",
			role:    observer,
			query:   []string{"queue", "handler"},
			out:     lines{machine.Event{}},
			limit:   forever,
			serve:   a.trace},

		{
			pattern:   "POST " + queue + "/jobs",
			summary:   "Add a job, or an array of jobs whole or not at all",
			role:      auth.Enqueuer,
			in:        oneOrMany{NewJob{}},
			out:       Added{},
			statuses:  []int{http.StatusOK, http.StatusCreated, http.StatusAccepted},
			bodyBytes: mostBytes + maxBodyBytes,
			limit:     longTime,
			serve:     a.enqueue},
		{pattern: "GET " + queue + "/jobs", summary: "A page of jobs, without long arguments and earlier failures",
			role: observer, query: append(filter, "limit", "from"), out: service.Page{}, serve: a.list},
		{
			pattern: "GET " + job,
			summary: "A job, with its arguments and failures",
			role:    observer,
			query:   key,
			out:     machine.Job{},
			serve:   a.get,
		},
		{
			pattern: "GET " + queue + "/next",
			summary: "The job that would run next",
			role:    observer,
			out:     machine.Job{},
			serve:   a.next,
		},
		{
			pattern: "PATCH " + job,
			summary: "Edit a job that is waiting or broken",
			role:    admin,
			query:   bulk,
			in:      Change{},
			out:     service.Acted{},
			serve:   a.act(machine.Edit),
		},
		{
			pattern: "DELETE " + job,
			summary: "Delete a job that is not running",
			role:    admin,
			query:   bulk,
			out:     service.Acted{},
			serve:   a.act(machine.Delete),
		},
		{
			pattern: "DELETE " + queue + "/jobs",
			summary: "Delete the jobs that match",
			role:    admin,
			query:   bulk,
			out:     service.Acted{},
			limit:   longTime,
			serve:   a.act(machine.Delete),
		},
		{
			pattern: "POST " + queue + "/leases",
			summary: "Lease a virtual queue's jobs",
			role:    admin,
			in:      Leasing{},
			out:     leases{},
			limit:   2 * usualTime,
			serve:   a.take,
		},
		{
			pattern: "POST " + queue + "/leases/{lease}",
			summary: "End or renew a lease",
			role:    admin,
			in:      Finishing{},
			out:     done,
			serve:   a.finish,
		},
	}
	summaries := map[machine.Verb]string{
		machine.Cancel: "Cancel %s",
		machine.Retry:  "Retry %s",
		machine.Run:    "Start %s now",
		machine.Move:   "Move %s to another queue",
	}
	for verb, summary := range summaries {
		one := route{
			pattern: "POST " + job + "/" + string(verb),
			summary: fmt.Sprintf(summary, "a job"),
			role:    admin,
			query:   bulk,
			out:     service.Acted{},
			serve:   a.act(verb),
		}
		if verb == machine.Move {
			one.in = Change{}
		}
		many := one
		many.pattern = "POST " + queue + "/jobs/" + string(verb)
		many.summary = fmt.Sprintf(summary, "the jobs that match")
		many.limit = longTime
		routes = append(routes, one, many)
	}
	for _, verb := range []string{"Pause", "Resume", "Disable", "Enable"} {
		name := strings.ToLower(verb)
		routes = append(routes, route{
			pattern: "POST " + queue + "/" + name,
			summary: verb + " a queue",
			role:    admin,
			in:      Reason{},
			out:     done,
			serve:   a.toggle(name),
		})
	}
	for i := range routes {
		routes[i].serve = a.hereOrRelayed(routes[i].serve)
	}
	return append(routes, route{
		pattern: "GET /api/v1/queues", summary: "All queues", role: observer, out: Statuses{}, serve: a.statuses,
	})
}

// hereOrRelayed serves a request here, unless another node knows more of its queue.
func (a queueAPI) hereOrRelayed(serve func(*request) (any, error)) func(*request) (any, error) {
	return func(r *request) (any, error) {
		if to, found := a.nodeForQueue(r, r.PathValue("queue")); found {
			return nil, a.relay(r, to)
		} else if a.Service == nil {
			return nil, failure{
				http.StatusNotFound, errors.New("this node runs no queues, and knows of none that does"),
			}
		}
		return serve(r)
	}
}

func (a queueAPI) nodeForQueue(r *request, queue string) (to rpc.Node, found bool) {
	if a.Service != nil && (queue == "" || slices.Contains(a.InFiles(), queue)) {
		return to, false
	}
	to, found = a.pickNode(r, func(n rpc.Node) bool { return slices.Contains(n.Queues, queue) })
	if found || a.Service != nil {
		return to, found
	}
	return a.pickNode(r, func(n rpc.Node) bool { return n.Queues != nil })
}

func (a queueAPI) mask(r *request, queue string) service.Mask {
	if r.Role == auth.Admin {
		return service.Mask{}
	}
	return a.Mask(r.Context(), queue)
}

// Statuses is the list of queues.
type Statuses struct {
	Queues         []service.Status `json:"queues"`
	DesiredWorkers int              `json:"desired_workers" jsonschema:"of the answering node's type, and at least 1"`
}

func (a queueAPI) statuses(r *request) (_ any, err error) {
	all := Statuses{Queues: []service.Status{}, DesiredWorkers: 1}
	if to, found := a.nodeForQueue(r, ""); found {
		err = a.askNode(r, to, r.URL.Path, &all)
	} else if a.Service != nil {
		all.Queues, err = a.Statuses(r.Context())
		all.DesiredWorkers = a.DesiredWorkers(all.Queues) // before those of other nodes' files are filled in
	}
	var asking sync.WaitGroup
	for i := 0; err == nil && i < len(all.Queues); i++ {
		s := &all.Queues[i]
		if a.Service != nil {
			a.mask(r, s.Name).Status(s)
		}
		if to, found := a.nodeForQueue(r, s.Name); found {
			asking.Go(func() {
				var theirs service.Status
				if err := a.askNode(r, to, r.URL.Path+"/"+s.Name, &theirs); err != nil {
					s.Missing = err.Error()
				} else {
					*s = theirs
				}
			})
		}
	}
	asking.Wait()
	return all, err
}

func (a queueAPI) status(r *request) (any, error) {
	s, err := a.Status(r.Context(), r.PathValue("queue"))
	if err == nil {
		a.mask(r, s.Name).Status(&s)
	}
	return s, err
}

// define serves a request whose body is a queue's settings.
func define(do func(ctx context.Context, queue, settings, by string) error) func(*request) (any, error) {
	return func(r *request) (any, error) {
		settings, err := r.body()
		if err != nil {
			return nil, err
		}
		return struct{}{}, do(r.Context(), r.PathValue("queue"), string(settings), r.Name)
	}
}

func (a queueAPI) delete(r *request) (any, error) {
	return struct{}{}, a.Delete(r.Context(), r.PathValue("queue"), r.Name)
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
		return struct{}{}, a.Switch(r.Context(), r.PathValue("queue"), verb, r.Name, why.Reason)
	}
}

func (a queueAPI) hold(r *request) (any, error) {
	var why Reason
	if err := r.decode(&why); err != nil {
		return nil, err
	}
	return struct{}{}, a.Hold(r.Context(), r.Method == http.MethodPut, r.Name, why.Reason)
}

// trace sends a line for each event, until the caller hangs up.
func (a queueAPI) trace(r *request) (any, error) {
	began := false
	control := http.NewResponseController(r.w)
	err := a.Trace(r.Context(), r.URL.Query().Get("queue"), r.URL.Query().Get("handler"), func() {
		began = true
		r.w.Header().Set("Content-Type", "application/x-ndjson")
		_ = control.Flush() // a failure shows with the first event
	}, func(e machine.Event) error {
		a.mask(r, e.Queue).Event(&e)
		return cmp.Or(r.send(e), control.Flush())
	})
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

type leases struct {
	Jobs []service.Leased `json:"jobs"`
}

func (a queueAPI) take(r *request) (any, error) {
	ask := Leasing{Max: 1, Consumer: r.Name}
	err := r.decode(&ask)
	term, termErr := duration("lease", ask.Lease)
	wait, waitErr := duration("wait", ask.Wait)
	if err := cmp.Or(err, termErr, waitErr); err != nil {
		return nil, err
	}
	take := machine.Take{Most: ask.Max, Worker: ask.Consumer, Term: term}
	leased, err := a.Take(r.Context(), r.PathValue("queue"), take, wait)
	return leases{leased}, err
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
	result := machine.Result{Outcome: machine.Outcome(f.Outcome), Error: f.Error, After: after}
	return struct{}{}, a.Finish(r.Context(), r.PathValue("queue"), r.PathValue("lease"), result)
}
