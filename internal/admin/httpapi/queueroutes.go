package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

func (a queueAPI) routes() []route {
	const queue, job = "/api/v1/queues/{queue}", "/api/v1/queues/{queue}/jobs/{id}"
	const admin, observer = auth.Admin, auth.Observer
	filter := []string{"state", "key", "label", "handler", "text", "reason", "as_of"}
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
			role:    admin, in: map[string]any{}, out: done, serve: a.create,
			scope: everywhere}, // as it can name any handler
		{pattern: "PATCH " + queue,
			summary: "Change the given settings of a queue; null restores the file's value, or the default",
			role:    admin, in: map[string]any{}, out: done, serve: a.change},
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
			pattern: "PUT " + queue + "/hold", summary: "Hold a queue",
			role: admin, in: Reason{}, out: done, serve: a.hold,
		},
		{pattern: "DELETE " + queue + "/hold", summary: "Release a queue", role: admin, out: done, serve: a.hold},
		{
			pattern: "GET " + queue + "/changes",
			summary: "Who has changed what of a queue and its schedules, the latest first",
			role:    observer,
			out:     Changes{},
			serve:   a.changes,
		},
		{
			pattern: "GET /api/v1/events",
			summary: "A line of JSON for each thing that happens to a job, until the caller hangs up",
			role:    observer,
			scope:   anywhere,
			query:   []string{"queue", "handler"},
			out:     lines{machine.Event{}},
			limit:   forever,
			serve:   a.trace},

		{
			pattern:   "POST " + queue + "/jobs",
			summary:   "Add a job, or an array of jobs whole or not at all",
			role:      auth.Enqueuer,
			headers:   []string{keyHeader},
			in:        oneOrMany{NewJob{}},
			out:       Added{},
			statuses:  []int{http.StatusOK, http.StatusCreated, http.StatusAccepted},
			bodyBytes: mostBytes + maxBodyBytes,
			limit:     longTime,
			serve:     a.enqueue},
		{pattern: "GET " + queue + "/jobs", summary: "A page of jobs, without long arguments and earlier failures",
			role: observer, query: append(filter, "limit", "from"), out: JobPage{}, serve: a.list},
		{pattern: "GET " + queue + "/tally", summary: "How many jobs match, and why they have failed", role: observer,
			query: append(slices.Clone(filter), "verb"), out: service.Tally{}, limit: longTime, serve: a.tally},
		{
			pattern: "GET " + job,
			summary: "A job, with its arguments and failures",
			role:    observer,
			query:   key,
			out:     ShownJob{},
			serve:   a.get,
		},
		{
			pattern: "GET " + queue + "/next",
			summary: "The job that would run next",
			role:    observer,
			out:     ShownJob{},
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
	routes = append(routes, a.scheduleRoutes()...)
	routes = append(routes, a.rescaleRoute())
	for i := range routes {
		routes[i].serve = a.hereOrRelayed(routes[i].serve)
	}
	return append(routes, route{
		pattern: "GET /api/v1/queues", summary: "All queues", role: observer, scope: anywhere,
		out: Statuses{}, serve: a.statuses,
	})
}
