package monitor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Diagnosis is one of a workflow's problems, with what to do about it.
type Diagnosis struct {
	Kind   string `json:"kind" jsonschema:"log, workers, batch, failing, node, hot, rescale, file or gap"`
	Text   string `json:"text"`
	Remedy string `json:"remedy"`
	Batch  uint64 `json:"batch,omitempty" jsonschema:"that it is about"`
}

const logRemedy = "Check that the node has started, and can reach the brokers or its data folder: `weir doctor` says."

func (s *Standing) diagnose(kind, remedy, format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(s.Problems, text) {
		s.Problems = append(s.Problems, text)
		s.Diagnoses = append(s.Diagnoses, Diagnosis{Kind: kind, Text: text, Remedy: remedy})
	}
}

func (s *Standing) diagnoseNodes(workers bool) {
	for _, n := range s.Nodes {
		if n.Trouble != "" {
			s.State = Stuck
			s.diagnose("failing", "Put that right. The node keeps trying, and goes on from its last commit.",
				"The %s on %s is failing: %s", n.Role, n.Name, n.Trouble)
		}
		if !n.Heard {
			s.diagnose("node", "If it has died, others take over its work. If it runs, check its --gossip address.",
				"Node %s is missing: the log lists it, and gossip does not reach it.", n.Name)
		}
	}
	if n := len(slices.DeleteFunc(s.Owners(), func(owner string) bool { return owner != "" })); n > 0 && workers {
		s.diagnose("workers", "A rebalance takes some seconds. If this lasts, look at the workers' logs.",
			"%s between workers.", english.Plural(n, "partition is", "partitions are"))
	}
}

// diagnoseInput tells of files that are rejected or missing, and names the first few.
func (s *Standing) diagnoseInput() {
	const mostNamed = 3
	list := func(names []string, all int) string {
		if named := min(len(names), mostNamed); all > named {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:named], ", "), all-named)
		}
		return strings.Join(names, ", ")
	}
	if n := int(s.Totals.RejectedFiles); n > 0 {
		s.diagnose("file",
			"No record of such a file counts. Mend the file or the workflow, or decide on one that is held.",
			"%s unreadable or held: %s.", english.Plural(n, "file is", "files are"), list(s.Totals.UnreadFiles, n))
	}
	var gaps []string
	for _, gap := range s.Totals.Gaps {
		gaps = append(gaps, gap.String())
	}
	if gaps != nil {
		s.diagnose("gap", "Deliver them, or acknowledge that they will not come.",
			"Files are missing from the sequence: %s.", list(gaps, max(len(gaps), s.Totals.GapCount)))
	}
}
