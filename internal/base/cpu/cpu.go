// Package cpu fits a process to its machine: the cores that there are, the threads that Go may run, and huge pages.
package cpu

import (
	"os"
	"runtime"
)

// Count is how many goroutines should compute at once.
var Count = runtime.GOMAXPROCS(0)

// AllowForSyncs is for a process that is Weir's alone. A goroutine that waits for the
// disk keeps its place among GOMAXPROCS for up to 10 ms, which would leave a core idle.
func AllowForSyncs() {
	const spare = 3
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(Count + spare)
	}
}
