package monitor

import (
	"slices"
	"sync"
	"time"

	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/backlog"
)

// How often a node looks at a workflow, and how much it remembers.
const (
	Interval      = 2 * time.Second
	Span          = time.Hour
	keptHandovers = 100
)

// Observation is one look at a workflow.
type Observation struct {
	At      time.Time
	Status  Status
	Backlog backlog.Backlog
	Totals  inspect.Totals
}

// Handover is partitions that a worker has taken over.
type Handover struct {
	At         time.Time `json:"at"`
	Partitions []int     `json:"partitions"`
	From       string    `json:"from"`
	To         string    `json:"to"`
}

type counters struct {
	at                            time.Time
	collected, processed, backlog int64
}

// History is what a node has seen of a workflow since it started. It is safe for concurrent use.
type History struct {
	mu        sync.Mutex
	last      *Observation
	failure   error // of the latest look
	samples   []counters
	movedAt   time.Time // when anything was last seen to move, or else the first look
	flowing   bool      // which of those it is
	waitedAt  time.Time // when work was first seen waiting; zero if there is none
	owners    []string  // the last that each partition had
	handovers []Handover
}

// Fail notes that a look did not work.
func (h *History) Fail(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
}

// Add notes a look.
func (h *History) Add(o Observation) {
	h.mu.Lock()
	defer h.mu.Unlock()
	progress := func(o *Observation) [5]int64 {
		return [...]int64{o.Backlog.Collected, o.Backlog.Processed, o.Backlog.Later, o.Totals.Read, o.Totals.Written}
	}
	if h.last == nil || progress(h.last) != progress(&o) {
		h.movedAt, h.flowing = o.At, h.last != nil
	}
	if o.Backlog.Records == 0 && o.Totals.Unfinished == 0 {
		h.waitedAt = time.Time{}
	} else if h.waitedAt.IsZero() {
		h.waitedAt = o.At
	}
	h.last, h.failure = &o, nil
	h.samples = append(h.samples, counters{o.At, o.Backlog.Collected, o.Backlog.Processed, o.Backlog.Records})
	for o.At.Sub(h.samples[0].at) > Span {
		h.samples = h.samples[1:]
	}
	h.noteHandovers(o.At, o.Status.Owners())
}

// SetTotals brings those of the latest look up to date.
func (h *History) SetTotals(totals inspect.Totals) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.last != nil {
		h.last = new(*h.last)
		h.last.Totals = totals
	}
}

func (h *History) noteHandovers(at time.Time, owners []string) {
	const sameRebalance = 10 * time.Second
	if h.owners == nil {
		h.owners = owners
	}
	for partition, to := range owners {
		from := h.owners[partition]
		if to == "" || to == from {
			continue
		}
		h.owners[partition] = to
		if from == "" {
			continue
		}
		i := slices.IndexFunc(h.handovers, func(m Handover) bool {
			return m.From == from && m.To == to && at.Sub(m.At) < sameRebalance
		})
		if i < 0 {
			kept := h.handovers[:min(len(h.handovers), keptHandovers-1)]
			h.handovers = append([]Handover{{At: at, From: from, To: to}}, kept...)
			i = 0
		}
		moved := append(slices.Clip(h.handovers[i].Partitions), partition)
		h.handovers[i].Partitions = slices.Sorted(slices.Values(moved))
	}
}

// Last returns the latest look that worked, or nil.
func (h *History) Last() *Observation {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// Point is a stretch of time that ends at At.
type Point struct {
	At        time.Time `json:"at"`
	Collected float64   `json:"collected" jsonschema:"records a second"`
	Processed float64   `json:"processed" jsonschema:"records a second"`
	Backlog   int64     `json:"backlog" jsonschema:"the most"`
}

// Points returns about 60 for the latest span of time. Each covers at least two default commits, or rates would jump.
func (h *History) Points(span time.Duration) []Point {
	h.mu.Lock()
	defer h.mu.Unlock()
	points, step := []Point{}, max(span/60, 5*Interval)
	for end := len(h.samples) - 1; end > 0 && h.last.At.Sub(h.samples[end].at) < span; {
		p, start := h.pointEndingAt(end, step)
		points, end = append(points, p), start
	}
	slices.Reverse(points)
	return points
}

func (h *History) pointEndingAt(end int, length time.Duration) (p Point, start int) {
	last := h.samples[end]
	p = Point{At: last.at, Backlog: last.backlog}
	for start = end; start > 0 && last.at.Sub(h.samples[start].at) < length-Interval/2; start-- {
		p.Backlog = max(p.Backlog, h.samples[start].backlog)
	}
	if first := h.samples[start]; start < end {
		seconds := last.at.Sub(first.at).Seconds()
		p.Collected = float64(last.collected-first.collected) / seconds
		p.Processed = float64(last.processed-first.processed) / seconds
	}
	return p, start
}
