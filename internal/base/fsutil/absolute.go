package fsutil

import "path/filepath"

// Absolute makes a path absolute. If the working directory is not known, it returns the path as it is.
func Absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
