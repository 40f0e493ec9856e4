package httpapi

import (
	"cmp"
	"encoding/json"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/internal/jobs/service"
)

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
	Outcome string          `json:"outcome"`
	Error   string          `json:"error,omitempty"`
	After   string          `json:"after,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
}

func (a queueAPI) finish(r *request) (any, error) {
	var f Finishing
	err := r.decode(&f)
	after, afterErr := duration("after", f.After)
	if err := cmp.Or(err, afterErr); err != nil {
		return nil, err
	}
	result := machine.Result{Outcome: machine.Outcome(f.Outcome), Error: f.Error, After: after, Value: string(f.Result)}
	return struct{}{}, a.Finish(r.Context(), r.PathValue("queue"), r.PathValue("lease"), result)
}
