package brokers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/testkit"

	"github.com/twmb/franz-go/pkg/kadm"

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
	c.awaitExpiry(t)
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

// awaitExpiry returns once the brokers know none of the server's transactional ids.
func (c *cluster) awaitExpiry(t *testing.T) {
	testkit.Until(t, func() error {
		known, err := c.Admin.ListTransactions(t.Context(), nil, nil)
		isOurs := func(txn kadm.ListedTransaction) bool { return strings.HasPrefix(txn.TxnID, "idle.") }
		if slices.ContainsFunc(known.Sorted(), isOurs) {
			return fmt.Errorf("the brokers still know %v", known.TransactionalIDs())
		}
		return err
	})
}
