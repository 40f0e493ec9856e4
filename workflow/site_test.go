package workflow_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/weir/workflow"
)

// site is a folder with a workflow that runs embedded, on a clock of the test's own.
type site struct {
	*testing.T
	*workflow.Workflow
	dir string
	now time.Time
}

func newSite(t *testing.T, text string) *site {
	t.Helper()
	s := &site{T: t, dir: t.TempDir(), now: time.Date(2024, 3, 10, 0, 0, 0, 0, time.UTC)}
	s.must(s.load(text))
	return s
}

func (s *site) load(text string) (err error) {
	s.write("w.yaml", text)
	s.Workflow, err = workflow.Load(filepath.Join(s.dir, "w.yaml"))
	return err
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.Helper()
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o777))
	s.must(os.WriteFile(path, []byte(text), 0o666))
}

func (s *site) options() workflow.Options {
	return workflow.Options{Now: func() time.Time { return s.now }}
}

func (s *site) run() workflow.Summary {
	s.Helper()
	summary, err := s.Workflow.Run(s.Context(), s.options(), workflow.Batches{})
	s.must(err)
	return summary
}

// wantRows takes the rows of all CSV files in out, in any order.
func (s *site) wantRows(want ...string) {
	s.Helper()
	paths, err := filepath.Glob(filepath.Join(s.dir, "out", "*.csv"))
	s.must(err)
	var got []string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		s.must(err)
		got = append(got, strings.Split(strings.TrimSpace(string(text)), "\n")[1:]...)
	}
	s.same("rows", got, want)
}

// wantRejects takes the rejects that are not settled, in any order.
func (s *site) wantRejects(want ...string) {
	s.Helper()
	var got []string
	s.must(s.Rejects(s.Context(), s.options(), workflow.Filter{}, func(r workflow.Reject) error {
		if !r.Settled() {
			got = append(got, r.String())
		}
		return nil
	}))
	s.same("rejects", got, want)
}

func (s *site) same(what string, got, want []string) {
	s.Helper()
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.Fatalf("the %s are\n%s\nwant\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
