package service

import (
	"context"
	"strings"
	"time"

	"example.com/weir/internal/jobs/machine"
)

// A queue that names no partition count has few, and lends jobs so that more workers than that can help:
//
//  1. A partition with ready jobs, whose worker has no free thread, posts an offer as a notice.
//  2. A worker with threads that its own partitions cannot fill sends a Take that quotes the offer.
//  3. The partition leases it jobs, commits, and answers with those and a new offer.
//
// From there a borrowed job is like one whose partition has moved away. An idle queue sends nothing.
//
// A lease that nobody hears of costs its job an attempt. So a partition honours only its own offers, and
// only for less time than the borrower waits, and a borrower gives back what comes late or twice.
const (
	offerInterval = 500 * time.Millisecond
	offerLife     = 3 * time.Second
	loanPatience  = 5 * time.Second
)

// defaultWorkers is how many workers a queue that names no partition count calls for at most.
const defaultWorkers = 20

// mostWorkers is how many workers the queue can call for.
func (q *queue) mostWorkers() int {
	if q.PartitionsNamed {
		return len(q.runners)
	}
	return max(len(q.runners), defaultWorkers)
}

// lends reports whether workers run jobs of partitions that they do not own. A count
// that is named is a limit on the workers, on which its author may rely.
func (q *queue) lends() bool { return q.conn.coordinator.Shared() && q.mostWorkers() > len(q.runners) }

func (p *runner) newOffer() *machine.Offer {
	return &machine.Offer{Queue: p.queue.Name, Partition: p.number, Owner: p.id, At: time.Since(p.opened)}
}

// offerJobs is step 1.
func (p *runner) offerJobs(w *worker) {
	runnable := p.table.Runnable()
	if runnable == 0 || !w.lends() || time.Since(p.offeredAt) < offerInterval || !w.threads.exhausted() {
		return
	}
	p.offeredAt = time.Now()
	notice := machine.Answer{Offer: p.newOffer(), Runnable: runnable}
	_, notice.First = p.table.Waiting()
	p.queue.conn.notices.Post(notice.Marshal())
}

// lend is step 3. It applies a Take that quotes an offer.
func (p *runner) lend(c machine.Command) machine.Answer {
	quoted := c.Take.Offer
	w := p.queue.worker.Load()
	if w == nil || !w.threads.isOpen() || quoted.Owner != p.id || time.Since(p.opened)-quoted.At > offerLife {
		return machine.Answer{Asker: c.Asker}
	}
	a := p.table.Apply(&c)
	a.Offer = p.newOffer()
	return a
}

// receiveOffer takes in a notice with an offer, for which no request of this connection waits.
func (conn *connection) receiveOffer(a machine.Answer) {
	q := conn.cachedQueue(a.Offer.Queue)
	partition := a.Offer.Partition
	if q == nil || partition < 0 || partition >= len(q.runners) {
		return
	}
	switch w := q.worker.Load(); {
	case w == nil:
	case strings.HasPrefix(a.Asker, conn.asker):
		w.cancelLoan(a)
	case a.Asker == "" && q.lends() && q.runners[partition].Load() == nil:
		select {
		case w.offered[partition] <- a:
		default: // it has yet to look at the one before
		}
	}
}

// cancelLoan returns the jobs that an answer has lent, if any, at no cost to their attempts.
func (w *worker) cancelLoan(a machine.Answer) {
	if a.Offer == nil {
		return
	}
	for _, token := range a.Tokens {
		w.outbox.add(a.Offer.Partition, machine.Result{Token: token, Outcome: machine.Returned})
	}
}

// borrow is step 2, for one partition, until ctx ends. A Take that was sent is awaited until lasting ends.
func (w *worker) borrow(ctx, lasting context.Context, partition int) {
	bid := &offer{woken: make(chan struct{}, 1), borrowed: true}
	defer w.threads.withdraw(bid)
	var latest machine.Answer
	var stale <-chan time.Time
	for {
		first := latest.First
		if first.Urgent() { // the Take may get another job, for which a pause and the rate limit hold
			first = machine.Position{}
		}
		if granted := w.threads.claim(bid, int(latest.Runnable), first); granted > 0 {
			latest = w.takeLoan(lasting, latest.Offer, granted)
			stale = time.After(offerLife / 2)
			continue
		}
		select {
		case latest = <-w.offered[partition]:
			stale = time.After(offerLife / 2)
		case <-stale:
			latest = machine.Answer{}
		case <-bid.woken:
		case <-ctx.Done():
			return
		}
	}
}

// takeLoan starts borrowed jobs on threads that were granted, and frees the rest of those. It
// returns the next offer, which is empty unless it got any.
func (w *worker) takeLoan(ctx context.Context, offered *machine.Offer, threads int) machine.Answer {
	began := time.Now()
	take := &machine.Take{Most: threads, Worker: w.conn.nodeName, Term: w.term, Offer: offered}
	a, err := w.askWithin(ctx, loanPatience, offered.Partition, machine.Command{Take: take})
	if err != nil || len(a.Jobs) == 0 {
		w.threads.release(threads)
		return machine.Answer{}
	}
	leased := make([]*machine.Attempt, len(a.Jobs))
	for i, job := range a.Jobs {
		leased[i] = &machine.Attempt{Job: job, Token: a.Tokens[i]}
	}
	w.threads.release(threads - len(leased))
	w.start(offered.Partition, leased, began)
	return machine.Answer{Offer: a.Offer, Runnable: a.Runnable, First: a.First}
}
