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
	tell := func(s *site, kafka workflow.Kafka) {
		run := func(name string, rows ...string) {
			s.write("in/"+name, "user,id,page,n\n"+strings.ReplaceAll(strings.Join(rows, "\n"), "~", long)+"\n")
			o := s.options()
			if kafka.Brokers != nil {
				o.Kafka, o.Data = kafka, s.TempDir()
			}
			_, err := s.Workflow.Run(s.Context(), o, workflow.Batches{})
			s.must(err)
		}
		run("1.csv", "~a,start,~1,1", "~b,start,~1,20")
		run("2.csv", "~a,start,~1,1", "~a,stop,~2,300", "~b,stop,~1,4000")
		s.wantRows("301,2", "4020,1")
		s.wantRejects()
	}
	t.Run("embedded", func(t *testing.T) { tell(newSite(t, text), workflow.Kafka{}) })
	t.Run("kafka", func(t *testing.T) {
		cluster := testkit.Connect(t)
		tell(newSite(t, text), workflow.Kafka{Brokers: cluster.Brokers, TopicPrefix: cluster.Prefix})
	})
}
