package corrections

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
)

const totals = `
name: totals
partition: {max_scale_factor: 2}
collect: {from: in, poll: 50ms, settle: 0s, fields: {n: int}}
steps:
  - dedup: {fields: [id], conflicts: first}
  - aggregate: {values: {n: sum(n)}}
forward: {to: out}
`

func TestRunningNodesGoOnFromACorrection(t *testing.T) {

	s := newSite(testkit.OnKafka(t))
	s.Write("workflow.yaml", totals)
	s.Write("in/a.csv", "id,n\n1,1\n")
	s.Write("in/b.csv", "id,n\n2,2\n")
	worker := s.Start("worker", "workflow.yaml", "--data", "worker")
	collector := s.Start("collector", "workflow.yaml", "--watch", "--data", "collector")
	s.AwaitRows("out", "3")

	// They could not go on with their own file after a rerun with another.
	s.Write("edited.yaml", strings.Replace(totals, "sum(n)", "sum(10 * n)", 1))
	s.Ends(s.Start("weir", "rerun", "edited.yaml"), 2, "stop all such nodes")

	// The worker has had the key in memory.
	s.Weir("back-out", "workflow.yaml", "a.csv")
	s.WantRows("out/_corrections", "3,-1", "2,1")
	s.Deliver("in/c.csv", "id,n\n1,4\n2,8\n")
	s.AwaitRows("out", "3", "4")
	s.Stop(collector)
	s.Stop(worker)
}
