package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/rig"
	"example.com/weir/workflow"
)

// copyExample copies a folder under examples, without what a run there has left.
func (s *site) copyExample(name string) {
	s.Helper()
	s.must(os.CopyFS(s.dir, os.DirFS(filepath.Join(rig.Root(), "examples", name))))
	s.must(os.RemoveAll(s.path(".weir")))
	s.must(os.RemoveAll(s.path("out")))
}

func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	found := 0
	err := fs.WalkDir(os.DirFS(filepath.Join(rig.Root(), "examples")), ".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Base(path) == workflowFile {
			found++
			t.Run(filepath.Dir(path), func(t *testing.T) {
				s := embedded(t)
				s.copyExample(filepath.Dir(path))
				summary := s.run()
				s.must(expect(summary.Read > 0 && summary.Written > 0, "it did nothing: %#v", summary))
			})
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d examples: %v", found, err)
	}
}

func TestUsageExample(t *testing.T) {
	onBoth(t, func(s *site) {
		s.copyExample("usage")
		equal(s, "summary", s.run(), workflow.Summary{Files: 2, Read: 14, Duplicates: 2, Accepted: 12, Written: 7})
		var rows []string
		for _, path := range s.outputFiles() {
			text, err := os.ReadFile(path)
			s.must(err)
			lines := strings.Fields(string(text))
			equal(s, "header", lines[0], "subscriber,service,records,seconds,bytes,charge")
			rows = append(rows, lines[1:]...)
		}
		slices.Sort(rows)
		equal(s, "rows", strings.Join(rows, "\n"), `0046700001,data,1,600,10485760,0.1000
0046700001,sms,2,,,0.1000
0046700001,voice,2,185,,0.3700
0046700002,data,2,5400,262144000,2.5000
0046700002,voice,2,60,,0.1200
0046700003,sms,1,,,0.0500
0046700003,voice,2,395,,0.7900`)
	})
}
