package service

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/jobs/machine"
)

// Tally is how many jobs match a filter.
type Tally struct {
	Jobs    int           `json:"jobs"`
	AsOf    time.Time     `json:"as_of" jsonschema:"give it to an act, to keep that to the jobs that were counted"`
	Reasons []ReasonCount `json:"reasons" jsonschema:"of those that have an error, the most frequent first"`
}

// ReasonCount is the jobs whose last errors are alike, but for their values.
type ReasonCount struct {
	Reason string `json:"reason"`
	Jobs   int    `json:"jobs"`
}

// Tally counts the jobs that match, or with a verb, those of them that it can apply to.
func (s *Service) Tally(ctx context.Context, queue string, f machine.Filter, verb machine.Verb) (Tally, error) {
	q, err := s.queue(ctx, queue)
	if err != nil {
		return Tally{}, err
	}
	if verb != "" && verb.AppliesTo() == nil {
		return Tally{}, errs.Newf(errs.ErrInvalid, "%.100q is not one of cancel, delete, retry, run and move", verb)
	}
	total, reasons := Tally{AsOf: s.now().UTC(), Reasons: []ReasonCount{}}, machine.Reasons{}
	total.AsOf = cmp.Or(f.AsOf, total.AsOf)
	f.AsOf = total.AsOf
	var mu sync.Mutex
	err = q.eachPartitionFor(f, func(partition int) error {
		for f := f; ; {
			a, err := q.ask(ctx, partition, machine.Command{Filter: &f, Tally: &verb})
			mu.Lock()
			total.Jobs += a.Changed
			for reason, jobs := range a.Reasons {
				reasons.Add(reason, jobs)
			}
			mu.Unlock()
			f.From = a.Next
			if err != nil || a.Next == (machine.Position{}) {
				return err
			}
		}
	})
	for reason, jobs := range reasons {
		total.Reasons = append(total.Reasons, ReasonCount{reason, jobs})
	}
	slices.SortFunc(total.Reasons, func(a, b ReasonCount) int {
		return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Reason, b.Reason))
	})
	return total, err
}
