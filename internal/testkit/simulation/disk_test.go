package simulation

import (
	"errors"
	"io"
	"path"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/fsutil"
)

// disk loses in a power cut all that was not synced. Pebble's MemFS alone would
// keep half of a rename between folders, and leave a file under both names or
// neither. Journalling file systems do not, and publishing relies on that.
type disk struct {
	*vfs.MemFS
	renames [][]string // the two folders of each that is not yet durable
}

func (d *disk) afterPowerCut() *disk { return &disk{MemFS: d.CrashClone(vfs.CrashCloneCfg{})} }

func (d *disk) Rename(from, to string) error {
	err := d.MemFS.Rename(from, to)
	if err == nil {
		d.renames = append(d.renames, []string{path.Dir(from), path.Dir(to)})
	}
	return err
}

// List is sorted, so that a seed reproduces a run.
func (d *disk) List(dir string) ([]string, error) {
	names, err := d.MemFS.List(dir)
	slices.Sort(names)
	return names, err
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	file, err := d.MemFS.OpenDir(name)
	return folder{file, d, name}, err
}

type folder struct {
	vfs.File
	disk *disk
	name string
}

func (f folder) Sync() error {
	err := f.File.Sync()
	f.disk.renames = slices.DeleteFunc(f.disk.renames, func(ends []string) bool {
		if !slices.Contains(ends, f.name) {
			return false
		}
		err = errors.Join(err, fsutil.SyncDir(f.disk.MemFS, ends[0]), fsutil.SyncDir(f.disk.MemFS, ends[1]))
		return true
	})
	return err
}

func TestRenameIsKeptOrLostWhole(t *testing.T) {
	for synced, want := range map[string]string{"/": "/from/file", "/from": "/to/file", "/to": "/to/file"} {
		d := &disk{MemFS: vfs.NewCrashableMem()}
		err := errors.Join(fsutil.MkdirAll(d, "/from"), fsutil.MkdirAll(d, "/to"), fsutil.WriteFile(d, "/from/file", func(io.Writer) error { return nil }),
			d.Rename("/from/file", "/to/file"), fsutil.SyncDir(d, synced))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"/from/file", "/to/file"} {
			if _, err := d.afterPowerCut().Stat(name); (err == nil) != (name == want) {
				t.Errorf("with %s synced, %s: %v", synced, name, err)
			}
		}
	}
}
