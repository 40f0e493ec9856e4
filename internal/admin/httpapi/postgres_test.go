package httpapi_test

import (
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

func TestNodesOnPostgresFindEachOtherRelayAndShareLogouts(t *testing.T) {
	database := workflow.Secret(testkit.Postgres(t))
	t.Parallel()
	folder := newFolder(t)
	folder.Deliver("other.yaml", "queues: {standard: {partitions: 1}}")
	first := folder.node(workflow.Serve, workflow.Options{Database: database, Data: t.TempDir()}, "queues.yaml")
	second := folder.node(workflow.WorkOn, workflow.Options{Database: database, Data: t.TempDir()}, "other.yaml")
	second.await("GET /nodes", `200 .*"role":"server"`)
	first.await("GET /nodes", `200 .*"role":"worker"`)

	// Only the first has the queue's settings, which take the key from the arguments.
	second.await(`POST /queues/q/jobs {"id": "a", "args": {"card": "7"}}`, "20")
	first.await("GET /queues/q/jobs/a", `200 .*"key":"7"`)

	here := first.logIn(watcher)
	there := here.at(second)
	there.call("GET /queues/q", `200 .*"state":"Virtual"`)
	here.call("POST /logout", "401")
	there.call("GET /me", "401")
}
