package e2e

import (
	"strings"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/workflow"
)

const workflowFile = "workflow.yaml"

// harness runs the programs on workflowFile.
type harness struct{ *testkit.Harness }

func embedded(t *testing.T) *harness {
	testkit.Long(t)
	return &harness{testkit.Embedded(t)}
}

func onKafka(t *testing.T) *harness { return &harness{testkit.OnKafka(t)} }

func onBoth(t *testing.T, test func(*harness)) {
	testkit.Long(t)
	testkit.OnBoth(t, func(h *testkit.Harness) { test(&harness{h}) })
}

func onEvery(t *testing.T, test func(*harness)) {
	testkit.Long(t)
	testkit.OnEvery(t, func(h *testkit.Harness) { test(&harness{h}) })
}

// run is `weir run`, which must succeed.
func (h *harness) run(flags ...string) workflow.Summary {
	h.Helper()
	args := append([]string{"run", workflowFile, "--json"}, flags...)
	return testkit.Decode[workflow.Summary](h, h.Weir(args...))
}

// edit replaces text in the workflow file.
func (h *harness) edit(old, replacement string) {
	h.Helper()
	text := h.Read(workflowFile)
	testkit.MustContain(h, text, old)
	h.Write(workflowFile, strings.Replace(text, old, replacement, 1))
}

// get returns the status and the body of a page.
func (h *harness) get(url, token string) (status int, body string) {
	h.Helper()
	status, body, err := testkit.Request{URL: url, Token: token}.Do(h.Context())
	h.Must(err)
	return status, body
}
