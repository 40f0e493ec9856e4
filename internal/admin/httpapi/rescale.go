package httpapi

import (
	"example.com/weir/internal/admin/auth"
	"example.com/weir/internal/jobs/service"
)

// Rescale is the count that a queue is to have.
type Rescale struct {
	Partitions int `json:"partitions"`
}

func (a queueAPI) rescaleRoute() route {
	return route{
		pattern: "POST /api/v1/queues/{queue}/rescale",
		summary: "Change a queue's partition count, with every job and each key's order kept",
		role:    auth.Admin, in: Rescale{}, out: service.Moved{}, limit: rerunTime, serve: a.rescale,
	}
}

func (a queueAPI) rescale(r *request) (any, error) {
	var to Rescale
	if err := r.decode(&to); err != nil {
		return nil, err
	}
	return a.Rescale(r.Context(), r.PathValue("queue"), to.Partitions, r.Name)
}
