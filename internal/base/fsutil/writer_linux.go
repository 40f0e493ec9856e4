package fsutil

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// These refuse a lease whenever their server has granted none, so a refusal shows no writer.
var networkFileSystems = []uint32{
	unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC,
}

// HasWriter reports whether some process is known to have a file open for writing.
// It asks for a read lease, which Linux refuses with EAGAIN in that case.
func HasWriter(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }() // nothing was written
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil || slices.Contains(networkFileSystems, uint32(system.Type)) {
		return false
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		// A child that is being started shares the descriptor, so closing it may not be enough.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return errors.Is(err, unix.EAGAIN)
}
