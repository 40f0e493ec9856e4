package cli

import (
	"os"
	"runtime/debug"

	"example.com/weir/internal/base/cpu"
)

const (
	// The heap is mostly tables and buffers without pointers, so collecting it more often than Go would costs little.
	gcPercent = 40
	// From this limit on, a few megabytes more are of no account.
	roomyBytes = 512 << 20
)

// ballast is never touched, and so takes no memory. It spares a small heap a collection for every megabyte.
var ballast []byte

// tuneHeap sets the garbage collector up for a process that is Weir's alone.
func tuneHeap(limitBytes int64) {
	limitBytes = min(debug.SetMemoryLimit(-1), limitBytes) // GOMEMLIMIT may be lower
	if limitBytes >= roomyBytes && ballast == nil {
		ballast = make([]byte, 32<<20)
		cpu.UseHugePages(int(min(limitBytes/2, 1<<30)))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	debug.SetMemoryLimit(limitBytes)
}
