package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const redoRows = 3000

// stopInMidBatch sends SIGTERM to a run once some files match. Each id is in the input twice, and the input is deleted.
func (s *site) stopInMidBatch(forward, glob string) {
	s.Helper()
	s.write(workflowFile, "name: usage\npartition: {max_scale_factor: 2}\ncollect: {from: in, after: delete}\n"+
		"steps: [dedup: {fields: [id]}]\nforward: {to: out"+forward+"}\n")
	var text strings.Builder
	for i := range 2 * redoRows {
		fmt.Fprintf(&text, "%d,%s\n", i/2, strings.Repeat("x", 1000))
	}
	s.write("in/a.csv", "id,note\n"+text.String())
	run := s.start("weir", "run", workflowFile, "--max-rate", "1000", "--commit-interval", "10ms")
	s.until(func() error {
		found, _ := filepath.Glob(s.path(glob))
		return expect(len(found) >= 2, "%s matches %q", glob, found)
	})
	run.Signal(syscall.SIGTERM)
	s.fails(run, 1, "stopped")
}

// take removes output files, as a reader does, and returns their ids.
func (s *site) take(paths ...string) (ids []string) {
	s.Helper()
	for _, path := range paths {
		for _, line := range strings.Fields(s.read(path))[1:] {
			id, _, _ := strings.Cut(line, ",")
			ids = append(ids, id)
		}
		s.must(os.Remove(path))
	}
	return ids
}

func (s *site) checkEachOnce(ids []string) {
	s.Helper()
	equal(s, "rows", len(ids), redoRows)
	slices.Sort(ids)
	equal(s, "distinct ids", len(slices.Compact(ids)), redoRows)
}

func TestARemovedFolderLosesNoRowThatWasYetToBePublished(t *testing.T) {
	s := embedded(t)
	s.stopInMidBatch("", "out/.weir/*/*.marker")
	s.must(os.RemoveAll(s.path("out")))
	equal(s, "duplicates", s.run().Duplicates, redoRows)
	s.checkEachOnce(s.take(s.outputFiles()...))
	spares, _ := filepath.Glob(s.path(".weir/spares/*"))
	equal(s, "spares that are left", len(spares), 0)
}

func TestRedoPublishesWhatWasRemovedAndNotWhatWasTaken(t *testing.T) {
	onBoth(t, func(s *site) {
		s.stopInMidBatch(", max_file_rows: 200", "out/*.csv")
		taken := s.outputFiles()[0]
		ids := s.take(taken)
		s.must(os.RemoveAll(s.path("out")))
		for range 2 { // the first refusal must leave the second its reason
			s.fails(s.start("weir", "run", workflowFile), 1, "cannot tell whether",
				"`weir redo "+workflowFile+"`", "--received FILE")
		}
		s.fails(s.start("weir", "redo", workflowFile, "--received", "mistyped.csv"), 2, "mistyped.csv")
		equal(s, "files before the redo", len(s.outputFiles()), 0)

		s.weir("redo", workflowFile, "--received", filepath.Base(taken))
		s.checkEachOnce(append(ids, s.take(s.outputFiles()...)...))
		s.weir("redo", workflowFile)
		equal(s, "files from a second redo", len(s.outputFiles()), 0)
		manifests, _ := filepath.Glob(s.path("out/.manifests/*.manifest"))
		equal(s, "manifests", len(manifests), 1)
	})
}
