package plan

import (
	"os"
	"path/filepath"
	"testing"
)

// A batch that was left unfinished holds its plan's digest, so a workflow's digest must outlast an upgrade.
func TestAWorkflowKeepsItsReleasedDigest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w.yaml")
	err := os.WriteFile(path, []byte(`
name: w
collect: {from: in, fields: {n: int, phone: {sensitive: true}}}
steps:
  - map: {prefix: lower(phone)}
  - aggregate: {by: [prefix], values: {total: sum(n)}}
forward: {to: out}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	p, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := p.Digest(), "43602a55d3f42c96"; got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
}
