package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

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
	AsOf      time.Time      `json:"as_of,omitzero"`
	Rate      float64        `json:"rate" jsonschema:"records processed a second, over the last 10 seconds"`
	Totals    inspect.Totals `json:"totals" jsonschema:"of the batches in the audit"`
	Handovers []Handover     `json:"rebalances" jsonschema:"that the answering node has seen, the latest first"`
	Plan      []plan.Box     `json:"plan"`
}

// UnknownStanding is the standing of a workflow of which nothing is known.
func UnknownStanding(workflow, why string) Standing {
	return Standing{Status: Status{Workflow: workflow}, State: Unknown, Problems: []string{why}}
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
		AsOf:      o.At,
		Rate:      recent.Processed,
		Totals:    o.Totals,
		Handovers: append([]Handover{}, h.handovers...),
	}
	if age := now.Sub(o.At); age > staleAfter {
		s.State, s.Rate = Unknown, 0
		s.addProblem("These figures are %s old, as the log cannot be read: %v.",
			age.Round(time.Second), cmp.Or[any](h.failure, "it does not answer"))
		return s
	}
	if h.flowing && o.At.Sub(h.movedAt) <= max(3*commitInterval, 15*time.Second) || !h.waitedAt.IsZero() {
		s.State = Flowing
	}
	workers := slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool { return n.Role == Worker })
	if !workers {
		s.addProblem("No worker is running.")
	}
	still := min(o.At.Sub(h.movedAt), o.At.Sub(h.waitedAt))
	patience := max(6*commitInterval, 30*time.Second)
	if !h.waitedAt.IsZero() && (!workers || still > patience) {
		s.State = Stuck
		oldest := s.Totals.LastBatch + 1 - uint64(max(1, s.Totals.Unfinished))
		s.addProblem("Batch %d has not moved for %s, with %s records waiting.",
			oldest, still.Round(time.Second), humanize.Comma(s.Backlog))
	}
	s.addNodeProblems(workers)
	if s.Hot != nil && s.Lag[s.Hot.Partition] > 0 {
		s.addProblem("Partition %d is hot, with %.1f times the average of the others. More workers will not help it.",
			s.Hot.Partition, s.Hot.Times)
	}
	if s.Rescaling {
		s.addProblem("A rescale has begun, so no new batch can.")
	}
	if n := s.Totals.RejectedFiles; n > 0 {
		s.addProblem("%s could not be read.", english.Plural(int(n), "file", ""))
	}
	if len(s.Totals.Gaps) > 0 {
		s.addProblem("Files are missing from the sequence.")
	}
	return s
}

func (s *Standing) addProblem(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.Problems, text) {
		s.Problems = append(s.Problems, text)
	}
}

func (s *Standing) addNodeProblems(workers bool) {
	for _, n := range s.Nodes {
		if n.Trouble != "" {
			s.State = Stuck
			s.addProblem("The %s on %s is failing: %s", n.Role, n.Name, n.Trouble)
		}
		if !n.Heard {
			s.addProblem("Node %s is missing: the log lists it, and gossip does not reach it.", n.Name)
		}
	}
	if n := len(slices.DeleteFunc(s.Owners(), func(owner string) bool { return owner != "" })); n > 0 && workers {
		s.addProblem("%s between workers.", english.Plural(n, "partition is", "partitions are"))
	}
}
