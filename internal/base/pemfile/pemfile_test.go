package pemfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/weir/internal/base/pemfile"
)

func TestAnErrorNamesTheSettingAndNotThePath(t *testing.T) {
	notes := filepath.Join(t.TempDir(), "notes")
	if err := os.WriteFile(notes, []byte("no certificate"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"-----BEGIN PRIVATE KEY-----": "ca_file must be the path of a PEM file: no such file or directory",
		notes:                         "ca_file holds no PEM certificate",
	} {
		if _, err := pemfile.Authorities("ca_file", path); err == nil || err.Error() != want {
			t.Errorf("%s gave %v, want %q", path, err, want)
		}
	}
}
