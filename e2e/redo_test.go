package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/weir/internal/testkit"
)

const redoRows = 3000

// stopInMidBatch sends SIGTERM to a run once some files match. Each id is in the input twice, and the input is deleted.
func (h *harness) stopInMidBatch(forward, glob string) {
	h.Helper()
	h.Write(workflowFile, "name: usage\npartition: {max_scale_factor: 2}\ncollect: {from: in, after: delete}\n"+
		"steps: [dedup: {fields: [id]}]\nforward: {to: out"+forward+"}\n")
	var text strings.Builder
	for i := range 2 * redoRows {
		fmt.Fprintf(&text, "%d,%s\n", i/2, strings.Repeat("x", 1000))
	}
	h.Write("in/a.csv", "id,note\n"+text.String())
	run := h.Start("weir", "run", workflowFile, "--max-rate", "1000", "--commit-interval", "10ms")
	h.Until(func() error {
		found := h.Glob(glob)
		return testkit.Expect(len(found) >= 2, "%s matches %q", glob, found)
	})
	run.Signal(syscall.SIGTERM)
	h.Ends(run, 1, "stopped")
}

// take removes output files, as a reader does, and returns their ids.
func (h *harness) take(paths ...string) (ids []string) {
	h.Helper()
	for _, path := range paths {
		for _, line := range strings.Fields(h.Read(path))[1:] {
			id, _, _ := strings.Cut(line, ",")
			ids = append(ids, id)
		}
		h.Must(os.Remove(path))
	}
	return ids
}

func (h *harness) checkEachOnce(ids []string) {
	h.Helper()
	testkit.Equal(h, "rows", len(ids), redoRows)
	slices.Sort(ids)
	testkit.Equal(h, "distinct ids", len(slices.Compact(ids)), redoRows)
}

func TestARemovedFolderLosesNoRowThatWasYetToBePublished(t *testing.T) {
	h := embedded(t)
	h.stopInMidBatch("", "out/.weir/*/*.marker")
	h.RemoveAll("out")
	testkit.Equal(h, "duplicates", h.run().Duplicates, redoRows)
	h.checkEachOnce(h.take(h.Published("out")...))
	spares := h.Glob(".weir/spares/*")
	testkit.Equal(h, "spares that are left", len(spares), 0)
}

func TestRedoPublishesWhatWasRemovedAndNotWhatWasTaken(t *testing.T) {
	onBoth(t, func(h *harness) {
		h.stopInMidBatch(", max_file_rows: 200", "out/*.csv")
		taken := h.Published("out")[0]
		ids := h.take(taken)
		h.RemoveAll("out")
		for range 2 { // the first refusal must leave the second its reason
			h.Ends(h.Start("weir", "run", workflowFile), 1, "cannot tell whether",
				"`weir redo "+workflowFile+"`", "--received FILE")
		}
		h.Ends(h.Start("weir", "redo", workflowFile, "--received", "mistyped.csv"), 2, "mistyped.csv")
		testkit.Equal(h, "files before the redo", len(h.Published("out")), 0)

		h.Weir("redo", workflowFile, "--received", filepath.Base(taken))
		h.checkEachOnce(append(ids, h.take(h.Published("out")...)...))
		h.Weir("redo", workflowFile)
		testkit.Equal(h, "files from a second redo", len(h.Published("out")), 0)
		manifests := h.Glob("out/.manifests/*.manifest")
		testkit.Equal(h, "manifests", len(manifests), 1)
	})
}
