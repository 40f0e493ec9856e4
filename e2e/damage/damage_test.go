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

	"example.com/weir/internal/testkit"

	"example.com/weir/internal/cli/backup"
	"example.com/weir/internal/cli/doctor"
	"example.com/weir/internal/storage/backend"
)

const data = ".weir"

// story is work that stops cleanly halfway.
type story struct {
	begin func(harness)
	// finish does the rest. It returns Weir's refusal, or errWrong.
	finish func(harness) error
	// problems returns what doctor has against the folder.
	problems func(harness) []string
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

// harness has a story's files and its data folder.
type harness struct{ *testkit.Harness }

func (h harness) copyFor(t *testing.T) harness {
	other := harness{testkit.New(t)}
	other.CopyFrom(h.Dir)
	return other
}

// dataFiles returns the files in the data folder, by their names in the harness.
func (h harness) dataFiles() map[string]string {
	files := map[string]string{}
	root := os.DirFS(h.Dir)
	h.Must(fs.WalkDir(root, data, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func (h harness) harm(name string, harm func([]byte) []byte) {
	content := harm([]byte(h.Read(name)))
	if content == nil {
		h.Remove(name)
	} else {
		h.Write(name, string(content))
	}
}

// examine runs doctor, embedded.
func (h harness) examine(file string) (problems []string) {
	h.Must(doctor.Examine(h.Context(), backend.Options{}, []string{h.Path(file)}, func(f doctor.Finding) {
		if f.Level == doctor.Problem {
			problems = append(problems, f.Text)
		}
	}))
	return problems
}

func (story story) tell(t *testing.T, kindsOfFile ...string) {
	t.Parallel()
	halfway := harness{testkit.New(t)}
	story.begin(halfway)
	files := halfway.dataFiles()
	names := slices.Sorted(maps.Keys(files))
	for _, kind := range kindsOfFile {
		if !strings.Contains(strings.Join(names, " "), kind) {
			t.Fatalf("the story leaves no %s among %v", kind, names)
		}
	}

	t.Run("whole", func(t *testing.T) {
		t.Parallel()
		h := halfway.copyFor(t)
		h.Must(expect("problems", story.problems(h), "[]"))
		if story.embedded {
			_, err := backup.Write(t.Context(), h.Path(data), h.Path("backup.zip"))
			h.Must(errors.Join(err, os.RemoveAll(h.Path(data))))
			_, err = backup.Restore(t.Context(), h.Path("backup.zip"), h.Path(data))
			h.Must(err)
		}
		h.Must(story.finish(h))
	})
	for _, name := range names {
		for how, harm := range harms {
			if files[name] == "" && how != "deleted" {
				continue
			}
			t.Run(filepath.Base(name)+" "+how, func(t *testing.T) {
				t.Parallel()
				h := halfway.copyFor(t)
				h.harm(name, harm)
				story.judge(h, name, files[name])
			})
		}
	}
}

// judge finishes the story after harm to a file that had that content.
func (story story) judge(h harness, name, content string) {
	before := h.dataFiles()
	problems := story.problems(h)
	if problems != nil && story.embedded {
		if _, err := backup.Write(h.Context(), h.Path(data), h.Path("backup.zip")); err == nil {
			h.Errorf("backup succeeds, though doctor says %q", problems)
		}
	}
	if problems != nil && !maps.Equal(before, h.dataFiles()) {
		h.Error("doctor or backup changed the damaged folder")
	}

	refusal := story.finish(h)
	switch {
	case refusal == nil:
		return
	case errors.Is(refusal, errWrong) || !strings.Contains(refusal.Error(), "restore"):
		h.Fatal(refusal)
	case !strings.Contains(strings.Join(problems, "\n"), "restore"):
		h.Fatalf("doctor says %q, and the run %q", problems, refusal)
	}
	h.Log(refusal)
	// Damage to these shows only once the work that needs them is under way.
	readLater := strings.HasSuffix(name, ".sst") || !strings.Contains(name, "/pebble/")
	if !readLater && !maps.Equal(before, h.dataFiles()) {
		h.Error("the refusal changed the folder")
	}
	h.Write(name, content)
	if err := story.finish(h); err != nil {
		h.Errorf("with the file put back: %v", err)
	}
}

// With no inventory nothing shows that the log is cut, so this is what a wrong result looks like.
func TestAStoryCanEndWrongly(t *testing.T) {
	t.Parallel()
	h := harness{testkit.New(t)}
	queuesStory.begin(h)
	logs, err := filepath.Glob(h.Path(data + "/embedded/pebble/*.log"))
	h.Must(errors.Join(err, os.Truncate(logs[len(logs)-1], 0), os.Remove(h.Path(data+"/embedded/inventory"))))
	if err := queuesStory.finish(h); !errors.Is(err, errWrong) {
		t.Errorf("got %v", err)
	}
}
