package upgrade

import (
	"path/filepath"

	"example.com/weir/workflow"
)

// The part of the story that formats-1 has no steps for. The fixtures were made from it, so it must stay as it is.
const planWorkflow = `
name: plan
partition: {max_scale_factor: 2}
collect: {from: plan/*.csv, fields: {ts: timestamp, n: int}}
steps:
  - branches:
      running:
        dedup: {fields: [id]}
        steps:
          - balance: {by: [who], time_field: ts, window: 1mo, amount: n}
          - lookup: {file: known.csv, match: {who: who}}
        forward: {to: out/running, columns: [id, after]}
      months:
        steps:
          - aggregate: {by: [who], time_field: ts, window: 1mo, values: {usual: 'percentile(n, 50)', mean: time_weighted(n)}}
        forward: {to: out/months, files: batch, columns: [who, window_start, usual, mean]}`

func (s *story) planFirstHalf() {
	s.Write("plan.yaml", planWorkflow)
	s.Write("known.csv", "who\nana\n")
	s.Write("plan/1.csv", "id,who,ts,n\na,ana,2026-01-01,10\nb,ana,2026-02-15,30\nc,ben,2026-02-01,4\n")
	s.run("plan", workflow.Batches{})
}

func (s *story) planSecondHalf(fixture string) {
	if filepath.Base(fixture) == "formats-1" {
		return
	}
	s.Write("plan.yaml", planWorkflow)
	s.Write("known.csv", "who\nana\nben\n")
	s.Write("plan/2.csv", "id,who,ts,n\nb,ana,2026-02-15,30\nd,ana,2026-02-22,50\n")
	s.run("plan", workflow.Batches{Flush: true})
	_, _, err := s.load("plan").Replay(s.Context(), s.options, workflow.Filter{}, "")
	s.Must(err)
	s.equal("balances", s.Rows("out/running"), "[c,4 d,80]")
	// In February, 14 days of January's 10, 7 of 30 and 7 of 50.
	s.equal("months", s.Rows("out/months"), "[ana,2026-02-01T00:00:00Z,30,25 ben,2026-02-01T00:00:00Z,4,4]")
}
