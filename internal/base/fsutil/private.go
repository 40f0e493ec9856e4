package fsutil

import (
	"errors"
	"io/fs"
	"os"
)

// PrivateMode is the mode of a new file that holds records or jobs.
const PrivateMode fs.FileMode = 0o600

const groupAndOthers fs.FileMode = 0o077

// Restrict takes from a file or a folder all that others than its owner may do.
// It leaves a path that is missing, or is a device such as /dev/null.
func Restrict(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	mode := info.Mode()
	if mode&groupAndOthers == 0 || (!mode.IsDir() && !mode.IsRegular()) {
		return nil
	}
	return os.Chmod(path, mode&^groupAndOthers)
}
