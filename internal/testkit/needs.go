// Package testkit finds what tests need from outside the checkout.
package testkit

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/testkit/rig"
)

// Brokers returns the cluster to test on. Without one it skips the test, or fails
// it if WEIR_TEST_NEED_KAFKA is set.
func Brokers(t testing.TB) []string {
	t.Helper()
	brokers := os.Getenv("WEIR_TEST_BROKERS")
	if brokers != "" {
		return strings.Split(brokers, ",")
	}
	const how = "needs Apache Kafka: export WEIR_TEST_BROKERS=$(scripts/kafka start)"
	if os.Getenv("WEIR_TEST_NEED_KAFKA") != "" {
		t.Fatal(how)
	}
	t.Skip(how)
	return nil
}

// Name returns a name that no other test on the cluster has.
func Name() string { return "test-" + strings.ToLower(rand.Text()[:10]) }

// PublicData returns a folder of public usage files, which have their own
// licences and so are kept beside the checkout. It skips the test without them.
func PublicData(t testing.TB, folder string) string {
	t.Helper()
	dir := filepath.Join(rig.Root(), "..", "shared", "data", folder)
	if _, err := os.Stat(dir); err != nil {
		t.Skipf("needs the public files in %s", dir)
	}
	return dir
}
