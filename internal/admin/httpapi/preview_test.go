package httpapi_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

const monthsWorkflow = `
name: w
partition: {max_scale_factor: 3}
collect: {from: in/*.csv, settle: 0s, fields: {at: timestamp, n: int, card: {sensitive: true}}}
steps:
  - branches:
      months:
        steps:
          - aggregate: {by: [who], time_field: at, window: 1mo, close: {grace: 60d}, values: {n: sum(n), card: last(card)}}
          - tiers: {quantity: n, prices: [{up_to: 10, price: 0}, {up_to: 100, price: 0.5}]}
        forward: {to: out/months}
      cards:
        steps:
          - aggregate: {by: [card], close: {timeout: 1h}, values: {records: count()}}
        forward: {to: out/cards}`

func TestPreviewCloseAndFlushOfAKey(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, o workflow.Options) {
		t.Parallel()
		s := newFolder(t)
		s.Deliver("w.yaml", monthsWorkflow)
		nodes := []*server{s.serve(o)}
		if o.Kafka.Brokers != nil {
			nodes = append(nodes, s.node(workflow.WorkOn, o, "w.yaml"))
			name := nodes[1].await("GET /me", `200 .*"node":"([^"]+)"`)
			nodes[0].await("GET /workflows", `200 .*"name":"`+name+`","role":"worker","active":true.*"problems":\[\]`)
		}
		var text strings.Builder
		text.WriteString("who,at,n,card\nbig,2026-01-05,101," + card + "\nc7,2026-02-05,12," + card + "\n")
		for i := range 9 {
			fmt.Fprintf(&text, "c%d,2026-01-05,%d,%s\n", i, 10+i, card)
		}
		s.Deliver("in/a.csv", text.String())
		nodes[0].awaitBatch("1")
		const preview = "GET /workflows/w/preview"
		for _, n := range nodes {
			n.await(preview+"?where=who=c7", `200 {"rows":\[{"branch":"months"[^]]*"text":"3.5"}]},{[^]]*"text":"1.0"}]}],"rejects":\[\]}`)
			n.await(preview+"?branch=months", `200 {"rows":\[({"branch":"months"[^]]*]},?){10}],"rejects":\[{[^}]*beyond the last tier`)
			n.expectHidden(watcher, preview, preview+"?where=who=big")
			n.as(watcher).call(preview+"?where=card="+card, "403")
			n.call(preview+"?partition=0", "400")
			n.call(preview+"?where=whom=c7", "400 .*nearest")
		}
		n := nodes[len(nodes)-1]
		n.as(watcher).call(`POST /workflows/w/close {"through": "2026-02-01"}`, "403")
		n.call(`POST /workflows/w/close {}`, "400")
		n.call(`POST /workflows/w/close {"through": "2026-02-01"}`, `200 .*"written":9,"open_sessions":2,"rejected_rows":1`)
		n.call(`POST /workflows/w/flush {"keys": []}`, "400")
		n.call(`POST /workflows/w/flush {"keys": [["c7"]]}`, `200 .*"written":1,"open_sessions":1`)
		n.expectHidden(watcher, "GET /workflows/w/rejects?branch=months")
	}
	t.Run("embedded", func(t *testing.T) { test(t, workflow.Options{}) })
	t.Run("kafka", func(t *testing.T) { test(t, onKafka(t)) })
}

func TestWindowsShowNoSensitiveAnchor(t *testing.T) {
	t.Parallel()
	s := newFolder(t)
	s.Deliver("w.yaml", `
name: w
collect: {from: in/*.csv, settle: 0s, fields: {at: timestamp, born: {type: timestamp, sensitive: true}}}
steps: [aggregate: {by: [who], time_field: at, window: {size: 1y, anchor: born}, values: {n: count()}}]
forward: {to: out}`)
	s = s.serve(workflow.Options{})
	s.Deliver("in/a.csv", "who,at,born\nana,2026-01-05,1980-07-23\n")
	s.awaitBatch("1")
	for _, request := range []string{"GET /workflows/w/preview", "GET /workflows/w/sessions"} {
		s.call(request, "200 .*07-23")
		body := s.as(watcher).call(request, "200 .*")
		s.Assert(!strings.Contains(body, "07-23"), "%s shows an observer %s", request, body)
	}
	s.as(watcher).call("GET /workflows/w/preview?where=window_start=2025-07-23", "403")
}

func TestAPreviewMissesNoRowThatIsBetweenTwoAggregates(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	s := newFolder(t)
	s.Deliver("w.yaml", `
name: w
partition: {max_scale_factor: 2}
collect: {from: in/*.csv, settle: 0s, fields: {at: timestamp}}
steps:
  - aggregate: {by: [who], time_field: at, window: 1d, values: {n: count(), at: max(at)}}
  - aggregate: {by: [who], time_field: at, window: 1mo, values: {n: sum(n)}}
forward: {to: out}`)
	s = s.serve(workflow.Options{CommitInterval: time.Millisecond, MemoryBytes: 1 << 20})
	text := []byte("who,at\n")
	for i := range 10_000 {
		text = fmt.Appendf(text, "c%d,2026-01-05\n", i)
	}
	s.Deliver("in/a.csv", string(text))
	s.awaitBatch("1")
	s.Deliver("in/b.csv", "who,at\nlater,2026-01-07\n")
	s.Until(func() error {
		_, unfinished := s.try("GET /workflows/w/batches/2", `200 .*"finished":true`)
		s.call("GET /workflows/w/preview?where=who=c7", `(200 .*"name":"n","value":1,|503 )`)
		return unfinished
	})
}
