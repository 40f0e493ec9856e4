package testkit

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Folder is a temporary folder that is deleted when its test ends. Its methods take
// names that are relative to it, or absolute paths, and end the test on any error.
type Folder struct {
	Dir string
	t   testing.TB
}

// NewFolder returns an empty folder.
func NewFolder(t testing.TB) *Folder { return &Folder{Dir: t.TempDir(), t: t} }

// Path returns the absolute path of a name.
func (f *Folder) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(f.Dir, name)
}

// Write makes a file and the folders above it. A file that exists is overwritten in place.
func (f *Folder) Write(name, text string) {
	f.t.Helper()
	f.Mkdir(filepath.Dir(name))
	Must(f.t, os.WriteFile(f.Path(name), []byte(text), 0o666))
}

// Deliver is Write for a folder that a program is watching: the file appears whole, by a rename.
func (f *Folder) Deliver(name, text string) {
	f.t.Helper()
	const hidden = ".delivery"
	f.Write(hidden, text)
	f.Mkdir(filepath.Dir(name))
	Must(f.t, os.Rename(f.Path(hidden), f.Path(name)))
}

// Mkdir makes a folder and those above it.
func (f *Folder) Mkdir(name string) {
	f.t.Helper()
	Must(f.t, os.MkdirAll(f.Path(name), 0o777))
}

// CopyFrom copies in all that another folder holds.
func (f *Folder) CopyFrom(dir string) {
	f.t.Helper()
	Must(f.t, os.CopyFS(f.Dir, os.DirFS(dir)))
}

// Read returns a file's content.
func (f *Folder) Read(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(f.Path(name))
	Must(f.t, err)
	return string(text)
}

// Remove deletes a file or an empty folder, which must exist.
func (f *Folder) Remove(name string) {
	f.t.Helper()
	Must(f.t, os.Remove(f.Path(name)))
}

// RemoveAll deletes a file or a whole folder, if it exists.
func (f *Folder) RemoveAll(name string) {
	f.t.Helper()
	Must(f.t, os.RemoveAll(f.Path(name)))
}

// Glob returns the absolute paths that match a pattern, in order.
func (f *Folder) Glob(pattern string) []string {
	f.t.Helper()
	paths, err := filepath.Glob(f.Path(pattern))
	Must(f.t, err)
	return paths
}

// Names returns the relative names of all files in and below the folder, in order.
func (f *Folder) Names() (names []string) {
	f.t.Helper()
	Must(f.t, fs.WalkDir(os.DirFS(f.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// Published returns the paths in an output folder that a reader sees: those that are not hidden.
func (f *Folder) Published(folder string) []string {
	f.t.Helper()
	return f.Glob(folder + "/[^._]*")
}

// Rows returns the lines of the files that are published in a folder, sorted, without CSV headers.
func (f *Folder) Rows(folder string) (rows []string) {
	f.t.Helper()
	for _, path := range f.Published(folder) {
		lines := strings.Split(strings.TrimSuffix(f.Read(path), "\n"), "\n")
		if filepath.Ext(path) == ".csv" {
			lines = lines[1:]
		}
		rows = append(rows, lines...)
	}
	slices.Sort(rows)
	return rows
}

// WantRows ends the test unless a folder has exactly these rows, in any order.
func (f *Folder) WantRows(folder string, want ...string) {
	f.t.Helper()
	Must(f.t, SameLines("the rows in "+folder, f.Rows(folder), want))
}

// AwaitRows waits until a folder has as many rows as are wanted, and then compares them as WantRows does.
func (f *Folder) AwaitRows(folder string, want ...string) {
	f.t.Helper()
	Until(f.t, func() error {
		got := len(f.Rows(folder))
		return Expect(got >= len(want), "%s has %d rows of %d", folder, got, len(want))
	})
	f.WantRows(folder, want...)
}

// SameLines returns an error unless two lists have the same lines, in any order.
// The error shows both from where they first differ.
func SameLines(what string, got, want []string) error {
	got = slices.Sorted(slices.Values(got))
	want = slices.Sorted(slices.Values(want))
	if slices.Equal(got, want) {
		return nil
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	excerpt := func(lines []string) string { return strings.Join(lines[same:min(same+20, len(lines))], "\n") }
	return fmt.Errorf("%s: got %d, want %d. After %d that agree, got\n%s\nwant\n%s",
		what, len(got), len(want), same, excerpt(got), excerpt(want))
}
