package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"sync"

	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/admin/rpc"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
	"example.com/weir/profiles"
)

// queueAPI has no Service on a node that runs no queues, which passes their requests on.
type queueAPI struct {
	*service.Service
	Config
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
	if r.InQueue(queue) == auth.Admin {
		return service.Mask{}
	}
	return a.Mask(r.Context(), queue)
}

func (a queueAPI) maskStatus(r *request, s *service.Status) {
	a.mask(r, s.Name).Status(s)
	if s.IntakeError != "" && r.isLimited() { // an outbox serves all queues, so its error can be about any
		s.IntakeError = "its outbox or SQS queue is failing; someone who can see all queues can see why"
	}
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
		err = r.aboutAnyQueue(err)
		all.Queues = slices.DeleteFunc(all.Queues, func(s service.Status) bool { return r.hidesQueue(s.Name) })
		all.DesiredWorkers = a.DesiredWorkers(all.Queues) // before those of other nodes' files are filled in
	}
	var asking sync.WaitGroup
	for i := 0; err == nil && i < len(all.Queues); i++ {
		s := &all.Queues[i]
		if a.Service != nil {
			a.maskStatus(r, s)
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
		a.maskStatus(r, &s)
	}
	return s, err
}

func (a queueAPI) create(r *request) (any, error) {
	settings, err := r.body()
	if err != nil {
		return nil, err
	}
	return struct{}{}, a.Create(r.Context(), r.PathValue("queue"), string(settings), r.Name)
}

func (a queueAPI) change(r *request) (any, error) {
	changes, err := r.body()
	if err != nil {
		return nil, err
	}
	if r.Role != auth.Admin {
		if err := profiles.CheckTuning(r.PathValue("queue"), string(changes)); errors.Is(err, errs.ErrInvalid) {
			return nil, err
		} else if err != nil {
			return nil, forbidden("a role that is limited to a queue can change only some settings: %w", err)
		}
	}
	return struct{}{}, a.Change(r.Context(), r.PathValue("queue"), string(changes), r.Name)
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
	return struct{}{}, a.Hold(r.Context(), r.PathValue("queue"), r.Method == http.MethodPut, r.Name, why.Reason)
}

// Changes is a queue's history.
type Changes struct {
	Changes []service.Change `json:"changes"`
}

func (a queueAPI) changes(r *request) (any, error) {
	changes, err := a.Changes(r.Context(), r.PathValue("queue"))
	mask := a.mask(r, r.PathValue("queue"))
	for i := range changes {
		mask.Change(&changes[i])
	}
	return Changes{changes}, err
}

// trace sends a line for each event, until the caller hangs up.
func (a queueAPI) trace(r *request) (any, error) {
	queue := r.query.Get("queue")
	if err := r.needInQueue(auth.Observer, queue); queue != "" && err != nil {
		return nil, err
	}
	began := false
	control := http.NewResponseController(r.w)
	err := a.Trace(r.Context(), queue, r.query.Get("handler"), func() {
		began = true
		r.w.Header().Set("Content-Type", "application/x-ndjson")
		_ = control.Flush() // a failure shows with the first event
	}, func(e machine.Event) error {
		if r.hidesQueue(e.Queue) {
			return nil
		}
		a.mask(r, e.Queue).Event(&e)
		return cmp.Or(r.send(e), control.Flush())
	})
	if began {
		return nil, nil
	}
	return nil, err
}
