package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/profiles"
)

// A case is a folder in tests, beside the workflow file, with these two files and its input.
const casesFolder, caseFile, expectedFile = "tests", "case.yaml", "expected.txt"

// CaseResult is how one test case has gone.
type CaseResult struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Updated means that its expected results were rewritten.
	Updated bool `json:"updated,omitempty"`
	// Difference is from what was expected to what came, as a unified diff.
	Difference string `json:"difference,omitempty"`
}

// Test runs the cases in the folder tests beside the workflow file, or those of some names. Each runs
// embedded in a temporary folder. With update, what comes is kept as what is expected.
func (w *Workflow) Test(
	ctx context.Context, o Options, update bool, names []string, visit func(CaseResult) error,
) error {
	folder := filepath.Join(w.plan.Dir, casesFolder)
	if names == nil {
		entries, _ := os.ReadDir(folder) // what cannot be listed has no cases
		for _, entry := range entries {
			// A folder with neither file is input that cases share.
			own, _ := fs.Glob(os.DirFS(filepath.Join(folder, entry.Name())), "*")
			if slices.Contains(own, caseFile) || slices.Contains(own, expectedFile) {
				names = append(names, entry.Name())
			}
		}
	}
	ran := 0
	for _, name := range names {
		c, err := profiles.LoadCase(filepath.Join(folder, name, caseFile))
		if err != nil {
			return err
		}
		isOwn := func(file string) bool { return fsutil.Absolute(file) == fsutil.Absolute(w.plan.File) }
		if c.Workflows == nil {
			c.Workflows = []string{w.plan.File}
		} else if !slices.ContainsFunc(c.Workflows, isOwn) {
			continue
		}
		ran++
		result, err := checkCase(ctx, o, c, filepath.Join(folder, name), update)
		if err == nil {
			err = visit(result)
		}
		if err != nil {
			return err
		}
	}
	if ran == 0 { // or a test that is out of place would pass for ever
		return mistake(fmt.Errorf("%s has no case for %s; each is a folder with a file %s",
			folder, filepath.Base(w.plan.File), caseFile))
	}
	return nil
}

func checkCase(ctx context.Context, o Options, c *profiles.Case, folder string, update bool) (CaseResult, error) {
	result := CaseResult{Name: filepath.Base(folder)}
	got, err := runCase(ctx, o, c, folder)
	if err != nil {
		return result, err
	}
	path := filepath.Join(folder, expectedFile)
	expected, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return result, err
	}
	// Git may have given the file other line ends.
	unix := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	result.Difference = string(diff.Diff("expected", unix(expected), "got", unix(got)))
	_, result.Difference, _ = strings.Cut(result.Difference, "\n") // the first line is a command's
	result.Passed = result.Difference == "" || update
	if result.Updated = update && result.Difference != ""; result.Updated {
		return result, os.WriteFile(path, got, 0o666) //nolint:gosec // it is a source file
	}
	return result, nil
}
