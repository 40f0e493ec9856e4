package httpapi_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

const postTen = "POST /workflows/w/records who,n\nana,10\n"

// forPosts returns a folder whose workflow has no dedup, so that every record that is read is billed.
func forPosts(t *testing.T) *server {
	s := newFolder(t)
	s.Deliver("w.yaml", "{name: w, partition: {max_scale_factor: 1}, collect: {from: in/*, format: csv, fields: {n: int}}, forward: {to: out}}")
	return s
}

func (s *server) withKey(key string) *server {
	keyed := s.as(enqueuer)
	keyed.header = http.Header{"Idempotency-Key": {key}}
	return keyed
}

// expectCounted posts one more record. Once that is written, so is all that came before it.
func (s *server) expectCounted(records int) {
	s.Helper()
	file := s.call(fmt.Sprint("POST /workflows/w/records who,n\nlast,", records), `201 {"file":"([^"]+)"}`)
	batch := s.await("GET /workflows/w/trace?file="+file, `200 .*"batch":(\d+)`)
	s.awaitBatch(batch)
	written := strings.Count(strings.Join(s.Rows("out"), "\n"), "ana,")
	if written != records {
		s.Errorf("%d records were counted, want %d", written, records)
	}
}

func TestAlikePostsCountOnceForEachKey(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, o workflow.Options) {
		t.Parallel()
		folder := forPosts(t)
		s := folder.serve(o)
		first := s.withKey("a").call(postTen, `201 {"file":"([^"]+)"}`)
		repeat := `200 {"file":"` + regexp.QuoteMeta(first) + `","repeat":true}`
		s.withKey("a").call(postTen, repeat)
		s.call(postTen, repeat)
		s.withKey("b").call(postTen, "201")
		s.withKey("a").call(postTen+"ana,5\n", "409 .*came earlier with other records, as "+regexp.QuoteMeta(first))
		s.withKey("").call(postTen, "400 .*exactly one value")
		s.expectCounted(2)

		s.stop()
		s = folder.serve(o)
		s.withKey(`"a"`).call(postTen, repeat)
		s.withKey("c").call(postTen, "201")
		s.expectCounted(3)
	}
	t.Run("embedded", func(t *testing.T) { test(t, workflow.Options{}) })
	t.Run("kafka", func(t *testing.T) { test(t, onKafka(t)) })
}

// race sends eight posts at once, and returns their statuses in order.
func race(nodes []*server, post func(node *server, i int) int) string {
	statuses := make([]int, 8)
	var posting sync.WaitGroup
	for i := range statuses {
		posting.Go(func() { statuses[i] = post(nodes[i%len(nodes)], i) })
	}
	posting.Wait()
	slices.Sort(statuses)
	return fmt.Sprint(statuses)
}

func TestOfRepeatsThatComeAtOnceOneIsAdded(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, nodes ...*server) {
		const rounds = 3
		for round := range rounds {
			key := fmt.Sprint(round)
			for _, c := range []struct {
				post func(*server, int) int
				want string
			}{
				{
					func(n *server, _ int) int { return n.withKey("same" + key).statusOf(postTen) },
					"[200 200 200 200 200 200 200 201]",
				},
				{
					func(n *server, _ int) int { return n.statusOf("POST /workflows/w/records who,n\nana," + key) },
					"[200 200 200 200 200 200 200 201]",
				},
				{func(n *server, i int) int {
					return n.withKey("reused" + key).statusOf(fmt.Sprint("POST /workflows/w/records who,n\nana,", 100+i))
				}, "[201 409 409 409 409 409 409 409]"},
			} {
				if got := race(nodes, c.post); got != c.want {
					t.Errorf("the statuses are %s, want %s", got, c.want)
				}
			}
		}
		nodes[0].expectCounted(3 * rounds)
	}
	t.Run("embedded", func(t *testing.T) { test(t, forPosts(t).serve(workflow.Options{})) })
	t.Run("kafka", func(t *testing.T) {
		o := onKafka(t)
		folder := forPosts(t)
		first := folder.serve(o)
		second := folder.node(workflow.WorkOn, o, "w.yaml")
		second.await("GET /workflows/w", "200")
		test(t, first, second)
	})
}

// blockSource keeps the collector from taking anything until the call that it returns.
func (s *server) blockSource() (unblock func()) {
	in := s.Path("in")
	s.Must(os.Remove(in))
	s.Deliver("in", "")
	s.await("GET /workflows/w", `200 .*"state":"stuck"`)
	return func() {
		s.Must(os.Remove(in))
		s.Must(os.Mkdir(in, 0o777))
	}
}

func TestAFlushTakesInWhatWasPostedBeforeIt(t *testing.T) {
	servedOnBoth(t, func(s *server, _ workflow.Options) {
		s.call(`POST /workflows/w/records {"phone": "1", "kind": "call", "n": 5}`, "201")
		s.awaitBatch("1")
		s.blockSource()
		s.call(`POST /workflows/w/records {"phone": "1", "kind": "call", "n": 7}`, "201")
		s.call("POST /workflows/w/flush", "200")
		s.WantRows("out", "1,call,12,1")
	})
}

func TestAPostThatCannotBeReadCanBeDroppedAndPostedAgain(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	folder := forPosts(t)
	s := folder.serve(workflow.Options{})
	unblock := s.blockSource()
	file := s.withKey("a").call(postTen, `201 {"file":"([^"]+)"}`)
	s.stop()
	unblock()
	folder.Deliver("w.yaml", "{name: w, partition: {max_scale_factor: 1}, collect: {from: in/*, format: csv, fields: {sum: int}}, forward: {to: out}}")
	s = folder.serve(workflow.Options{})
	s.await("GET /workflows/w/rejects/files", "200 .*"+regexp.QuoteMeta(file)+".*write-off --file")

	s.call(`POST /workflows/w/rejects/write-off {"all": true}`, `200 {"rejects":0}`)
	s.call(`POST /workflows/w/rejects/write-off {"file": "`+file+`", "note": "old format"}`, `200 {"rejects":1}`)
	s.call("GET /workflows/w/audit", `200 .*"rejected_files":\[\]`)
	s.call("GET /workflows/w/actions", `200 .*"by":"ana","note":"dropped `+regexp.QuoteMeta(file)+`: old format"`)
	s.withKey("a").call("POST /workflows/w/records who,sum\nana,10\n", "201")
	s.awaitBatch("1")
	s.call("GET /workflows/w/audit", `200 .*"rejected_files":\[\]`)
}
