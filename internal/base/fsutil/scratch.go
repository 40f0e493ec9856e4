package fsutil

import (
	"os"

	"golang.org/x/sys/unix"
)

// Scratch makes a file that has no name, so that a crash leaves nothing behind.
func Scratch(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, ".copy-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// FreeBytes is the room on a file's volume, or 0 if that cannot be told.
func FreeBytes(file *os.File) int64 {
	var volume unix.Statfs_t
	_ = unix.Fstatfs(int(file.Fd()), &volume)                  // then there is none
	return int64(uint64(volume.Bavail) * uint64(volume.Bsize)) //nolint:unconvert // the types differ by system
}
