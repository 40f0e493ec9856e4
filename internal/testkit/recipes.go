package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/weir/internal/testkit/rig"
)

var (
	// A fenced block is matched whole, so that a comment in it is not taken for a heading.
	headingOrBlock = regexp.MustCompile("(?m)^#+ (.*)$|(?s)^```(\\w*)\n(.*?)^```")
	notInAnchor    = regexp.MustCompile(`[^\w-]`)
)

// Recipes returns the manual's YAML blocks. Each is named as a link to its section is,
// such as docs/guide/chains.md#chain-workflows. A section's second block is docs/guide/chains.md#chain-workflows/2.
func Recipes(t testing.TB) map[string]string {
	t.Helper()
	pages, err := filepath.Glob(filepath.Join(rig.Root(), "docs", "*", "*.md"))
	Must(t, err)
	recipes := map[string]string{}
	for _, path := range append(pages, filepath.Join(rig.Root(), "README.md")) {
		text, err := os.ReadFile(path)
		Must(t, err)
		addRecipes(recipes, strings.TrimPrefix(path, rig.Root()+"/"), string(text))
	}
	return recipes
}

func addRecipes(recipes map[string]string, page, text string) {
	section, counts := page, map[string]int{}
	for _, match := range headingOrBlock.FindAllStringSubmatch(text, -1) {
		heading := match[1]
		language := match[2]
		block := match[3]
		if heading != "" {
			section = page + "#" + anchor(heading)
		}
		if language != "yaml" {
			continue
		}
		counts[section]++
		name := section
		if counts[section] > 1 {
			name = fmt.Sprint(section, "/", counts[section])
		}
		recipes[name] = block
	}
}

// anchor returns what a link to a heading has after the #.
func anchor(heading string) string {
	hyphenated := strings.ReplaceAll(strings.ToLower(heading), " ", "-")
	return notInAnchor.ReplaceAllString(hyphenated, "")
}

// Recipe returns one of the Recipes. The replacements are pairs of old and new text,
// for the addresses of the test's own servers. Each old text must be there, so that a
// recipe that has been edited cannot lead the test to a host that it names.
func Recipe(t testing.TB, name string, replacements ...string) string {
	t.Helper()
	text, found := Recipes(t)[name]
	if !found {
		t.Fatalf("the manual has no recipe %s", name)
	}
	for i := 0; i < len(replacements); i += 2 {
		if !strings.Contains(text, replacements[i]) {
			t.Fatalf("%s has no %q", name, replacements[i])
		}
	}
	return strings.NewReplacer(replacements...).Replace(text)
}
