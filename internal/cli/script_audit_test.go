package cli_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"regexp"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/rogpeppe/go-internal/testscript"

	"example.com/weir/workflow"
)

func capture(ts *testscript.TestScript, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func pick(ts *testscript.TestScript, args []string) {
	paths, err := fs.Glob(os.DirFS(ts.MkAbs(".")), args[1])
	ts.Check(err)
	if len(paths) != 1 {
		ts.Fatalf("%s matches %v, want one file", args[1], paths)
	}
	ts.Setenv(args[0], paths[0])
}

var (
	varying = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|[0-9a-f]{12,}`)
	spacing = regexp.MustCompile(` +`)
)

func masked(ts *testscript.TestScript, args []string) {
	got := spacing.ReplaceAllString(varying.ReplaceAllString(ts.ReadFile("stdout"), "*"), " ")
	if want := spacing.ReplaceAllString(ts.ReadFile(args[0]), " "); got != want {
		ts.Fatalf("%s", diff.Diff(args[0], []byte(want), "stdout", []byte(got)))
	}
}

func manifests(ts *testscript.TestScript, args []string) {
	var audit workflow.Audit
	ts.Check(ts.Exec("weir", "audit", args[0], "--json"))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &audit))
	var published []*workflow.Manifest
	for _, path := range visible(ts, args[1]) {
		m := &workflow.Manifest{}
		ts.Check(json.Unmarshal([]byte(ts.ReadFile(path)), m))
		for _, o := range m.Outputs {
			if text := ts.ReadFile(o.Name); int64(len(text)) != o.Bytes || fmt.Sprintf("%x", sha256.Sum256([]byte(text))) != o.SHA256 {
				ts.Fatalf("%s is not as %s has it", o.Name, path)
			}
		}
		published = append(published, m)
	}
	for _, m := range audit.Batches {
		m.CorrectedBy = nil // which a manifest cannot know
	}
	if len(published) == 0 || !reflect.DeepEqual(published, audit.Batches) {
		ts.Fatalf("the %d manifests differ from the audit", len(published))
	}
}
