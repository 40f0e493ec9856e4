package servertest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// LocalFolder is one test's folder, with the methods of a Bucket.
type LocalFolder struct {
	Dir string
	t   testing.TB
}

// Local returns an empty folder.
func Local(t testing.TB) *LocalFolder { return &LocalFolder{t.TempDir(), t} }

// Path returns the whole of a path in the folder.
func (f *LocalFolder) Path(path string) string { return f.Dir + "/" + path }

// URL is Path.
func (f *LocalFolder) URL(path string) string { return f.Path(path) }

// YAML returns nothing, as a folder has no settings.
func (f *LocalFolder) YAML() string { return "" }

// Write makes or replaces a file.
func (f *LocalFolder) Write(name, text string) {
	f.t.Helper()
	path := filepath.Join(f.Dir, name)
	must(f.t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(f.t, os.WriteFile(path, []byte(text), 0o666))
}

// Read returns a file's content.
func (f *LocalFolder) Read(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(f.Dir, name))
	must(f.t, err)
	return string(text)
}

// Remove deletes a file.
func (f *LocalFolder) Remove(name string) {
	f.t.Helper()
	must(f.t, os.Remove(filepath.Join(f.Dir, name)))
}

// Names returns the paths of all files in and below the folder.
func (f *LocalFolder) Names() (names []string) {
	f.t.Helper()
	must(f.t, filepath.WalkDir(f.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(path, f.Dir+"/"))
		}
		return err
	}))
	return names
}
