package remote

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
	"example.com/weir/workflow"
)

// patience is for a machine under load. No test takes this long when it passes.
const patience = 2 * time.Minute

var (
	programs string // the folder that they are built in
	build    = sync.OnceValue(func() error { return rig.Build(programs) })
)

func TestMain(m *testing.M) {
	programs = filepath.Join(os.TempDir(), "weir-"+testkit.Name())
	m.Run()
	servertest.StopServers()
	_ = os.RemoveAll(programs) // it is temporary anyway
}

// site is the folder of one test's workflow.yaml, and the log that Weir runs on.
type site struct {
	*testing.T
	dir string
	env []string
}

// embedded returns an empty site. Ask for servers first, so that a skipped test builds nothing.
func embedded(t *testing.T) *site {
	t.Helper()
	must(t, build())
	return &site{T: t, dir: t.TempDir()}
}

// onKafka returns an empty site with topics of its own, or skips the test.
func onKafka(t *testing.T) *site {
	t.Helper()
	c := testkit.Connect(t)
	s := embedded(t)
	s.env = []string{"WEIR_BROKERS=" + strings.Join(c.Brokers, ","), "WEIR_TOPIC_PREFIX=" + c.Prefix}
	return s
}

// logs makes a site on each kind of log.
var logs = map[string]func(*testing.T) *site{"embedded": embedded, "kafka": onKafka}

func (s *site) write(name, text string) {
	s.Helper()
	must(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o666))
}

// start starts weir, which ends with the test.
func (s *site) start(args ...string) *rig.Process {
	p := rig.Start(s.Context(), s.dir, s.env, filepath.Join(programs, "weir"), args...)
	s.Cleanup(func() { p.Wait() })
	return p
}

// weir runs a command that must end with that status.
func (s *site) weir(status int, args ...string) (stdout, stderr string) {
	s.Helper()
	p := s.start(args...)
	defer time.AfterFunc(patience, func() { p.Kill() }).Stop()
	if got := p.Wait(); got != status {
		s.Fatalf("weir %s: exit status %d, want %d:\n%s", strings.Join(args, " "), got, status, p.Stderr.String())
	}
	return p.Stdout.String(), p.Stderr.String()
}

// run is `weir run`, which must end with that status.
func (s *site) run(status int, flags ...string) (summary workflow.Summary) {
	s.Helper()
	stdout, _ := s.weir(status, append([]string{"run", "workflow.yaml", "--json"}, flags...)...)
	must(s, json.Unmarshal([]byte(stdout), &summary))
	return summary
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// says checks that a text holds all the phrases.
func says(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}
