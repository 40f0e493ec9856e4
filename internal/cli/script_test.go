package cli_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"

	"example.com/weir/internal/cli"
	"example.com/weir/internal/testkit"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"weir":      func() { os.Exit(cli.Weir()) },
		"collector": func() { os.Exit(cli.Collector()) },
		"worker":    func() { os.Exit(cli.Worker()) },
	})
}

// TestScripts runs the scenarios in testdata. Beside testscript's own commands they have:
//
//	exits STATUS PROGRAM ARG...  runs a program, which must end with that status
//	summary NAME=COUNT...        the last --json summary has these counts, and 0 for the rest
//	rows DIR FILE                the output in DIR has FILE's header and rows, in any order
//	files DIR COUNT              DIR has that many visible files
//	append FILE TEXT [TIMES]     adds TEXT, which may have Go's escapes, to a file or a new one
//	gzip FROM TO                 compresses a file
//	chop FILE BYTES              cuts that much from a file's end
//	clock VARIABLE DURATION      sets a variable to the time that long from now
//	capture VARIABLE REGEXP      sets a variable to the first group that matches in the last output
//	pick VARIABLE GLOB           sets a variable to the one file that matches
//	masked FILE                  the last output is FILE, apart from spacing, clocks, ids and checksums
//	manifests WORKFLOW DIR       DIR holds the batches of the audit, and their files have those checksums
//	eventually GLOB              waits until a file matches
//	certificate CERT KEY         makes a certificate that nobody has signed
func TestScripts(t *testing.T) {
	testkit.Long(t)
	testscript.Run(t, scripts("testdata"))
}

// TestValues runs the scripts that are about how values are read, worked out and written.
func TestValues(t *testing.T) { testscript.Run(t, scripts("testdata/values")) }

// TestCorrections runs the scripts that put figures right, and look into history.
func TestCorrections(t *testing.T) {
	testkit.Long(t)
	testscript.Run(t, scripts("testdata/corrections"))
}

func scripts(dir string) testscript.Params {
	return testscript.Params{
		Dir:                dir,
		RequireUniqueNames: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each process waits a second
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":       command(2, exits),
			"summary":     command(0, summary),
			"rows":        command(2, rows),
			"files":       command(2, files),
			"append":      command(2, appendText),
			"gzip":        command(2, compress),
			"chop":        command(2, chop),
			"clock":       command(2, clock),
			"capture":     command(2, capture),
			"pick":        command(2, pick),
			"masked":      command(1, masked),
			"manifests":   command(2, manifests),
			"eventually":  command(1, eventually),
			"certificate": command(2, certificate),
		},
	}
}

func command(leastArgs int, run func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < leastArgs {
			ts.Fatalf("takes at least %d arguments, and no !", leastArgs)
		}
		run(ts, args)
	}
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}

func exits(ts *testscript.TestScript, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		status = exit.ExitCode()
		err = nil
	}
	ts.Check(err)
	if status != number(ts, args[0]) {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func summary(ts *testscript.TestScript, args []string) {
	got, want := map[string]int{}, map[string]int{}
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &got))
	for _, arg := range args {
		name, count, _ := strings.Cut(arg, "=")
		if _, ok := got[name]; !ok {
			ts.Fatalf("the summary has no %s", name)
		}
		want[name] = number(ts, count)
	}
	isZero := func(_ string, count int) bool { return count == 0 }
	maps.DeleteFunc(got, isZero)
	maps.DeleteFunc(want, isZero)
	if !maps.Equal(got, want) {
		ts.Fatalf("the summary is %v, want %v", got, want)
	}
}

// visible lists a folder's files, without hidden ones and subfolders. A missing folder has none.
func visible(ts *testscript.TestScript, dir string) (paths []string) {
	entries, err := os.ReadDir(ts.MkAbs(dir))
	if !errors.Is(err, os.ErrNotExist) {
		ts.Check(err)
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func files(ts *testscript.TestScript, args []string) {
	if paths := visible(ts, args[0]); len(paths) != number(ts, args[1]) {
		ts.Fatalf("%s has %d files, want %s: %v", args[0], len(paths), args[1], paths)
	}
}

func rows(ts *testscript.TestScript, args []string) {
	got := sortedRows(ts, visible(ts, args[0])...)
	want := sortedRows(ts, args[1])
	if got != want {
		ts.Fatalf("%s", diff.Diff(args[1], []byte(want), args[0], []byte(got)))
	}
}

// sortedRows returns the files' common header, if they are not JSON Lines, and then their rows.
func sortedRows(ts *testscript.TestScript, paths ...string) string {
	var header string
	var all []string
	for _, path := range paths {
		text := ts.ReadFile(path)
		isCSV := !strings.HasPrefix(text, "{")
		row := ""
		var rows []string
		for line := range strings.Lines(text) {
			row += line
			if !isCSV || strings.Count(row, `"`)%2 == 0 {
				rows, row = append(rows, row), ""
			}
		}
		if row != "" {
			ts.Fatalf("%s ends inside quotes", path)
		}
		if isCSV && len(rows) > 0 {
			if header != "" && header != rows[0] {
				ts.Fatalf("%s has the header %q, and an earlier file %q", path, rows[0], header)
			}
			header, rows = rows[0], rows[1:]
		}
		all = append(all, rows...)
	}
	slices.Sort(all)
	return header + strings.Join(all, "")
}

func appendText(ts *testscript.TestScript, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	if len(args) > 2 {
		text = strings.Repeat(text, number(ts, args[2]))
	}
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o777))
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	ts.Check(err)
	_, err = file.WriteString(text)
	ts.Check(errors.Join(err, file.Close()))
}

func compress(ts *testscript.TestScript, args []string) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(ts.ReadFile(args[0])))
	ts.Check(errors.Join(err, w.Close(), os.MkdirAll(filepath.Dir(ts.MkAbs(args[1])), 0o777)))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), packed.Bytes(), 0o666))
}

func chop(ts *testscript.TestScript, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))-number(ts, args[1]))))
}

func clock(ts *testscript.TestScript, args []string) {
	offset, err := time.ParseDuration(args[1])
	ts.Check(err)
	ts.Setenv(args[0], time.Now().Add(offset).UTC().Format(time.RFC3339))
}
