package profiles

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReadingDiffersJustWhereRecordsCould(t *testing.T) {
	const text = `
name: w
profiles:
  format: {plain: {delimiter: ";"}}
partition: {max_scale_factor: 3}
collect:
  from: s3://bucket/in
  s3: {region: one, access_key: a, secret_key: b}
  format: plain
  after: delete
  fields: {to: {type: timestamp, zone: Europe/Berlin}, s3: int, amount: decimal}
steps:
  - validate: [{condition: "amount < ${LIMIT}", reason: large}]
  - dedup: {fields: [to], keep: 3d}
forward: {to: out}
`
	reading := func(text string) uint64 {
		t.Helper()
		path := filepath.Join(t.TempDir(), "w.yaml")
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		w, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		return w.Reading
	}
	t.Setenv("LIMIT", "10")
	first := reading(text)
	for edit, differs := range map[[2]string]bool{
		{`";"`, `","`}:                  true,
		{"Berlin", "London"}:            true,
		{"s3: int", "s3: decimal"}:      true,
		{"large", "too large"}:          true,
		{"3d", "4d"}:                    true,
		{"after: delete", "trim: no"}:   true,
		{"after: delete", "settle: 1s"}: false,
		{"bucket/in", "other"}:          false,
		{"secret_key: b", "secret_key: c, endpoint: 'https://example.com'"}: false,
		{"factor: 3", "factor: 4"}:                                false,
		{"partition: {max_scale_factor: 3}", "audit: {keep: 9d}"}: false,
		{"to: out", "to: elsewhere"}:                              false,
		{"steps:", "# why\nsteps:"}:                               false,
	} {
		if got := reading(strings.Replace(text, edit[0], edit[1], 1)) != first; got != differs {
			t.Errorf("%q for %q: differs is %t", edit[1], edit[0], got)
		}
	}
	t.Setenv("LIMIT", "11")
	if reading(text) == first {
		t.Error("a variable's value does not count")
	}
}
