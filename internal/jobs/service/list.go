package service

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
)

// MaxListed is the most jobs in one page.
const MaxListed = 1000

// Page is a part of a listing.
type Page struct {
	Jobs []machine.Job    `json:"jobs"`
	Next machine.Position `json:"next,omitzero"` // the next page's Filter.From; zero after the last
}

// List returns up to limit jobs: first those that run or are next to, then the
// broken, and last the history, the latest first. A page may be short and not the last.
func (s *Service) List(ctx context.Context, queue string, f machine.Filter, limit int) (Page, error) {
	q, err := s.queue(ctx, queue)
	if err != nil {
		return Page{}, err
	}
	if limit < 1 || limit > MaxListed {
		return Page{}, errs.Newf(errs.ErrInvalid, "the limit must be from 1 to %d", MaxListed)
	}
	page := Page{Jobs: []machine.Job{}}
	var mu sync.Mutex
	earliest := func(at machine.Position) {
		if at != (machine.Position{}) && (page.Next == machine.Position{} || at.Compare(page.Next) < 0) {
			page.Next = at
		}
	}
	err = q.eachPartitionFor(f, func(partition int) error {
		a, err := q.ask(ctx, partition, machine.Command{Filter: &f, Limit: limit})
		mu.Lock()
		defer mu.Unlock()
		page.Jobs = append(page.Jobs, a.Jobs...)
		earliest(a.Next)
		return err
	})
	slices.SortFunc(page.Jobs, func(a, b machine.Job) int { return a.Position().Compare(b.Position()) })
	if len(page.Jobs) > limit {
		earliest(page.Jobs[limit].Position())
	}
	if page.Next != (machine.Position{}) { // past that, some partition has not looked
		page.Jobs = slices.DeleteFunc(page.Jobs, func(j machine.Job) bool {
			return j.Position().Compare(page.Next) >= 0
		})
	}
	return page, err
}

// eachPartitionFor is eachPartition for just those that can have jobs that match a filter.
func (q *queue) eachPartitionFor(f machine.Filter, do func(partition int) error) error {
	if f.Key != "" {
		return do(q.address.Of(&machine.Job{Key: f.Key}))
	}
	return q.eachPartition(do)
}

// Get returns a job. The key is needed only if jobs with other keys have the same id.
func (s *Service) Get(ctx context.Context, queue, id, key string) (machine.Job, error) {
	return s.Find(ctx, queue, machine.Filter{ID: id, Key: key})
}

// Find is Get for a filter that has an id.
func (s *Service) Find(ctx context.Context, queue string, f machine.Filter) (machine.Job, error) {
	id, key := f.ID, f.Key
	q, err := s.queue(ctx, queue)
	if err = cmp.Or(err, checkText("id", id, 2*maxNameBytes)); err != nil { // it may have got a suffix
		return machine.Job{}, err
	}
	var page Page
	if id != "" {
		a, err := q.ask(ctx, q.address.Of(&machine.Job{ID: id, Key: key}), machine.Command{Filter: &f, Limit: 1})
		page.Jobs = a.Jobs
		if err == nil && key == "" && (len(a.Jobs) == 0 || a.Jobs[0].Key != "") {
			page, err = s.List(ctx, queue, f, 2)
		}
		if err != nil && len(page.Jobs) == 0 {
			return machine.Job{}, err
		}
	}
	switch {
	case len(page.Jobs) == 0:
		return machine.Job{}, errs.Newf(errs.ErrNotFound, "queue %s has no job %q", queue, id)
	case len(page.Jobs) > 1 || page.Next != machine.Position{}:
		return machine.Job{}, errs.Newf(errs.ErrConflict, "several jobs in queue %s have the id %q; give the key too",
			queue, id)
	}
	return page.Jobs[0], nil
}

// Next returns the job that would run next: the first that is ready, or else the first to be due.
func (s *Service) Next(ctx context.Context, queue string) (next machine.Job, err error) {
	for _, state := range []machine.State{machine.Ready, machine.Retrying, machine.Delayed} {
		page, err := s.List(ctx, queue, machine.Filter{States: []machine.State{state}}, 1)
		if err != nil {
			return next, err
		}
		if len(page.Jobs) == 0 || page.Jobs[0].Blocked {
			continue
		}
		j := page.Jobs[0]
		if state == machine.Ready {
			return j, nil
		}
		if next.ID == "" || j.RunAt.Before(next.RunAt) {
			next = j
		}
	}
	if next.ID == "" {
		return next, errs.Newf(errs.ErrNotFound, "queue %s has no job that could run next", queue)
	}
	return next, nil
}
