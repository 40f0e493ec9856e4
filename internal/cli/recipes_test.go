package cli_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/rig"
)

var (
	recipeLine = regexp.MustCompile(`(?m)^( *)<<(.+)>>\n`)
	recipeCall = regexp.MustCompile(`testkit\.Recipe\([\w.]+, "([^"]+)"`)
)

// TestRecipes runs the manual's YAML on small input. There is a script for each topic, with
// the commands of TestScripts. In its YAML files a line such as
//
//	<<docs/guide/prices.md#leave-out-what-you-do-not-bill>>
//
// stands for that block of the manual, indented as the line is. See testkit.Recipes for
// the names. Work each answer out from the input, and never copy it from a run.
func TestRecipes(t *testing.T) {
	recipes := testkit.Recipes(t)
	params := scripts("testdata/recipes")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		env.Setenv("WRITTEN", filepath.Join(rig.Root(), "internal", "cli", "testdata", "formats", "written"))
		return filepath.WalkDir(env.WorkDir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".yaml" {
				return err
			}
			return insertRecipes(path, recipes)
		})
	}
	testscript.Run(t, params)
}

func insertRecipes(path string, recipes map[string]string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var filled strings.Builder
	for line := range strings.Lines(string(text)) {
		match := recipeLine.FindStringSubmatch(line)
		if match == nil {
			filled.WriteString(line)
			continue
		}
		indent, name := match[1], match[2]
		if recipes[name] == "" {
			return fmt.Errorf("%s: the manual has no recipe %s", filepath.Base(path), name)
		}
		for line := range strings.Lines(recipes[name]) {
			filled.WriteString(indent + line)
		}
	}
	return os.WriteFile(path, []byte(filled.String()), 0o666)
}

// A recipe that needs a server or a clock is run by a Go test, which gets it from testkit.Recipe.
func TestEveryRecipeHasACase(t *testing.T) {
	untested := testkit.Recipes(t)
	if len(untested) == 0 {
		t.Fatal("the manual has no recipes")
	}
	eachFile(t, func(_, script string) {
		for _, match := range recipeLine.FindAllStringSubmatch(script, -1) {
			delete(untested, match[2])
		}
	}, "testdata/recipes/*.txtar")
	eachFile(t, func(_, source string) {
		for _, match := range recipeCall.FindAllStringSubmatch(source, -1) {
			delete(untested, match[1])
		}
	}, filepath.Join(rig.Root(), "*", "*_test.go"), filepath.Join(rig.Root(), "*", "*", "*_test.go"),
		filepath.Join(rig.Root(), "*", "*", "*", "*_test.go"))
	for _, name := range slices.Sorted(maps.Keys(untested)) {
		t.Errorf("no test runs %s; add a case to a script in testdata/recipes", name)
	}
}
