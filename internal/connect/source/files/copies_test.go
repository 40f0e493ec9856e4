package files

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"strings"
	"testing"

	"example.com/weir/internal/connect/source"
)

// repeater serves a hundred of each name.
type repeater struct {
	server
	fetches map[string]int
}

func (r repeater) stat(context.Context, string) (source.Stat, error) {
	return source.Stat{Size: 100}, nil
}

func (r repeater) readAt(_ context.Context, name string, _ source.Stat, p []byte, _ int64) error {
	r.fetches[name]++
	copy(p, strings.Repeat(name, 100))
	return nil
}

func TestWhatDoesNotFitIsFetchedEachTime(t *testing.T) {
	r := repeater{fetches: map[string]int{}}
	c := newCopies(r, t.TempDir())
	defer c.drop()
	c.room = func(*os.File) int64 { return 250 }
	for _, name := range strings.Fields("a b c a b c") {
		f, err := c.open(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(f)
		if err = errors.Join(err, f.Close()); err != nil || string(text) != strings.Repeat(name, 100) {
			t.Fatalf("%s gives %q, %v", name, text, err)
		}
	}
	if want := map[string]int{"a": 1, "b": 1, "c": 2}; !maps.Equal(r.fetches, want) {
		t.Errorf("fetches are %v, want %v", r.fetches, want)
	}
	if left, err := os.ReadDir(c.dir); err != nil || len(left) > 0 {
		t.Errorf("a crash would leave %v, %v", left, err)
	}
}
