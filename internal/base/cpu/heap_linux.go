package cpu

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// UseHugePages is for a process that is Weir's alone. It asks for huge pages for the next bytes that the
// heap grows by. Most Linux systems give them only on request, and Go makes none. Tables that are read at
// random, and memory that is used just once, then cost far fewer page faults and misses of the TLB.
func UseHugePages(bytes int) {
	// Go would end the process if it were refused the addresses.
	trial, err := unix.Mmap(-1, 0, 2*bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil || unix.Munmap(trial) != nil {
		return
	}
	_ = unix.Madvise(make([]byte, bytes), unix.MADV_HUGEPAGE) // only a hint
	runtime.GC()                                              // which frees that stretch, untouched, for the heap
}
