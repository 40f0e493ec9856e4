//go:build !linux

package cpu

// UseHugePages does nothing but on Linux.
func UseHugePages(int) {}
