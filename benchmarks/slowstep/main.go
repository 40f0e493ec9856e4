// Command slowstep is `collector` or `worker`, by the name of its file, with a step that takes 100 µs of CPU a record.
package main

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"example.com/weir/workflow"
	"example.com/weir/workflow/command"
)

func main() {
	workflow.RegisterStep("burn", func(map[string]string) (workflow.Step, error) {
		return workflow.Step{Reads: []workflow.Field{{Name: "bytes", Type: workflow.Int}}, Run: burn}, nil
	})
	if filepath.Base(os.Args[0]) == "collector" {
		os.Exit(command.Collector())
	}
	os.Exit(command.Worker())
}

// burn goes by the thread's own clock, which stands still while the process is stopped.
func burn(workflow.Record) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var began, now unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &began)
	for now = began; err == nil && time.Duration(now.Nano()-began.Nano()) < 100*time.Microsecond; {
		err = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
	}
	return err
}
