package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

// patience is for a machine under load. No test takes this long when it passes.
const patience = 2 * time.Minute

const workflowFile = "workflow.yaml"

var programs string // the folder that they are built in

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "weir-e2e-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(programs) }()
	m.Run()
}

var build = sync.OnceValue(func() error {
	// go test keeps a result until something that the test looked at changes.
	_ = filepath.WalkDir(rig.Root(), func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
	return rig.Build(programs)
})

// site is one test's folder, and the log that its programs run on.
type site struct {
	*testing.T
	dir     string
	env     []string
	cluster *testkit.Cluster // nil when embedded
}

// embedded returns an empty site. The test runs in parallel with others.
func embedded(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	s.must(build())
	return s
}

// onKafka returns an empty site with topics of its own, or skips the test.
func onKafka(t *testing.T) *site {
	t.Helper()
	testkit.Brokers(t)
	return embedded(t).withKafka()
}

// withKafka returns the same folder, for programs that are given the brokers.
func (s *site) withKafka() *site {
	s.Helper()
	c := testkit.Connect(s.T)
	env := []string{"WEIR_BROKERS=" + strings.Join(c.Brokers, ","), "WEIR_TOPIC_PREFIX=" + c.Prefix}
	return &site{T: s.T, dir: s.dir, env: slices.Concat(s.env, env), cluster: c}
}

// onBoth runs a test embedded and on Kafka.
func onBoth(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(embedded(t)) })
	t.Run("kafka", func(t *testing.T) { test(onKafka(t)) })
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) until(condition func() error) {
	s.Helper()
	s.must(rig.Until(s.Context(), patience, condition))
}

// expect makes a condition for until or must.
func expect(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) {
	s.Helper()
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o666))
}

func (s *site) read(path string) string {
	s.Helper()
	text, err := os.ReadFile(path)
	s.must(err)
	return string(text)
}

// start starts weir, collector or worker in the site's folder.
func (s *site) start(program string, args ...string) *rig.Process {
	return s.startAt(filepath.Join(programs, program), args...)
}

// startAt starts any program. It ends with the test, and its log is shown if that fails.
func (s *site) startAt(path string, args ...string) *rig.Process {
	p := rig.Start(s.Context(), s.dir, s.env, path, args...)
	s.Cleanup(func() {
		status := p.Wait()
		log := p.Stderr.String()
		if strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
			s.Error("a program crashed")
		}
		if s.Failed() && log != "" {
			s.Logf("%s %s: exit status %d\n%s", filepath.Base(path), strings.Join(args, " "), status, log)
		}
	})
	return p
}

// wait returns a process's exit status.
func (s *site) wait(p *rig.Process) int {
	s.Helper()
	select {
	case <-p.Done():
	case <-time.After(patience):
		s.Fatalf("still running after %s:\n%s", patience, p.Stderr.String())
	}
	return p.Wait()
}

// ends waits for a process to end with that status, and returns its standard output.
func (s *site) ends(p *rig.Process, status int) string {
	s.Helper()
	if got := s.wait(p); got != status {
		s.Fatalf("exit status %d, want %d:\n%s", got, status, p.Stderr.String())
	}
	return p.Stdout.String()
}

// weir runs a command that must succeed, and returns its standard output.
func (s *site) weir(args ...string) string {
	s.Helper()
	return s.ends(s.start("weir", args...), 0)
}

// fails waits for a process to end with that status, having said all the phrases.
func (s *site) fails(p *rig.Process, status int, phrases ...string) {
	s.Helper()
	s.ends(p, status)
	s.must(says(p.Stderr.String(), phrases...))
}

func says(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
	return nil
}

// run is `weir run`, which must succeed.
func (s *site) run(flags ...string) workflow.Summary {
	s.Helper()
	return decode[workflow.Summary](s, s.weir(append([]string{"run", workflowFile, "--json"}, flags...)...))
}

func decode[T any](s *site, text string) (value T) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.Fatalf("%v in %q", err, text)
	}
	return value
}

// decodeLines decodes each whole line that is a JSON object.
func decodeLines[T any](s *site, text string) (values []T) {
	s.Helper()
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			values = append(values, decode[T](s, line))
		}
	}
	return values
}

func equal[T comparable](s *site, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}
