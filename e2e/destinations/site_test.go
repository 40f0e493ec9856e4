package destinations

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/internal/testkit/servertest"
)

const (
	patience = 2 * time.Minute // for a machine under load
	poll     = 50 * time.Millisecond
)

var (
	programs = filepath.Join(os.TempDir(), "weir-"+testkit.Name())
	build    = sync.OnceValue(func() error { return rig.Build(programs) })
)

func TestMain(m *testing.M) {
	m.Run()
	servertest.StopServers()
	_ = os.RemoveAll(programs) // it is temporary anyway
}

// site is the folder of one test's w.yaml.
type site struct {
	*testing.T
	local
	name string
	env  []string
	rows int // in the input so far
}

func newSite(t *testing.T) *site {
	return &site{T: t, local: local{t, t.TempDir()}, name: testkit.Name()}
}

func (s *site) onKafka() *site {
	c := testkit.Connect(s)
	s.env = []string{"WEIR_BROKERS=" + strings.Join(c.Brokers, ","), "WEIR_TOPIC_PREFIX=" + c.Prefix}
	return s
}

// workflow writes one that reads in/, with further lines.
func (s *site) workflow(partitions int, lines ...string) {
	s.Write("w.yaml", fmt.Sprintf("name: %s\npartition: {max_scale_factor: %d}\n"+
		"collect: {from: in, settle: 0s, fields: {amount: decimal}}\n%s\n",
		s.name, partitions, strings.Join(lines, "\n")))
}

// addRows adds a file of rows whose ids count on.
func (s *site) addRows(n int) {
	text := []byte("id,region,amount\n")
	for end := s.rows + n; s.rows < end; s.rows++ {
		text = fmt.Appendf(text, "%d,r%d,%d.50\n", s.rows, s.rows%2, s.rows)
	}
	s.Write(fmt.Sprintf("in/%09d.csv", s.rows), string(text))
}

func (s *site) start(program string, args ...string) *rig.Process {
	must(s, build())
	p := rig.Start(s.Context(), s.dir, s.env, filepath.Join(programs, program), args...)
	s.Cleanup(func() { p.Wait() })
	return p
}

// ends returns all that a process has printed.
func (s *site) ends(p *rig.Process, status int) string {
	s.Helper()
	defer time.AfterFunc(patience, func() { p.Kill() }).Stop()
	if got := p.Wait(); got != status {
		s.Fatalf("exit status %d, want %d:\n%s", got, status, p.Stderr.String())
	}
	return p.Stdout.String() + p.Stderr.String()
}

// weir runs a command on the workflow, which must end with that status and print the phrases.
func (s *site) weir(status int, command string, phrases ...string) {
	s.Helper()
	words := strings.Fields(command)
	says(s, s.ends(s.start("weir", slices.Insert(words, 1, "w.yaml")...), status), phrases...)
}

func says(t testing.TB, text string, phrases ...string) {
	t.Helper()
	if i := slices.IndexFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) }); i >= 0 {
		t.Errorf("%q is not in:\n%s", phrases[i], text)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachOnce returns an error unless the ids are those from 0 up to n.
func eachOnce(ids []string, n int) error {
	counts := map[string]int{}
	for _, id := range ids {
		counts[id]++
	}
	for id := range n {
		if count := counts[strconv.Itoa(id)]; count != 1 {
			return fmt.Errorf("row %d came %d times, among %d rows where %d are wanted", id, count, len(ids), n)
		}
	}
	if len(ids) != n {
		return fmt.Errorf("got %d rows, want %d", len(ids), n)
	}
	return nil
}

// until is for Kafka, where a commit shows a moment after it is made.
func (s *site) until(condition func() error) {
	s.Helper()
	must(s, rig.Until(s.Context(), patience/4, condition))
}
