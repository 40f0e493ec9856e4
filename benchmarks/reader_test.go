package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
)

// The chaos run is worth only as much as its checks, so each is shown to fail.
func TestReaderFindsBadPublishing(t *testing.T) {
	const name, header, row = "usage-0123456789ab-b000001-p000.csv", "subscriber,service,records,seconds\n", "467,sms,3,60\n"
	publish := func(dir, text string) error {
		staged := filepath.Join(dir, ".staged")
		return errors.Join(os.WriteFile(staged, []byte(text), 0o666), os.Rename(staged, filepath.Join(dir, name)))
	}
	awaitTaken := func(r *reader) error {
		return rig.Until(t.Context(), time.Minute, func() error {
			if files, records := r.taken(); files != 1 || records != 3 {
				return fmt.Errorf("%d files with %d records", files, records)
			}
			return nil
		})
	}
	for what, c := range map[string]struct {
		act  func(dir string, r *reader) error
		want []string // any of these
	}{
		"cut in a row": {
			func(dir string, _ *reader) error { return publish(dir, header+row[:5]) }, []string{"cut short"},
		},
		"written in place": {func(dir string, _ *reader) error {
			return os.WriteFile(filepath.Join(dir, name), []byte(header+row), 0o666)
		}, []string{"cut short", "while it was visible"}},
		"twice": {func(dir string, r *reader) error {
			return errors.Join(publish(dir, header+row), awaitTaken(r), publish(dir, header+row))
		}, []string{"published twice"}},
		"changed later": {func(dir string, r *reader) error {
			return errors.Join(publish(dir, header+row), awaitTaken(r),
				os.WriteFile(filepath.Join(r.to, name), []byte(header+row+row), 0o666), r.checkUnchanged())
		}, []string{"changed after"}},
	} {
		t.Run(what, func(t *testing.T) {
			ctx, fail := context.WithCancelCause(t.Context())
			defer time.AfterFunc(time.Minute, func() { fail(errors.New("nothing was found")) }).Stop()
			dir := t.TempDir()
			r, err := startReader(ctx, dir, filepath.Join(t.TempDir(), "taken"), 1, fail)
			if err != nil {
				t.Fatal(err)
			}
			if err := c.act(dir, r); err != nil {
				fail(err)
			}
			<-ctx.Done()
			for _, want := range c.want {
				if strings.Contains(context.Cause(ctx).Error(), want) {
					return
				}
			}
			t.Errorf("got %v, want one of %q", context.Cause(ctx), c.want)
		})
	}
}
