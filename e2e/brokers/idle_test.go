package brokers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"

	"example.com/weir/workflow"
)

const token = "an-admin-token-for-this-test"

var files = map[string]string{
	"w.yaml": "name: w\npartition: {max_scale_factor: 1}\ncollect: {from: in, poll: 100ms}\nforward: {to: out}\n",
	"queues.yaml": "queues:\n  standard: {partitions: 1}\n" +
		"  q: {partitions: 1, handler: {exec: [sh, -c, 'cat >>ran']}}\n",
}

// By default ids expire after a week with no commit.
func (c *cluster) workGoesOnAfterIDsExpire(t *testing.T) {
	h := testkit.Embedded(t)
	var idsWereKnown atomic.Bool
	h.Go(func(ctx context.Context) error {
		return rig.Until(ctx, testkit.Patience, func() error {
			ids, err := c.transactionalIDs(ctx)
			idsWereKnown.Store(len(ids) > 0)
			return errors.Join(err, testkit.Expect(len(ids) > 0, "the server has no transactional id"))
		})
	})
	api := c.serve(h)
	post := func(path, contentType, body string) {
		request := testkit.Request{Method: http.MethodPost, URL: api + path, Token: token, ContentType: contentType, Body: body}
		_, err := request.Expect(t.Context(), http.StatusCreated)
		h.Must(err)
	}
	addJob := func(n int) { post("/queues/q/jobs", "application/json", fmt.Sprintf(`{"args": %d}`, n)) }
	addRecord := func(n int) { post("/workflows/w/records", "text/csv", fmt.Sprintf("n\n%d\n", n)) }
	await := func(wantRows, wantJobs string) {
		testkit.Eventually(t, "the rows", func() string { return strings.Join(h.Rows("out"), "") }, wantRows)
		testkit.Eventually(t, "the jobs", func() string { return strings.Join(strings.Fields(h.Read("ran")), "") }, wantJobs)
	}

	addRecord(1)
	addJob(1)
	await("1", "1")
	h.Until(func() error {
		ids, err := c.transactionalIDs(t.Context())
		return errors.Join(err, testkit.Expect(len(ids) == 0, "the brokers still know %v", ids))
	})
	h.Assert(idsWereKnown.Load(), "no id was there to expire")
	addRecord(2)
	addJob(2)
	await("12", "12")
}

// serve returns the API of a server that is ready.
func (c *cluster) serve(h *testkit.Harness) string {
	h.Mkdir("in")
	h.Write("ran", "")
	var paths []string
	for name, text := range files {
		h.Write(name, text)
		paths = append(paths, h.Path(name))
	}
	listening := make(chan string, 1)
	o := workflow.Options{
		Kafka: workflow.Kafka{Brokers: c.Brokers, TopicPrefix: "idle", MinInSync: 1},
		Node: workflow.Node{
			Listen: "127.0.0.1:0", AdminToken: token, Listening: func(url string) { listening <- url },
		},
	}
	h.Go(func(ctx context.Context) error {
		defer close(listening)
		if err := workflow.Serve(ctx, o, paths...); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	api := <-listening + "/api/v1"
	for _, path := range []string{"/workflows/w/rejects", "/queues/q/jobs"} {
		h.Until(func() error {
			_, err := testkit.Request{URL: api + path, Token: token}.Expect(h.Context(), http.StatusOK)
			return err
		})
	}
	return api
}

// transactionalIDs returns those of the server's that the brokers know.
func (c *cluster) transactionalIDs(ctx context.Context) ([]string, error) {
	known, err := c.Admin.ListTransactions(ctx, nil, nil)
	isOthers := func(id string) bool { return !strings.HasPrefix(id, "idle.") }
	return slices.DeleteFunc(known.TransactionalIDs(), isOthers), err
}
