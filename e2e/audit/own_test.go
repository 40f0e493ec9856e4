package audit

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"example.com/weir/workflow"
)

func register() {
	workflow.RegisterStep("share", func(map[string]string) (workflow.Step, error) {
		return workflow.Step{
			Reads:  []workflow.Field{{Name: "product", Type: workflow.Int}},
			Writes: []workflow.Field{{Name: "share", Type: workflow.Int}},
			Run: func(r workflow.Record) error {
				r["share"] = 600 / r["product"].(int64)
				return nil
			},
		}, nil
	})
	workflow.RegisterAggregator("product", workflow.Aggregator[int64]{
		Result: workflow.Int,
		Start:  func(value any) (int64, error) { return value.(int64), nil },
		Merge:  func(a, b int64) int64 { return a * b },
		Finish: func(product int64) any { return product },
	})
}

func TestAnOwnWorkerKeepsItsStateAndOutlivesAPanic(t *testing.T) {
	h := onKafka(t)
	h.Deliver("w.yaml", `
name: own
partition: {max_scale_factor: 1}
collect: {from: in, fields: {ts: timestamp, n: int}}
steps:
  - aggregate: {by: key, time_field: ts, window: 1d, values: {product: product(n)}}
  - share:
forward: {to: out, columns: [key, share]}
`)
	h.Deliver("in/a.csv", "key,ts,n\na,2024-03-01,2\nb,2024-03-01,0\nc,2024-03-01,5\n")
	h.weir(0, "run w.yaml --workers 1")

	worker := h.start("worker w.yaml --data empty")
	h.Deliver("in/b.csv", "key,ts,n\na,2024-03-01,3\nb,2024-03-02,4\n")
	h.weir(3, "collector w.yaml --wait")
	h.weir(0, "flush w.yaml")
	h.WantRows("out", "a,100", "b,150", "c,120")
	reason, _, _ := strings.Cut(h.weir(0, "rejects list w.yaml"), " [")
	testkit.Equal(h, "the reject", reason, "share: panic: runtime error: integer divide by zero")
	h.Stop(worker)
}
