package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/retry"
	"example.com/weir/internal/jobs/handler"
	"example.com/weir/internal/jobs/machine"
)

// Limits on what an outside consumer asks for.
const (
	maxTaken = 1000
	maxTerm  = 24 * time.Hour
	maxWait  = time.Minute
)

// leaseFormat makes a lease's name of its partition and its token.
const leaseFormat = "%d-%x"

var outcomes = []machine.Outcome{machine.Succeeded, machine.Failed, machine.Fatal, machine.Snoozed, machine.Returned}

// Leased is a job in the hands of an outside consumer.
type Leased struct {
	machine.Job
	Lease string `json:"lease"`
}

// virtual returns a queue, or an error unless its jobs are for outside consumers.
func (s *Service) virtual(ctx context.Context, name string) (*queue, error) {
	q, err := s.queue(ctx, name)
	if err == nil && !q.Virtual {
		return nil, errs.Newf(errs.ErrConflict, "queue %s is not virtual, so its own workers run its jobs", name)
	}
	return q, err
}

// Take leases some of a virtual queue's jobs, and waits a while for one if there is none.
func (s *Service) Take(ctx context.Context, name string, take machine.Take, wait time.Duration) ([]Leased, error) {
	q, err := s.virtual(ctx, name)
	if err = cmp.Or(err, checkText("consumer", take.Worker, maxNameBytes)); err != nil {
		return nil, err
	}
	take.Term = cmp.Or(take.Term, q.Lease)
	if take.Most < 1 || take.Most > maxTaken || take.Term < time.Second || take.Term > maxTerm || wait > maxWait {
		return nil, errs.Newf(errs.ErrInvalid, "ask for 1 to %d jobs, for a lease of 1s to %s, with a wait of up to %s",
			maxTaken, maxTerm, maxWait)
	}
	for began := time.Now(); ; {
		leased, err := q.take(ctx, take)
		if len(leased) > 0 {
			return leased, nil
		}
		if err != nil || time.Since(began) >= wait || retry.Sleep(ctx, min(wait, recheckInterval)) != nil {
			return []Leased{}, err
		}
	}
}

// take leases jobs from the queue's partitions, going to them in the order of their first jobs.
func (q *queue) take(ctx context.Context, take machine.Take) (leased []Leased, err error) {
	offers, err := q.askAll(ctx, machine.Command{})
	open := q.state(q.conn.controls()) == Virtual
	for size := int64(0); len(leased) < take.Most && size < q.conn.config.Large.Limit; {
		best := bestOffer(offers, open)
		if best < 0 {
			break
		}
		some := take
		some.Most = 1
		if open && take.Most > len(offers) {
			some.Most = min(take.Most-len(leased), 1+take.Most/len(offers))
		}
		if offers[best], err = q.ask(ctx, best, machine.Command{Take: &some}); err != nil {
			break
		}
		for i, j := range offers[best].Jobs {
			token := offers[best].Tokens[i]
			size += j.Large.Bytes
			if q.resolve(ctx, best, token, &j) {
				leased = append(leased, Leased{j, fmt.Sprintf(leaseFormat, best, token)})
			}
		}
	}
	return leased, err
}

// bestOffer returns the partition whose first job should start next, or -1. Unless
// the queue is open, only an urgent job can.
func bestOffer(offers []machine.Answer, open bool) int {
	best := -1
	for i, o := range offers {
		canStart := o.First != (machine.Position{}) && (open || o.First.Urgent())
		if canStart && (best < 0 || o.First.Compare(offers[best].First) < 0) {
			best = i
		}
	}
	return best
}

// resolve fetches a leased job's large arguments, and reports whether it could. If not, it fails the attempt.
func (q *queue) resolve(ctx context.Context, partition int, token uint64, j *machine.Job) bool {
	var err error
	if j.Large.Name != "" {
		j.Args, err = q.conn.repository.Get(ctx, j.Large)
	}
	j.Large = machine.Large{}
	if err != nil { // if this is lost too, the lease ends by itself
		failure := machine.Result{Token: token, Outcome: machine.Failed, Error: err.Error()}
		_, _ = q.ask(ctx, partition, machine.Command{Results: []machine.Result{failure}})
	}
	return err == nil
}

// Finish gives the result of a leased job. The outcome renew gives the lease another term.
func (s *Service) Finish(ctx context.Context, name, lease string, r machine.Result) error {
	q, err := s.virtual(ctx, name)
	if err != nil {
		return err
	}
	var partition int
	_, err = fmt.Sscanf(lease, leaseFormat, &partition, &r.Token)
	if err != nil || partition < 0 {
		return errs.Newf(errs.ErrNotFound, "that is not a lease of queue %s", name)
	}
	if r.Outcome == machine.Failed || r.Outcome == machine.Fatal {
		r.Error = cmp.Or(r.Error, "the consumer gave no reason")
	}
	r.Value = string(handler.AsResult([]byte(r.Value)))
	c := machine.Command{Results: []machine.Result{r}}
	switch {
	case r.Outcome == "renew":
		c = machine.Command{Renew: []uint64{r.Token}}
	case !slices.Contains(outcomes, r.Outcome):
		return errs.Newf(errs.ErrInvalid, "the outcome must be done, failed, broken, snoozed, returned or renew")
	case r.After < 0 || r.After > handler.MostWait:
		return errs.Newf(errs.ErrInvalid, "a job can be put off by up to a year")
	}
	live, err := q.askOfLease(ctx, partition, c)
	if err == nil && !live {
		return errs.Newf(errs.ErrConflict, "the lease has ended, so the job has its outcome already or will run again")
	}
	return err
}
