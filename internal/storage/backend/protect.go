package backend

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"example.com/weir/internal/base/fsutil"
)

// ownName matches all that Weir puts at the top of a data folder.
var ownName = regexp.MustCompile(
	`^(embedded|large|spares|reruns|restoring|backing-up|server\.json|` +
		`(run|server|collector|worker|rescale|operator|queues)(-spool)?)$`)

// Protect makes part, which is a folder in the data folder, and keeps all that Weir has there from other users.
// A failure is only logged, since some file systems have no modes.
func Protect(o Options, part string) {
	if fsutil.MkdirAll(vfs.Default, part) != nil {
		return // whoever opens the folder reports that, with advice
	}
	if err := Restrict(o.Data); err != nil {
		o.Logger.Warn(
			"other users may be able to read the data folder; give it to this user, on a disk that has file modes",
			zap.Error(err))
	}
}

// Restrict closes Weir's entries in a data folder to other users, and the folder itself unless they have a use for it.
func Restrict(data string) error {
	entries, err := os.ReadDir(data)
	shared := isSharedFolder(data)
	for _, entry := range entries {
		if ownName.MatchString(entry.Name()) {
			err = errors.Join(err, fsutil.Restrict(filepath.Join(data, entry.Name())))
		} else {
			shared = true
		}
	}
	if shared {
		return err
	}
	return errors.Join(err, fsutil.Restrict(data))
}

// isSharedFolder reports whether a folder is another user's, is like /tmp, or is where a volume is mounted.
func isSharedFolder(dir string) bool {
	info, err := os.Stat(dir)
	parent, parentErr := os.Stat(dir + "/..") // not cleaned, so that a link is followed first
	if err != nil || parentErr != nil {
		return true
	}
	stat := info.Sys().(*syscall.Stat_t)
	isMounted := stat.Dev != parent.Sys().(*syscall.Stat_t).Dev
	return isMounted || int(stat.Uid) != os.Geteuid() || info.Mode()&fs.ModeSticky != 0
}
