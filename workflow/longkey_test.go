package workflow_test

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

// Each run on Kafka has an empty cache, so the state comes back from the topic.
func TestAValueLargerThanAKafkaMessage(t *testing.T) {
	const text = `name: long
partition: {max_scale_factor: 1}
collect: {from: in, fields: {n: int}}
steps:
  - dedup: {fields: [user, id]}
  - aggregate: {by: [user], close: {when: id == "stop"}, values: {n: sum(n), pages: count_distinct(page)}}
forward: {to: out, columns: [n, pages]}
`
	long := strings.Repeat("x", 1_100_000)
	testkit.OnBoth(t, func(on *testkit.Harness) {
		h := newHarness(on.T, text)
		run := func(name string, rows ...string) {
			h.Write("in/"+name, "user,id,page,n\n"+strings.ReplaceAll(strings.Join(rows, "\n"), "~", long)+"\n")
			o := h.options()
			if !on.IsEmbedded() {
				o.Kafka = workflow.Kafka{Brokers: on.Cluster.Brokers, TopicPrefix: on.Cluster.Prefix}
				o.Data = h.TempDir()
			}
			_, err := h.Run(h.Context(), o, workflow.Batches{})
			h.Must(err)
		}
		run("1.csv", "~a,start,~1,1", "~b,start,~1,20")
		run("2.csv", "~a,start,~1,1", "~a,stop,~2,300", "~b,stop,~1,4000")
		h.WantRows("out", "301,2", "4020,1")
		h.wantRejects()
	})
}
