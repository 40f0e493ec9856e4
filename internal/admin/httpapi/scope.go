package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"example.com/weir/internal/admin/auth"
)

// scope is where a caller must have a route's role.
type scope int

const (
	// inPath is in the queue or workflow that the path names. If it names neither, that is
	// everywhere, so a route that does not say what it is about is closed to limited roles.
	inPath scope = iota
	// everywhere is for a route that reaches beyond the queue or workflow in its path.
	everywhere
	// anywhere is for a route that itself keeps to the caller's queues and workflows, or is about none.
	anywhere
)

// authorize sets the request's role, and refuses it if that is not enough for the route.
func (r *request) authorize(route route) error {
	queue, workflow := r.PathValue("queue"), r.PathValue("workflow")
	r.role = r.Role
	switch {
	case route.scope == anywhere:
		return r.need(route.role, r.Highest(), "")
	case route.scope == inPath && queue != "":
		r.role = r.InQueue(queue)
		return r.needInQueue(route.role, queue)
	case route.scope == inPath && workflow != "":
		r.role = r.InWorkflow(workflow)
		return r.need(route.role, r.role, fmt.Sprintf(" in workflow %.100q", workflow))
	}
	return r.needEverywhere(route.role)
}

func (r *request) needInQueue(role auth.Role, queue string) error {
	return r.need(role, r.InQueue(queue), fmt.Sprintf(" in queue %.100q", queue))
}

func (r *request) needEverywhere(role auth.Role) error {
	return r.need(role, r.Role, " in all queues and workflows")
}

// need says the same whether or not the place exists.
func (r *request) need(role, has auth.Role, where string) error {
	if has != "" && has.Covers(role) {
		return nil
	}
	if len(r.Queues)+len(r.Workflows) == 0 {
		where = ""
	}
	if has == "" {
		return forbidden("that needs the role %s%s, which %s does not have", role, where, r.Name)
	}
	return forbidden("that needs the role %s%s, and %s has %s", role, where, r.Name, has)
}

func forbidden(format string, args ...any) error {
	return failure{http.StatusForbidden, fmt.Errorf(format, args...)}
}

// isLimited reports whether there can be queues and workflows in which the caller has no role.
func (r *request) isLimited() bool { return r.Role == "" }

func (r *request) hidesQueue(name string) bool { return !r.InQueue(name).Covers(auth.Observer) }

func (r *request) hidesWorkflow(name string) bool { return !r.InWorkflow(name).Covers(auth.Observer) }

// aboutAnyQueue keeps from a limited caller the words of an error that may be another queue's.
func (r *request) aboutAnyQueue(err error) error {
	if err == nil || !r.isLimited() {
		return err
	}
	status, _ := refusalFor(err)
	return failure{status, errors.New("the queues cannot be read now; try again, or ask someone who can see them all")}
}

var suggestion = regexp.MustCompile(`; the nearest is "[^"]*"`)

// withoutOtherNames keeps from a limited caller the name that is suggested for one that does not exist.
func (r *request) withoutOtherNames(refusal Refusal) Refusal {
	if r.isLimited() {
		refusal.Error = suggestion.ReplaceAllString(refusal.Error, "")
	}
	return refusal
}
