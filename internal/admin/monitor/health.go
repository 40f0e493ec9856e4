package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/admin/inspect"
	"example.com/weir/internal/engine/plan"
)

// The states of a workflow.
const (
	Flowing = "flowing"
	Idle    = "idle"
	Stuck   = "stuck"
	Unknown = "unknown"
)

const staleAfter = 15 * time.Second

// Standing is all that an operator first asks about a workflow.
type Standing struct {
	Status
	State     string         `json:"state" jsonschema:"flowing, idle, stuck or unknown"`
	Problems  []string       `json:"problems"`
	Diagnoses []Diagnosis    `json:"diagnoses" jsonschema:"the same, each with its remedy"`
	AsOf      time.Time      `json:"as_of,omitzero"`
	Rate      float64        `json:"rate" jsonschema:"records processed a second, over the last 10 seconds"`
	Totals    inspect.Totals `json:"totals" jsonschema:"of the batches in the audit"`
	Handovers []Handover     `json:"rebalances" jsonschema:"that the answering node has seen, the latest first"`
	Plan      []plan.Box     `json:"plan"`

	Correcting *gossip.Correcting `json:"correcting,omitempty" jsonschema:"the correction that a node is working out"`
}

// UnknownStanding is the standing of a workflow of which nothing is known.
func UnknownStanding(workflow, why string) Standing {
	s := Standing{Status: Status{Workflow: workflow}, State: Unknown}
	s.diagnose("log", logRemedy, "%s", why)
	return s
}

// Standing judges the history. Work is stuck once it has not moved for six commits, and at least half a minute.
func (h *History) Standing(workflow string, now time.Time, commitInterval time.Duration) Standing {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.last == nil {
		reason := cmp.Or[any](h.failure, "this node is starting")
		return UnknownStanding(workflow, fmt.Sprint("The log has not been read yet: ", reason, "."))
	}
	o := h.last
	recent, _ := h.pointEndingAt(len(h.samples)-1, 5*Interval)
	s := Standing{
		Status:    o.Status,
		State:     Idle,
		Problems:  []string{},
		Diagnoses: []Diagnosis{},
		AsOf:      o.At,
		Rate:      recent.Processed,
		Totals:    o.Totals,
		Handovers: append([]Handover{}, h.handovers...),
	}
	if age := now.Sub(o.At); age > staleAfter {
		s.State, s.Rate = Unknown, 0
		s.diagnose("log", logRemedy, "These figures are %s old, as the log cannot be read: %v.",
			age.Round(time.Second), cmp.Or[any](h.failure, "it does not answer"))
		return s
	}
	if h.flowing && o.At.Sub(h.movedAt) <= max(3*commitInterval, 15*time.Second) || !h.waitedAt.IsZero() {
		s.State = Flowing
	}
	workers := slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Role == Worker })
	if !workers {
		s.diagnose("workers", "Start one with `weir worker` or `weir serve`.", "No worker is running.")
	}
	still := min(o.At.Sub(h.movedAt), o.At.Sub(h.waitedAt))
	patience := max(6*commitInterval, 30*time.Second)
	if !h.waitedAt.IsZero() && (!workers || still > patience) {
		s.State = Stuck
		oldest := s.Totals.LastBatch + 1 - uint64(max(1, s.Totals.Unfinished))
		s.diagnose("batch", "See which partitions it waits for, and look at the logs of their workers.",
			"Batch %d has not moved for %s, with %s records waiting.",
			oldest, still.Round(time.Second), humanize.Comma(s.Backlog))
		s.Diagnoses[len(s.Diagnoses)-1].Batch = oldest
	}
	s.diagnoseNodes(workers)
	if s.Hot != nil && s.Lag[s.Hot.Partition] > 0 {
		s.diagnose("hot", "One key has most of its records. Aggregate by a finer key first, or filter that key out.",
			"Partition %d is hot, with %.1f times the average of the others. More workers will not help it.",
			s.Hot.Partition, s.Hot.Times)
	}
	if s.Rescaling {
		s.diagnose("rescale", "Wait for it. If it was interrupted, run `weir rescale` again.",
			"A rescale has begun, so no new batch can.")
	}
	s.diagnoseInput()
	return s
}
