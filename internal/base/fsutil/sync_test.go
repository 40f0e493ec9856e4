package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestFolderOfACrashedMakerSurvives(t *testing.T) {
	for _, left := range []string{"/", "/a", "/a/b"} {
		disk := vfs.NewCrashableMem()
		if err := errors.Join(MkdirAll(disk, disk.PathDir(left)), disk.MkdirAll(left, 0o777), MkdirAll(disk, "/a/b")); err != nil {
			t.Fatal(err)
		}
		if _, err := disk.CrashClone(vfs.CrashCloneCfg{}).Stat("/a/b"); err != nil {
			t.Errorf("with %s left unsynced: %v", left, err)
		}
	}
}

func TestFolderInAnUnreadableParent(t *testing.T) {
	disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpOpenDir && op.Path == "/home" {
			return syscall.EACCES
		}
		return nil
	}))
	if err := errors.Join(disk.MkdirAll("/home/weir", 0o777), MkdirAll(disk, "/home/weir/out")); err != nil {
		t.Error(err)
	}
	if err := MkdirAll(disk, "/home/new"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a new folder that could not be synced gave %v", err)
	}
}

func TestFileInAFoldersPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{path, filepath.Join(path, "below")} {
		if err := MkdirAll(vfs.Default, dir); !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("%s: got %v", dir, err)
		}
	}
}

func TestUnfinishedFileIsRemoved(t *testing.T) {
	disk := vfs.NewMem()
	if err := WriteFile(disk, "/file", func(io.Writer) error { return syscall.ENOSPC }); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
	if _, err := disk.Stat("/file"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
