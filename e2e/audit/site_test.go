package audit

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
	"example.com/weir/workflow/command"
)

// patience is for a machine under load. No test takes this long when it passes.
const patience = 2 * time.Minute

const asProgram = "AS_WEIR"

// TestMain makes the test binary a user's own build of weir.
func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		register()
		os.Exit(command.Weir())
	}
	m.Run()
}

// site is one test's folder, and the log that its programs run on.
type site struct {
	*testing.T
	dir    string
	env    []string
	kafka  bool
	random *rand.Rand
}

func embedded(t *testing.T) *site {
	t.Helper()
	t.Parallel()
	return &site{T: t, dir: t.TempDir(), env: []string{asProgram + "=1"}, random: rand.New(rand.NewPCG(1, 0))}
}

// withKafka returns the same folder for programs that are given the brokers, or skips the test.
func (s site) withKafka() *site {
	s.Helper()
	c := testkit.Connect(s.T)
	s.env = slices.Concat(s.env, []string{
		"WEIR_BROKERS=" + strings.Join(c.Brokers, ","), "WEIR_TOPIC_PREFIX=" + c.Prefix,
	})
	s.kafka = true
	return &s
}

func onBoth(t *testing.T, test func(*site)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(embedded(t)) })
	t.Run("kafka", func(t *testing.T) { test(embedded(t).withKafka()) })
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// write makes a file appear whole.
func (s *site) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o777))
	s.must(os.WriteFile(path+".tmp", []byte(text), 0o666))
	s.must(os.Rename(path+".tmp", path))
}

// start starts a command. It ends with the test, and its log is shown if that fails.
func (s *site) start(line string) *rig.Process {
	self, err := os.Executable()
	s.must(err)
	p := rig.Start(s.Context(), s.dir, s.env, self, strings.Fields(line)...)
	s.Cleanup(func() {
		status := p.Wait()
		log := p.Stderr.String()
		if strings.Contains(log, "\ngoroutine ") {
			s.Error("a program crashed")
		}
		if s.Failed() && log != "" {
			s.Logf("%s: exit status %d\n%s", line, status, log)
		}
	})
	return p
}

// ends waits for a process to end with one of those statuses, and returns its standard output.
func (s *site) ends(p *rig.Process, statuses ...int) string {
	s.Helper()
	select {
	case <-p.Done():
	case <-time.After(patience):
		s.Fatalf("still running after %s", patience)
	}
	if !slices.Contains(statuses, p.Wait()) {
		s.Fatalf("exit status %d, want %v", p.Wait(), statuses)
	}
	return p.Stdout.String()
}

func (s *site) weir(status int, line string) string {
	s.Helper()
	return s.ends(s.start(line), status)
}

// killUntilDone runs a command again and again, and lets each try live a little longer
// than the last, so that all of its steps are struck. It returns the number of kills.
func (s *site) killUntilDone(line string) (kills int) {
	s.Helper()
	for life := 15 * time.Millisecond; life < patience; life += time.Duration(float64(life) * (0.2 + 0.6*s.random.Float64())) {
		p := s.start(line)
		select {
		case <-time.After(life):
		case <-p.Done():
		}
		if !p.Kill() {
			s.ends(p, 0, 3)
			return kills
		}
		kills++
	}
	s.Fatalf("%s never ends", line)
	return kills
}

// rows returns the sorted rows of a folder's CSV files.
func (s *site) rows(folder string) (rows []string) {
	s.Helper()
	for _, text := range s.read(folder + "/*.csv") {
		rows = append(rows, strings.Split(strings.TrimSpace(text), "\n")[1:]...)
	}
	slices.Sort(rows)
	return rows
}

func (s *site) read(glob string) (texts []string) {
	s.Helper()
	paths, err := filepath.Glob(filepath.Join(s.dir, glob))
	s.must(err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		s.must(err)
		texts = append(texts, string(text))
	}
	return texts
}

// awaitRows waits until a folder has as many rows as are wanted, and compares them.
func (s *site) awaitRows(folder string, want ...string) {
	s.Helper()
	s.must(rig.Until(s.Context(), patience, func() error {
		if got := s.rows(folder); len(got) < len(want) {
			return fmt.Errorf("%s has %d rows of %d", folder, len(got), len(want))
		}
		return nil
	}))
	s.wantRows(folder, want...)
}

func (s *site) wantRows(folder string, want ...string) {
	s.Helper()
	got := s.rows(folder)
	want = slices.Sorted(slices.Values(want))
	for i := range min(len(got), len(want)) {
		equal(s, fmt.Sprint("row ", i, " of ", folder), got[i], want[i])
	}
	equal(s, "rows in "+folder, len(got), len(want))
}

func (s *site) audit(file string) workflow.Audit {
	s.Helper()
	return decode[workflow.Audit](s, s.weir(0, "audit --json "+file))
}

func decode[T any](s *site, text string) (value T) {
	s.Helper()
	s.must(json.Unmarshal([]byte(text), &value))
	return value
}

func equal[T comparable](s *site, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
