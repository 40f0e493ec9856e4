package payload_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/weir/internal/jobs/payload"
	"example.com/weir/internal/testkit"
	"example.com/weir/profiles"
)

func inFolder(t *testing.T) (r *payload.Repository, dir string) {
	dir = t.TempDir()
	r, err := payload.New(profiles.LargeMessages{BasePath: "base"}, dir)
	testkit.Must(t, err)
	return r, filepath.Join(dir, "base")
}

func TestOnlyWhatWasStoredComesBack(t *testing.T) {
	r, dir := inFolder(t)
	large, err := r.Put(t.Context(), "me", []byte("hello"))
	testkit.Must(t, err)
	data, err := r.Get(t.Context(), large)
	testkit.Must(t, err)
	testkit.Equal(t, "the data", string(data), "hello")

	for _, spoilt := range []string{"jello", "hell", ""} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, large.Name), []byte(spoilt), 0o600))
		_, err = r.Get(t.Context(), large)
		testkit.MustContain(t, fmt.Sprint(err), large.Name+" is not what was stored")
	}
	for range 2 { // the second finds nothing, which is no error
		testkit.Must(t, r.Remove(t.Context(), large.Name))
	}
	_, err = r.Get(t.Context(), large)
	testkit.MustContain(t, fmt.Sprint(err), "no such file", "restore that file from a backup")
}

func TestOlderKeepsToItsOwnerAndTheAge(t *testing.T) {
	r, dir := inFolder(t)
	_, err := r.Put(t.Context(), "me", []byte("new"))
	testkit.Must(t, err)
	for _, name := range []string{"me-1000-OLD", "you-1000-OLD", "me-notes.txt"} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	testkit.Equal(t, "the old names", fmt.Sprint(r.Older(t.Context(), "me", time.Hour)), "[me-1000-OLD] <nil>")
}
