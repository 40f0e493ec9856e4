package upgrade

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/cli/backup"
	"example.com/weir/internal/testkit/rig"
	"example.com/weir/workflow"
)

var record = flag.String("record", "", "add a fixture of this name")

const firstHour, secondHour = 12, 18

func TestRecord(t *testing.T) {
	if *record == "" || *recordWith != "" {
		t.Skip("needs -record")
	}
	dir := filepath.Join("testdata", *record)
	cluster := connect(t)
	s := newStory(t, workflow.Kafka{}, firstHour)
	s.Must(os.Mkdir(dir, 0o777))
	s.Must(os.WriteFile(filepath.Join(dir, "versions.txt"), []byte(versions(t)), 0o666))
	s.firstHalf()
	s.planFirstHalf()
	_, err := backup.Write(t.Context(), s.Path(".weir"), filepath.Join(dir, "data.zip"))
	s.Must(err)

	s = newStory(t, cluster.settings(), firstHour)
	s.firstHalf()
	s.planFirstHalf()
	cluster.dump(s.Harness, filepath.Join(dir, "topics.json.gz"))
}

func eachFixture(t *testing.T, pattern string, test func(t *testing.T, dir string)) {
	dirs, _ := filepath.Glob("testdata/" + pattern)
	if len(dirs) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, dir) })
	}
}

func TestDataFoldersOpenWhole(t *testing.T) {
	eachFixture(t, "formats-*", func(t *testing.T, dir string) {
		s := newStory(t, workflow.Kafka{}, secondHour)
		_, err := backup.Restore(t.Context(), filepath.Join(dir, "data.zip"), s.Path(".weir"))
		s.Must(err)
		s.secondHalf()
		s.planSecondHalf(dir)
	})
}

func TestATraceIsTheSameBeforeAndAfterTheCatalogIsIndexed(t *testing.T) {
	s := newStory(t, workflow.Kafka{}, secondHour)
	_, err := backup.Restore(t.Context(), "testdata/formats-1/data.zip", s.Path(".weir"))
	s.Must(err)
	w := s.load("calls")
	before, err := w.Trace(t.Context(), s.options, "1.csv")
	s.Must(err)
	s.run("calls", workflow.Batches{})
	after, err := w.Trace(t.Context(), s.options, "1.csv")
	s.Must(err)
	s.Assert(len(before.Outputs) > 0 && reflect.DeepEqual(before, after), "it was %+v, and is %+v", before, after)
}

func TestTopicsOpenWhole(t *testing.T) {
	eachFixture(t, "formats-*", func(t *testing.T, dir string) {
		cluster := connect(t)
		s := newStory(t, cluster.settings(), secondHour)
		cluster.load(s.Harness, filepath.Join(dir, "topics.json.gz"))
		s.secondHalf()
		s.planSecondHalf(dir)
	})
}

func TestTodaysVersionsHaveAFixture(t *testing.T) {
	now := versions(t)
	lists, _ := filepath.Glob("testdata/*/versions.txt")
	if !slices.ContainsFunc(lists, func(path string) bool {
		text, _ := os.ReadFile(path)
		return string(text) == now
	}) {
		t.Errorf("no fixture has these versions; doc.go says how to add one\n%s", now)
	}
}

// versions lists every stored format in the source.
func versions(t *testing.T) string {
	var lines []string
	declaration := regexp.MustCompile(`codec\.Format\{Name: "([^"]*?) ?"[^,]*, Version: (\d+)`)
	source := os.DirFS(rig.Root())
	err := fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, path)
		for _, m := range declaration.FindAllStringSubmatch(string(text), -1) {
			lines = append(lines, m[1]+": "+m[2]+"\n")
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func TestReleasedSessionsGoOnInABranch(t *testing.T) {
	s := newStory(t, workflow.Kafka{}, secondHour)
	_, err := backup.Restore(t.Context(), "testdata/formats-1/data.zip", s.Path(".weir"))
	s.Must(err)
	trunk, rest, _ := strings.Cut(files["calls.yaml"], "  - aggregate:\n")
	s.Write("calls.yaml", trunk+`  - branches:
      all: {forward: {to: out/all}}
      sessions:
        steps:
          - aggregate:
        `+strings.ReplaceAll(rest, "\n", "\n        "))
	s.Write("in/3.csv", thirdFile)
	s.run("calls", workflow.Batches{Flush: true})
	s.equal("sessions", s.Rows("out/sessions"), "[s1,Start,2026-03-01T10:20:00Z,3,3,9,0.35 s3,Start,2026-03-01T11:00:00Z,1,1,1,5.00]")
	s.equal("days", s.Rows("out/days"), "[Start,2026-03-01T00:00:00Z,2026-03-02T00:00:00Z,3,8.35]")
	s.equal("records in the new branch", len(s.Rows("out/all")), 2)
}
