package profiles

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadCollect(t *testing.T, keys string) (*Workflow, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "w.yaml")
	if err := os.WriteFile(path, []byte("name: w\nforward: {to: out}\ncollect: {"+keys+"}\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestMistakesAboutARegistry(t *testing.T) {
	const topic = "from: 'kafka:///t', "
	for keys, want := range map[string]string{
		"from: in, schema_registry: 'http://r'":               "is for an address that starts with kafka://",
		topic + "format: avro":                                "needs collect.schema_registry",
		topic + "schema_registry: 'https://me:hunter2@r'":     "with any login as user and password",
		topic + "schema_registry: 'r:8081'":                   "write https://HOST",
		topic + "schema_registry: {url: 'http://r', user: a}": "user and password go together",
	} {
		if _, err := loadCollect(t, keys); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestOnlyThatThereIsARegistryIsKept(t *testing.T) {
	load := func(keys string) *Workflow {
		t.Helper()
		w, err := loadCollect(t, "from: 'kafka:///t'"+keys)
		if err != nil {
			t.Fatal(err)
		}
		return w
	}
	none, short := load(""), load(", schema_registry: 'http://a'")
	full := load(", schema_registry: {url: 'https://b/api/', user: me, password: hunter2}")
	if none.Reading == short.Reading || short.Reading != full.Reading || short.Stored.Hash != full.Stored.Hash {
		t.Errorf("readings %d, %d and %d; stored %s", none.Reading, short.Reading, full.Reading, full.Stored.Text)
	}
	if shown := fmt.Sprintf("%+v", full.Collect.SchemaRegistry); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "URL:https://b/api ") {
		t.Error(shown)
	}
	if kept, err := LoadStored(full.Stored, full.File); err != nil || kept.Collect.SchemaRegistry == nil {
		t.Errorf("from history: %v", err)
	}
	load(", format: avro, schema_registry: 'http://a'")
}
