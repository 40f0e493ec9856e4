package service

import (
	"cmp"
	"slices"
	"sync"

	"example.com/weir/internal/jobs/machine"
)

// offer is the jobs of one priority that a partition could start.
type offer struct {
	waiting, granted int
	first            machine.Position
}

// threadPool shares a worker's threads for one queue among its partitions: by priority,
// then evenly, then by age.
type threadPool struct {
	mu      sync.Mutex
	free    int
	open    bool
	stopped bool // even for urgent jobs
	limited bool // each start needs a permit
	runners []*runner
	// wanted is signalled when a permit could be used.
	wanted chan struct{}
}

func (p *threadPool) allows(o *offer) bool { return !p.stopped && (p.open || o.first.Urgent()) }

// grant gives a free thread to the best offer, and reports whether there was one.
func (p *threadPool) grant(permit bool) bool {
	var best *runner
	for i := 0; i < len(p.runners) && p.free > 0; i++ {
		o := &p.runners[i].offer
		if o.waiting <= o.granted || !p.allows(o) {
			continue
		}
		if p.limited && !permit && !o.first.Urgent() {
			select {
			case p.wanted <- struct{}{}:
			default:
			}
		} else if best == nil || cmp.Or(cmp.Compare(o.first.Rank(), best.offer.first.Rank()), cmp.Compare(o.granted, best.offer.granted), o.first.Compare(best.offer.first)) < 0 {
			best = p.runners[i]
		}
	}
	if best != nil {
		p.free--
		best.offer.granted++
		best.wake()
	}
	return best != nil
}

// change makes a change, and then grants what it can.
func (p *threadPool) change(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
	for p.grant(false) {
		continue
	}
}

// claim updates a partition's offer, and returns how many jobs it may start.
func (p *threadPool) claim(from *runner, waiting int, first machine.Position) (granted int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := &from.offer
	if !slices.Contains(p.runners, from) {
		p.runners, *o = append(p.runners, from), offer{}
	}
	o.waiting, o.first = waiting, first
	if !p.allows(o) {
		waiting = 0
	}
	spare := max(0, o.granted-waiting)
	p.free, o.granted = p.free+spare, o.granted-spare
	for p.grant(false) {
		continue
	}
	granted = o.granted
	o.waiting, o.granted = o.waiting-granted, 0
	return granted
}

func (p *threadPool) withdraw(from *runner) {
	p.change(func() {
		if i := slices.Index(p.runners, from); i >= 0 {
			p.free, p.runners = p.free+from.offer.granted, slices.Delete(p.runners, i, i+1)
		}
	})
}

func (p *threadPool) release(threads int) { p.change(func() { p.free += threads }) }

// permit starts one job under the rate limit, if one can start now.
func (p *threadPool) permit() { p.change(func() { p.grant(true) }) }

// demand is how many jobs could start now but for the rate limit.
func (p *threadPool) demand() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, from := range p.runners {
		if p.allows(&from.offer) {
			n += max(0, from.offer.waiting-from.offer.granted)
		}
	}
	return min(n, p.free)
}

func (p *threadPool) busy(threads int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.free < threads
}
