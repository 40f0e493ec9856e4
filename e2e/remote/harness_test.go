package remote

import (
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/workflow"
)

func TestMain(m *testing.M) {
	defer servertest.StopServers()
	m.Run()
}

// harness runs weir on workflow.yaml.
type harness struct{ *testkit.Harness }

func embedded(t *testing.T) *harness { return &harness{testkit.New(t)} }
func onKafka(t *testing.T) *harness  { return &harness{testkit.New(t).WithKafka()} }

// logs makes a harness on each kind of log.
var logs = map[string]func(*testing.T) *harness{"embedded": embedded, "kafka": onKafka}

// weir runs a command that must end with that status.
func (h *harness) weir(status int, args ...string) (stdout, stderr string) {
	h.Helper()
	p := h.Start("weir", args...)
	stdout = h.Ends(p, status)
	return stdout, p.Stderr.String()
}

// run is `weir run`, which must end with that status.
func (h *harness) run(status int, flags ...string) workflow.Summary {
	h.Helper()
	stdout, _ := h.weir(status, append([]string{"run", "workflow.yaml", "--json"}, flags...)...)
	return testkit.Decode[workflow.Summary](h, stdout)
}

// killUntilDone kills `weir run` all along its course, and returns the number of kills.
func (h *harness) killUntilDone() int {
	h.Helper()
	args := append([]string{"run", "workflow.yaml"}, testkit.CommitOften...)
	return h.KillUntilDone(func() *rig.Process { return h.Start("weir", args...) }, 0)
}
