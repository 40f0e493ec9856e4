package httpapi_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

const header = "phone,kind,n\n"

// pages counts the items of a whole listing, by their JSON.
func (s *server) pages(request, items string) map[string]int {
	s.Helper()
	seen := map[string]int{}
	for from, first := "", true; from != "" || first; first = false {
		var page map[string]json.RawMessage
		var list []json.RawMessage
		s.Must(json.Unmarshal([]byte(s.call(request+"&from="+from, "(?s)200 (.*)")), &page))
		s.Must(json.Unmarshal(page[items], &list))
		for _, item := range list {
			seen[string(item)]++
		}
		from = strings.Trim(string(page["next"]), `"`)
	}
	return seen
}

func (s *server) expectListed(request, items string, want int) {
	s.Helper()
	if seen := s.pages(request, items); len(seen) != want || slices.ContainsFunc(slices.Collect(maps.Values(seen)), func(n int) bool { return n > 1 }) {
		s.Fatalf("%s lists %d, or some twice; want %d", request, len(seen), want)
	}
}

func TestPostedRecordsCountOnceThroughARestartAndARescale(t *testing.T) {
	servedOnBoth(t, func(s *server, o workflow.Options) {
		const post = `POST /workflows/w/records [{"phone": "1", "kind": "end", "n": 5}, {"phone": "2", "kind": "end", "n": "x"}]`
		s.as(enqueuer).call(post, `201 {"file":"posted://`)
		s.awaitBatch("1")
		s.call(post, `200 {"file":"posted://[^"]+","repeat":true}`)
		s.WantRows("out", "1,end,5,1")

		// With its source out of reach the collector takes nothing, so this one is only acknowledged.
		s.Remove("in")
		s.Deliver("in", "")
		s.await("GET /workflows/w", `200 .*"state":"stuck","problems":\["The collector on .* is failing`)
		s.header = http.Header{"Content-Type": {"text/csv; charset=utf-8"}}
		s.call("POST /workflows/w/records \uFEFFPhone;N;Kind\r\n3;7;end\r\n"+strings.Repeat("3;7;end\r\n", 20_000), "201")
		s.stop()
		w, err := workflow.Load(s.Path("w.yaml"))
		s.Must(err)
		o.Data = s.Path(".weir")
		s.Must(w.Rescale(s.Context(), o, 2))
		s.Remove("in")
		s.Mkdir("in")
		s = s.serve(o)
		s.await("GET /workflows/w/batches/2",
			`200 .*"finished":true.*"read":20001,"filtered":0,"rejected":0,"duplicates":20000,`)
		id := s.call("GET /workflows/w/rejects", `200 .*"id":("[^"]+")`)
		s.call(`POST /workflows/w/rejects/correct {"texts": {`+id+`: "{\"phone\": \"2\", \"kind\": \"end\", \"n\": 6}"}}`, "200")
		s.call(`POST /workflows/w/rejects/replay {"all": true}`, `200 {"rejects":1`)
		s.WantRows("out", "1,end,5,1", "2,end,6,2", "3,end,7,3")
	})
}

func TestRepairingAndFlushing(t *testing.T) {
	servedOnBoth(t, func(s *server, _ workflow.Options) {
		s.Deliver("in/a.csv", header+"1,call,1\n1,call,1\n1,call,two\n2,call,three\n3,call\n")
		s.awaitBatch("1")
		group := s.call("GET /workflows/w/rejects/groups",
			`200 {"groups":\[{"group":("n: … is not an int[^"]*"),"rejects":2,.*"rejects":1`)
		s.call(`POST /workflows/w/rejects/correct {"texts": {"b1f1-4": "1,call,2", "b1f1-5": "2,call,x"}}`,
			`409 .*b1f1-5.*not an int`)
		s.call(`POST /workflows/w/rejects/correct {"texts": {"b1f1-4": "1,call,2"}, "note": "by phone"}`, "200")
		s.call(`POST /workflows/w/rejects/replay {"ids": ["b1f1-4"]}`, `200 {"rejects":1,.*"accepted":1,`)
		s.call(`POST /workflows/w/rejects/replay {"ids": ["b1f1-4"]}`, `409 .*already replayed`)
		s.call(`POST /workflows/w/rejects/write-off {"group": `+group+`}`, `200 {"rejects":1}`)
		s.call("GET /workflows/w/rejects/groups", `200 {"groups":\[{"group":"the row has[^}]*}\]`)
		s.call("GET /workflows/w/rejects", `200 {"rejects":\[{[^}]*"id":"b1f1-6"[^}]*}\]`)
		s.call("GET /workflows/w/actions",
			`200 .*"written_off".*"replayed".*"corrected","rejects":1,"names":\["b1f1-\d"\],"of_batches":\[1\],"by":"ana","note":"by phone"`)
		s.call("GET /workflows/w/duplicates", `200 .*"line":3,"raw":"1,call,1"`)
		s.call("GET /workflows/w/sessions?key=1&key=call", `200 .*"name":"total","value":3,`)
		s.call("GET /workflows/w/sessions?key=2", `200 {"sessions":\[\],"searched":1}`)
		s.call("POST /workflows/w/flush", `200 .*"written":1,"open_sessions":0`)
		s.WantRows("out", "1,call,3,1")
		s.call("GET /workflows/w/trace?file=a.csv", `200 .*"outputs":\[{"batch":3`)

		s.Deliver("in/b.csv", header+"4,call,1\n")
		s.await("GET /workflows/w", `200 .*"read":7,.*"open_sessions":1,.*"last_batch":4,.*"open_rejects":1,`)
		s.call("GET /metrics", `(?s)200 .*weir_rejects_open{workflow="w"} 1\n`)
		s.call("GET /workflows/w/history", `200 .*"processed":0\.[0-9]*[1-9]`)
	})
}

func TestPagesListEverythingOnce(t *testing.T) {
	testkit.Long(t)
	s := served(t)
	for batch := range 3 {
		text := header
		for i := range 70 { // some of the rejects span the pieces that they are stored in
			text += fmt.Sprintf("%d-%d,call,1\n%[1]d-%[2]d,call,1\n%s,call,x\n",
				batch, i, strings.Repeat("9", i%7*i*200))
		}
		s.Deliver(fmt.Sprint("in/", batch, ".csv"), text)
		s.awaitBatch(fmt.Sprint(batch + 1))
	}
	s.call(`POST /workflows/w/rejects/write-off {"batch": 2}`, `200 {"rejects":70}`)
	s.call(`POST /workflows/w/rejects/write-off {"ids": ["b3f1-7"]}`, `200 {"rejects":1}`)
	s.expectListed("GET /workflows/w/rejects?limit=9", "rejects", 139)
	s.expectListed("GET /workflows/w/rejects?limit=1&settled=true&latest_first=true", "rejects", 210)
	s.expectListed("GET /workflows/w/duplicates?limit=11", "duplicates", 210)
	s.expectListed("GET /workflows/w/duplicates?limit=11&file=1.csv", "duplicates", 70)
	s.expectListed("GET /workflows/w/sessions?limit=8", "sessions", 210)
	s.expectListed("GET /workflows/w/batches?limit=2", "batches", 3)
	s.expectListed("GET /workflows/w/actions?limit=1", "actions", 2)
	s.expectListed("GET /workflows/w/audit?limit=2", "batches", 3)
	s.expectListed("GET /workflows/w/audit?limit=1", "actions", 2)
	s.expectListed("GET /workflows/w/trace?limit=1&file=1.csv", "inputs", 1)
	s.call("GET /workflows/w/rejects?limit=1&latest_first=true", `200 .*"batch":3`)
}

func TestBadRequestsAboutWorkflows(t *testing.T) {
	s := served(t)
	s.Deliver("in/a.csv", header+"1,call,x\n1,call,1\n")
	s.awaitBatch("1")
	for request, want := range map[string]string{
		"GET /workflows/x":                                            "404 .*no workflow",
		"GET /workflows/w/batches/9":                                  "404 .*the latest is 1",
		"GET /workflows/w/batches?limit=0":                            "400 .*1 to 1000",
		"GET /workflows/w/rejects?from=AAAA":                          "400 .*from",
		"GET /workflows/w/sessions?from=AAAA":                         "400 .*from",
		"GET /workflows/w/audit?from=AAAA":                            "400 .*from",
		"GET /workflows/w/trace?file=a.csv&from=AAAA":                 "400 .*from",
		"GET /workflows/w/rejects?resaon=late":                        "400 .*resaon",
		"GET /workflows/w/trace?file=b.csv":                           "404 .*neither",
		"POST /workflows/w/rejects/write-off":                         "400 .*pick rejects",
		`POST /workflows/w/rejects/write-off {"ids": []}`:             "400 .*pick rejects",
		`POST /workflows/w/rejects/write-off {"id": "b1f1-2"}`:        "400 .*unknown field",
		`POST /workflows/w/rejects/replay {"ids": ["b1f1-9"]}`:        "409 .*no reject",
		"POST /workflows/w/records":                                   "400 .*no record",
		`POST /workflows/w/records [{"phone": 1`:                      "400 .*the body",
		"POST /workflows/w/records " + strings.Repeat(" ", 16000_001): "413 .*limit of 16 MB",
	} {
		if _, err := s.try(request, want); err != nil {
			t.Error(err)
		}
	}
	s.header = http.Header{}
	s.call("POST /workflows/w/records a,b", "415 .*Content-Type")
	s.header.Set("Content-Type", "application/zip")
	s.call("POST /workflows/w/records PK", "415 .*each member")
	s.header.Set("Content-Type", "text/csv")
	s.call("POST /workflows/w/records phone,kind\n1,call", `400 .*the body:1: .*no column \\"n\\"`)
	s.call("GET /workflows/w/audit", `200 .*"open_rejects":1,"rejected_files":\[\]`)
}

func TestAnyNodeAnswersForTheCluster(t *testing.T) {
	o := onKafka(t)
	t.Parallel()
	s := newFolder(t)
	a := s.serve(o)
	b := s.node(workflow.WorkOn, o, "w.yaml")
	c := s.node(workflow.WorkOn, o, "queues.yaml")
	nameOfB := b.await("GET /me", `200 .*"node":"([^"]+)"`)
	c.await("GET /workflows", `200 .*"name":"`+nameOfB+`","role":"worker","active":true.*"problems":\[\]`)
	text := header + "0,call,x\n"
	for i := range 30 {
		text += fmt.Sprint(i, ",call,1\n")
	}
	b.header = http.Header{"Content-Type": {"text/csv"}}
	b.call("POST /workflows/w/records "+text, "201")
	c.awaitBatch("1")
	for _, n := range []*server{a, b, c} {
		n.await("GET /nodes", `200 (.*"api":){3}`)
		n.expectListed("GET /workflows/w/sessions?limit=7", "sessions", 30)
		n.as(watcher).call("GET /workflows/w/sessions", `200 {"sessions":\[(.*"prefix","value":"\[hidden\]"){30}`)
	}
	b.as(enqueuer).await(`POST /queues/q/jobs {"id": "j", "args": {"card": "1"}}`, "20[01]")
	b.call("GET /queues/q/jobs/j", `200 .*"enqueued_by":"shop"`)
	b.as(watcher).call("GET /queues", `200 .*"name":"q","state":"Virtual"`)
	b.as(watcher).call("POST /queues/q/pause", "403")
	b.call(`POST /workflows/w/rejects/write-off {"all": true}`, `200 {"rejects":1}`) // on a node with no collector
	c.call("GET /workflows/w/actions", `200 .*"by":"ana"`)
	c.call("POST /workflows/w/flush", `200 .*"written":30,`)
}

func TestGroupsAreCountedRightOverSeveralRequests(t *testing.T) {
	testkit.Long(t)
	s := served(t)
	s.Deliver("in/a.csv", header+strings.Repeat("1,call,x\n1,call\n", 21_000))
	s.awaitBatch("1")
	s.call(`POST /workflows/w/rejects/write-off {"ids": ["b1f1-2"]}`, "200")
	s.await("GET /workflows/w/rejects/groups", `200 .*"rejects":21000,.*"rejects":20999,.*"others":0}`)
	s.call(`POST /workflows/w/rejects/write-off {"reason": "cells"}`, `200 {"rejects":21000}`)
	s.await("GET /workflows/w/rejects/groups", `200 {"groups":\[{[^}]*"rejects":20999,[^}]*}\],"others":0}`)
}

func TestAPostThatDoesNotFitOneBatchIsInTheNext(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	s := newFolder(t)
	s.Deliver("w.yaml", "{name: w, partition: {max_scale_factor: 1}, collect: {from: in/*.csv, format: csv, poll: 1s}, forward: {to: out}}")
	s = s.serve(workflow.Options{})
	for post := range 3 {
		columns := make([]string, 2500)
		for i := range columns {
			columns[i] = fmt.Sprint("c", post, "x", i)
		}
		s.call("POST /workflows/w/records "+strings.Join(columns, ",")+"\n"+strings.Repeat("1,", len(columns)-1)+"1\n", "201")
	}
	s.await("GET /workflows/w", `200 .*"rejected_files":0,"read":3,.*"written":3`)
}

func TestAWholeKeyFindsItsSessionUnderEveryKindOfRule(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"close: {timeout: 1h}", "close: {idle: 1h}", "window: {size: 1d}", "window: {size: 1d}, close: {idle: 1h}"} {
		s := newFolder(t)
		s.Deliver("w.yaml", "{name: w, partition: {max_scale_factor: 2}, collect: {from: in/*.csv, settle: 0s, fields: {n: decimal, ts: timestamp}}, "+
			"steps: [{aggregate: {by: [who, n], time_field: ts, "+rule+", values: {rows: count()}}}], forward: {to: out}}")
		s.Deliver("in/a.csv", "who,n,ts\nana,1.5,2026-03-01\nana,2,2026-03-01\nben,1.5,2026-03-01\n")
		s = s.serve(workflow.Options{})
		s.awaitBatch("1")
		s.expectListed("GET /workflows/w/sessions?key=ana&key=1.5", "sessions", 1)
		s.expectListed("GET /workflows/w/sessions?key=ana", "sessions", 2)
		s.stop()
	}
}
