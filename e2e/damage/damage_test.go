package damage

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/weir/internal/cli/backup"
	"example.com/weir/internal/cli/doctor"
	"example.com/weir/internal/storage/backend"
)

const data = ".weir"

// story is work that stops cleanly halfway.
type story struct {
	begin func(site)
	// finish does the rest. It returns Weir's refusal, or errWrong.
	finish func(site) error
	// problems returns what doctor has against the folder.
	problems func(site) []string
	// embedded is whether backup applies.
	embedded bool
}

var errWrong = errors.New("wrong result")

func expect(what string, got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("%w: %s: got %v, want %v", errWrong, what, got, want)
	}
	return nil
}

// harms return a file's new content, or nil to delete it.
var harms = map[string]func([]byte) []byte{
	"deleted": func([]byte) []byte { return nil },
	"emptied": func([]byte) []byte { return []byte{} },
	"cut":     func(content []byte) []byte { return content[:len(content)*2/3] },
	"corrupted": func(content []byte) []byte {
		content[len(content)/3] ^= 0x55
		content[len(content)/3+1] ^= 0x55
		return content
	},
}

// site is a folder with a story's files and its data folder.
type site struct {
	*testing.T
	dir string
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name, text string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s site) copyFor(t *testing.T) site {
	other := site{t, t.TempDir()}
	other.must(os.CopyFS(other.dir, os.DirFS(s.dir)))
	return other
}

// contents returns the files under a folder, by their names in the site.
func (s site) contents(folder string) map[string]string {
	files := map[string]string{}
	root := os.DirFS(s.dir)
	s.must(fs.WalkDir(root, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func (s site) harm(name string, harm func([]byte) []byte) {
	content, err := os.ReadFile(s.path(name))
	s.must(err)
	content = harm(content)
	if content == nil {
		s.must(os.Remove(s.path(name)))
	} else {
		s.write(name, string(content))
	}
}

// examine runs doctor, embedded.
func (s site) examine(file string) (problems []string) {
	s.must(doctor.Examine(s.Context(), backend.Options{}, []string{s.path(file)}, func(f doctor.Finding) {
		if f.Level == doctor.Problem {
			problems = append(problems, f.Text)
		}
	}))
	return problems
}

func (story story) tell(t *testing.T, kindsOfFile ...string) {
	t.Parallel()
	halfway := site{t, t.TempDir()}
	story.begin(halfway)
	files := halfway.contents(data)
	names := slices.Sorted(maps.Keys(files))
	for _, kind := range kindsOfFile {
		if !strings.Contains(strings.Join(names, " "), kind) {
			t.Fatalf("the story leaves no %s among %v", kind, names)
		}
	}

	t.Run("whole", func(t *testing.T) {
		t.Parallel()
		s := halfway.copyFor(t)
		s.must(expect("problems", story.problems(s), "[]"))
		if story.embedded {
			_, err := backup.Write(t.Context(), s.path(data), s.path("backup.zip"))
			s.must(errors.Join(err, os.RemoveAll(s.path(data))))
			_, err = backup.Restore(t.Context(), s.path("backup.zip"), s.path(data))
			s.must(err)
		}
		s.must(story.finish(s))
	})
	for _, name := range names {
		for how, harm := range harms {
			if files[name] == "" && how != "deleted" {
				continue
			}
			t.Run(filepath.Base(name)+" "+how, func(t *testing.T) {
				t.Parallel()
				s := halfway.copyFor(t)
				s.harm(name, harm)
				story.judge(s, name, files[name])
			})
		}
	}
}

// judge finishes the story after harm to a file that had that content.
func (story story) judge(s site, name, content string) {
	before := s.contents(data)
	problems := story.problems(s)
	if problems != nil && story.embedded {
		if _, err := backup.Write(s.Context(), s.path(data), s.path("backup.zip")); err == nil {
			s.Errorf("backup succeeds, though doctor says %q", problems)
		}
	}
	if problems != nil && !maps.Equal(before, s.contents(data)) {
		s.Error("doctor or backup changed the damaged folder")
	}

	refusal := story.finish(s)
	switch {
	case refusal == nil:
		return
	case errors.Is(refusal, errWrong) || !strings.Contains(refusal.Error(), "restore"):
		s.Fatal(refusal)
	case !strings.Contains(strings.Join(problems, "\n"), "restore"):
		s.Fatalf("doctor says %q, and the run %q", problems, refusal)
	}
	s.Log(refusal)
	// Damage to these shows only once the work that needs them is under way.
	readLater := strings.HasSuffix(name, ".sst") || !strings.Contains(name, "/pebble/")
	if !readLater && !maps.Equal(before, s.contents(data)) {
		s.Error("the refusal changed the folder")
	}
	s.write(name, content)
	if err := story.finish(s); err != nil {
		s.Errorf("with the file put back: %v", err)
	}
}

// With no inventory nothing shows that the log is cut, so this is what a wrong result looks like.
func TestAStoryCanEndWrongly(t *testing.T) {
	t.Parallel()
	s := site{t, t.TempDir()}
	queuesStory.begin(s)
	logs, err := filepath.Glob(s.path(data + "/embedded/pebble/*.log"))
	s.must(errors.Join(err, os.Truncate(logs[len(logs)-1], 0), os.Remove(s.path(data+"/embedded/inventory"))))
	if err := queuesStory.finish(s); !errors.Is(err, errWrong) {
		t.Errorf("got %v", err)
	}
}
