package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module = "example.com/weir/"
	page   = "docs/design/architecture.md"
	// testLayer is above all others, so that no product code may import it.
	testLayer = 1000
)

var root = os.DirFS("../../..")

// layers returns each package's layer, from the map.
func layers(t *testing.T) map[string]int {
	text, err := fs.ReadFile(root, page)
	if err != nil {
		t.Fatal(err)
	}
	layerOf := map[string]int{}
	for _, row := range regexp.MustCompile("(?m)^\\| (\\d+|tests) \\| `(.+?)` \\|").FindAllStringSubmatch(string(text), -1) {
		layer, err := strconv.Atoi(row[1])
		if err != nil {
			layer = testLayer
		}
		layerOf[row[2]] = layer
	}
	return layerOf
}

// sources parses the Go files that the map covers, without their tests. It returns them by path.
func sources(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		unmapped := slices.Contains([]string{"benchmarks", "bin", "e2e", "examples"}, name)
		if entry.IsDir() && (unmapped || entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		text, err := fs.ReadFile(root, name)
		if err == nil {
			files[name], err = parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

func groupOf(pkg string) string {
	parts := strings.Split(pkg, "/")
	if parts[0] == "internal" {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}

func TestTheMapIsTheTree(t *testing.T) {
	layerOf := layers(t)
	packages := map[string]bool{}
	for name := range sources(t) {
		packages[path.Dir(name)] = true
	}
	for pkg := range packages {
		if _, listed := layerOf[pkg]; !listed {
			t.Errorf("%s has no row for %s", page, pkg)
		}
	}
	for pkg := range layerOf {
		if !packages[pkg] {
			t.Errorf("%s has a row for %s, which is no package", page, pkg)
		}
	}
}

func TestInternalHasAtMost12Folders(t *testing.T) {
	entries, err := fs.ReadDir(root, "internal")
	if err != nil || len(entries) > 12 {
		t.Errorf("internal has %d entries (%v); put a new package in the group that it serves", len(entries), err)
	}
}

func TestImportsPointDown(t *testing.T) {
	layerOf := layers(t)
	for name, file := range sources(t) {
		from := path.Dir(name)
		for _, spec := range file.Imports {
			to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			sameGroup := groupOf(from) == groupOf(to) && layerOf[from] == layerOf[to]
			if !ours || sameGroup || layerOf[to] < layerOf[from] || (from == "queue" && to == "workflow") {
				continue
			}
			t.Errorf("%s may not import %s, which is not in its group or on a lower layer; see %s", name, to, page)
		}
	}
}

func TestStepsAndTheStateMachineHaveNoLog(t *testing.T) {
	pure := regexp.MustCompile(`^(aggregate|dedup|internal/steps|internal/jobs/machine)/`)
	storage := regexp.MustCompile(`/internal/storage/(txlog/|backend|pebbledb)`)
	for name, file := range sources(t) {
		for _, spec := range file.Imports {
			if pure.MatchString(name) && storage.MatchString(spec.Path.Value) {
				t.Errorf("%s may not import %s; return changes for the caller to commit", name, spec.Path.Value)
			}
		}
	}
}

func TestOnlyStorageAndSetUpAskWhetherTheLogIsOnKafka(t *testing.T) {
	askers := map[string]bool{}
	for name, file := range sources(t) {
		ast.Inspect(file, func(node ast.Node) bool {
			if id, ok := node.(*ast.Ident); ok && strings.EqualFold(id.Name, "OnKafka") {
				askers[name] = true
			}
			return true
		})
	}
	maps.DeleteFunc(askers, func(name string, _ bool) bool {
		return strings.HasPrefix(name, "internal/storage/") || strings.HasPrefix(name, "internal/testkit/")
	})
	if got := slices.Sorted(maps.Keys(askers)); !slices.Equal(got, []string{"internal/node/setup.go"}) {
		t.Errorf("outside storage, %q ask; only internal/node/setup.go may, and the rest goes by txlog.Coordinator", got)
	}
}
