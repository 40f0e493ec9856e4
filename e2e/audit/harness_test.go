package audit

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
	"example.com/weir/workflow/command"
)

// The variables by which a test steers the test binary that it starts.
const asProgram, armed = "AS_WEIR", "TRIPWIRE_ARMED"

var commitOften = " " + strings.Join(testkit.CommitOften, " ")

// TestMain makes the test binary a user's own build of weir.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		register()
		workflow.RegisterStep("tripwire", tripwire)
		os.Exit(command.Weir())
	}
	m.Run()
}

// tripwire is a step that changes nothing, or kills its process if it is armed.
// After an aggregate it meets rows only at the end of a batch, before they are published.
func tripwire(map[string]string) (workflow.Step, error) {
	kills := os.Getenv(armed) != ""
	return workflow.Step{Run: func(workflow.Record) error {
		if kills {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return nil
	}}, nil
}

// harness runs that build of weir. Its commands are lines of words.
type harness struct{ *testkit.Harness }

func newHarness(h *testkit.Harness) *harness {
	testkit.Long(h)
	h.Env = append(h.Env, asProgram+"=1")
	return &harness{h}
}

func embedded(t *testing.T) *harness   { return newHarness(testkit.Embedded(t)) }
func onKafka(t *testing.T) *harness    { return newHarness(testkit.OnKafka(t)) }
func (h *harness) withKafka() *harness { return &harness{h.WithKafka()} }

func onBoth(t *testing.T, test func(*harness)) {
	testkit.OnBoth(t, func(h *testkit.Harness) { test(newHarness(h)) })
}

func (h *harness) start(line string) *rig.Process {
	self, err := os.Executable()
	h.Must(err)
	return h.StartAt(self, strings.Fields(line)...)
}

// weir runs a command that must end with that status, and returns its standard output.
func (h *harness) weir(status int, line string) string {
	h.Helper()
	return h.Ends(h.start(line), status)
}

// killAtTripwire runs a command until the tripwire in its workflow file kills it.
func (h *harness) killAtTripwire(line, file string) {
	h.Helper()
	doomed := *h.Harness
	doomed.Env = slices.Concat(h.Env, []string{armed + "=1"})
	const killed = -1
	(&harness{&doomed}).weir(killed, line)
	h.checkHalfDone(file)
}

// killMidway starts a slow run, and kills it once it has committed some records and has others waiting.
func (h *harness) killMidway(file string) {
	h.Helper()
	const slowly = " --max-rate 4000 --memory 100kB --commit-interval 5ms"
	p := h.start("run " + file + slowly + " --watch --listen 127.0.0.1:0 --log-level debug")
	h.AwaitLog(p, "began a batch")
	h.Until(func() error {
		status := testkit.Decode[workflow.Status](h, h.weir(0, "status --json "+file))
		hasCommitted := !slices.Equal(status.Load, status.Lag)
		return testkit.Expect(hasCommitted && status.Backlog > 0, "the status is %+v", status)
	})
	h.Kill(p)
	h.checkHalfDone(file)
}

// checkHalfDone ends the test unless the latest batch has begun and has not finished.
func (h *harness) checkHalfDone(file string) {
	h.Helper()
	batches := h.audit(file).Batches
	h.Assert(len(batches) > 0 && !batches[len(batches)-1].Finished, "%s was killed outside a batch", file)
}

// killUntilDone kills a command all along its course, until it ends with or without rejects.
func (h *harness) killUntilDone(line string) {
	h.Helper()
	h.KillUntilDone(func() *rig.Process { return h.start(line) }, 0, 3)
}

func (h *harness) audit(file string) workflow.Audit {
	h.Helper()
	return testkit.Decode[workflow.Audit](h, h.weir(0, "audit --json "+file))
}
