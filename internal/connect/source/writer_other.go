//go:build !linux

package source

// HasWriter cannot tell on this system.
func HasWriter(string) bool { return false }
