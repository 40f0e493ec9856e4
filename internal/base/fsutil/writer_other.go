//go:build !linux

package fsutil

// HasWriter cannot tell on this system.
func HasWriter(string) bool { return false }
