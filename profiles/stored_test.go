package profiles

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHistoryKeepsAWorkflowWithoutItsSecrets(t *testing.T) {
	const text = `
name: w # hunter2
collect:
  from: s3://bills/*.csv
  s3: {access_key: a, secret_key: hunter2}
steps:
  - filter: region != "${REGION}" and id != "${TEST_TOKEN}"
forward: {to: "s3://bills-out/x", s3: store}
profiles:
  s3:
    store: {access_key: a, secret_key: "${PLAIN}"}
    unused: {access_key: a, secret_key: hunter2}
`
	path := filepath.Join(t.TempDir(), "w.yaml")
	load := func(text, region, secret string) Stored {
		t.Setenv("REGION", region)
		t.Setenv("TEST_TOKEN", secret)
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
}
