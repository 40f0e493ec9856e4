package profiles

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/weir/internal/record/registry"
)

func TestHistoryKeepsAWorkflowWithoutItsSecrets(t *testing.T) {
	const text = `
name: w # hunter2
collect:
  from: s3://bills/*.csv
  s3: {access_key: a, secret_key: hunter2}
steps:
  - filter: region != "${KEY_REGION}"
  - pseudonymise: {salt: "${TEST_SALT}"}
forward: {to: "s3://bills-out/x", s3: store}
profiles:
  s3:
    store: {access_key: a, secret_key: "${PLAIN}"}
    unused: {access_key: a, secret_key: hunter2}
`
	registry.Steps.Add("pseudonymise", nil)
	path := filepath.Join(t.TempDir(), "w.yaml")
	load := func(text, region, secret string) Stored {
		t.Setenv("KEY_REGION", region)
		t.Setenv("TEST_SALT", "hunter2")
		t.Setenv("PLAIN", secret)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		w, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		return w.Stored
	}
	stored := load(text, "north", "hunter2")
	if strings.Contains(string(stored.Text), "hunter2") || !strings.Contains(string(stored.Text), "north") {
		t.Fatalf("stored as %s", stored.Text)
	}
	if _, err := LoadStored(stored, path); err != nil {
		t.Fatal(err)
	}
	if load(strings.ReplaceAll(text, "hunter2", "other"), "north", "other").Hash != stored.Hash {
		t.Error("a new secret gives another hash")
	}
	if load(text, "south", "hunter2").Hash == stored.Hash {
		t.Error("a new setting gives the same hash")
	}
	t.Setenv("TEST_SALT", "other")
	if _, err := LoadStored(stored, path); err == nil || !strings.Contains(err.Error(), "TEST_SALT had another value") {
		t.Errorf("with a step's secret changed, the error is %v", err)
	}
}
