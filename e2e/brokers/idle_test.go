package brokers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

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
	t.Parallel()
	dir := t.TempDir()
	api := c.serve(t, dir)
	addJob := func(n int) { post(t, api+"/queues/q/jobs", "application/json", fmt.Sprintf(`{"args": %d}`, n)) }
	addRecord := func(n int) { post(t, api+"/workflows/w/records", "text/csv", fmt.Sprintf("n\n%d\n", n)) }
	await := func(wantRows, wantJobs string) {
		must(t, rig.Until(t.Context(), patience, func() error {
			var rows []string
			paths, _ := filepath.Glob(filepath.Join(dir, "out", "*.csv"))
			for _, path := range paths {
				text, err := os.ReadFile(path)
				must(t, err)
				rows = append(rows, strings.Fields(string(text))[1:]...)
			}
			ran, _ := os.ReadFile(filepath.Join(dir, "ran"))
			if got := strings.Join(strings.Fields(string(ran)), ""); strings.Join(rows, "") != wantRows || got != wantJobs {
				return fmt.Errorf("got the rows %q and the jobs %q", rows, got)
			}
			return nil
		}))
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
func (c *cluster) serve(t *testing.T, dir string) string {
	must(t, os.Mkdir(filepath.Join(dir, "in"), 0o700))
	var paths []string
	for name, text := range files {
		paths = append(paths, filepath.Join(dir, name))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	listening, ended := make(chan string, 1), make(chan error, 1)
	o := workflow.Options{
		Kafka: workflow.Kafka{Brokers: c.brokers, TopicPrefix: "idle", MinInSync: 1},
		Node: workflow.Node{
			Listen: "127.0.0.1:0", AdminToken: token, Listening: func(url string) { listening <- url },
		},
	}
	go func() {
		ended <- workflow.Serve(t.Context(), o, paths...)
		close(listening)
	}()
	t.Cleanup(func() {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			must(t, err)
		}
	})
	api := <-listening + "/api/v1"
	must(t, rig.Until(t.Context(), patience, func() error {
		return errors.Join(
			call(t, http.MethodGet, api+"/workflows/w/rejects", "", "", http.StatusOK),
			call(t, http.MethodGet, api+"/queues/q/jobs", "", "", http.StatusOK))
	}))
	return api
}

// awaitExpiry returns once the brokers know none of the server's transactional ids.
func (c *cluster) awaitExpiry(t *testing.T) {
	must(t, rig.Until(t.Context(), patience, func() error {
		known, err := c.admin.ListTransactions(t.Context(), nil, nil)
		isOurs := func(txn kadm.ListedTransaction) bool { return strings.HasPrefix(txn.TxnID, "idle.") }
		if slices.ContainsFunc(known.Sorted(), isOurs) {
			return fmt.Errorf("the brokers still know %v", known.TransactionalIDs())
		}
		return err
	}))
}

func post(t *testing.T, url, contentType, body string) {
	t.Helper()
	must(t, call(t, http.MethodPost, url, contentType, body, http.StatusCreated))
}

func call(t *testing.T, method, url, contentType, body string, wantStatus int) error {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != wantStatus {
		err = fmt.Errorf("%s: got %s, want %d: %s", url, response.Status, wantStatus, answer)
	}
	return errors.Join(err, response.Body.Close())
}
