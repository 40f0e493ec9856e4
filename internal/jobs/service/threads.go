package service

import (
	"cmp"
	"slices"
	"sync"

	"example.com/weir/internal/jobs/machine"
)

// offer is the jobs of its highest priority that a partition could start, and the threads that it has
// been granted for them.
type offer struct {
	waiting, granted int
	first            machine.Position
	held             bool // as the partition last saw it
}

// beats reports whether an offer gets a thread before another does.
func (o *offer) beats(other *offer) bool {
	return cmp.Or(
		cmp.Compare(o.first.Rank(), other.first.Rank()),
		cmp.Compare(o.granted, other.granted),
		o.first.Compare(other.first)) < 0
}

// threadPool shares a worker's threads for one queue among its partitions: by priority,
// then evenly, then by age.
type threadPool struct {
	mu      sync.Mutex
	size    int
	free    int  // below zero while more run than a new size allows
	open    bool // to jobs that are not urgent
	stopped bool // even for urgent jobs
	barred  bool // likewise, for as long as the settings give the jobs to others
	limited bool // each start needs a permit
	runners []*runner
	// held reports whether the queue is held now. An offer may come from a round that began earlier.
	held func() bool
	// wanted is signalled when a permit could be used.
	wanted chan struct{}
}

func (p *threadPool) allows(o *offer) bool {
	return !p.stopped && !p.barred && (p.open || o.first.Urgent())
}

// awaitsOffers wakes the partitions that have yet to see the end of a hold, and reports whether there are any.
// They may have the jobs that have waited longest. It needs p.mu.
func (p *threadPool) awaitsOffers() (some bool) {
	for _, from := range p.runners {
		if from.offer.held && !p.held() {
			from.wake()
			some = true
		}
	}
	return some
}

// grant gives a free thread to the best offer, wakes its partition, and reports whether there was one.
// Under a rate limit only an urgent job gets one without a permit. It needs p.mu.
func (p *threadPool) grant(permit bool) bool {
	if !permit && p.awaitsOffers() { // a permit that is not used is lost
		return false
	}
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
		} else if best == nil || o.beats(&best.offer) {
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
	p.grantAll()
}

// grantAll grants threads for as long as there are offers that need no permit. It needs p.mu.
func (p *threadPool) grantAll() {
	for p.grant(false) {
		continue
	}
}

// claim updates a partition's offer, and returns how many jobs it may start.
func (p *threadPool) claim(from *runner, waiting int, first machine.Position, held bool) (granted int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := &from.offer
	if !slices.Contains(p.runners, from) {
		p.runners = append(p.runners, from)
		*o = offer{}
	}
	o.waiting, o.first, o.held = waiting, first, held
	if !p.allows(o) {
		waiting = 0
	}
	spare := max(0, o.granted-waiting)
	p.free += spare
	o.granted -= spare
	p.grantAll()
	granted = o.granted
	o.waiting -= granted
	o.granted = 0
	return granted
}

// withdraw forgets a partition that has stopped, and takes back the threads that it has not used.
func (p *threadPool) withdraw(from *runner) {
	p.change(func() {
		if i := slices.Index(p.runners, from); i >= 0 {
			p.free += from.offer.granted
			p.runners = slices.Delete(p.runners, i, i+1)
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

// busy reports whether any thread is in use.
func (p *threadPool) busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.free < p.size
}

func (p *threadPool) isStopped() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopped
}
