package testkit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/weir/internal/testkit/rig"
)

// Long marks a test as too slow for `go test -short`, which skips it. A test that
// needs Kafka, a tool or the built programs is marked by asking for them.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long test")
	}
}

// Missing ends a test that lacks something it needs. The advice says how to get it.
// The test is skipped, unless WEIR_TEST_STRICT is set, as it is in CI: then it fails.
func Missing(t testing.TB, advice string) {
	t.Helper()
	if os.Getenv("WEIR_TEST_STRICT") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

// Tool is FindTool for a test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	Long(t)
	path, err := FindTool(name)
	if err != nil {
		Missing(t, err.Error())
	}
	return path
}

// FindTool returns the path of a program that is not part of Go. It prefers the
// version that scripts/tools has installed to one on the PATH.
func FindTool(name string) (string, error) {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	installed := filepath.Join(cache, "weir", "bin", name)
	for _, candidate := range []string{installed, name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("needs %s: run scripts/tools install", name)
}

// PublicData returns a folder of public usage files. They have their own licences
// and are kept beside the checkout, so without them the test is skipped even in CI.
func PublicData(t testing.TB, folder string) string {
	t.Helper()
	dir := filepath.Join(rig.Root(), "..", "shared", "data", folder)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("needs the public files in %s", dir)
	}
	return dir
}
