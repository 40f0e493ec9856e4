package main

import (
	"context"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/weir/internal/testkit/rig"
)

// A process that has been idle can use up this much time's share at once, as under a cgroup's default period.
const throttlePeriod = 100 * time.Millisecond

// cpuOf returns the CPU time of a running process, on Linux.
func cpuOf(p *rig.Process) (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	err := unix.ClockGettime(int32(^p.PID()<<3|schedulerClock), &used)
	return time.Duration(used.Nano()), err
}

// throttle holds each of some processes to a share of a core, by stopping and continuing it, until release is called.
// So one machine can stand for many small ones.
func throttle(share float64, processes ...*rig.Process) (release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, p := range processes {
		running.Go(func() { holdTo(ctx, share, p) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func holdTo(ctx context.Context, share float64, p *rig.Process) {
	const lookInterval = 5 * time.Millisecond
	most := time.Duration(share * float64(throttlePeriod))
	credit, lookedAt := most, time.Now()
	used, err := cpuOf(p)
	for err == nil && ctx.Err() == nil && p.Running() {
		if credit < 0 {
			p.Signal(syscall.SIGSTOP)
			_ = sleep(ctx, time.Duration(float64(most-credit)/share))
			p.Signal(syscall.SIGCONT)
		} else {
			_ = sleep(ctx, max(lookInterval, credit/2))
		}
		before, now := used, time.Now()
		used, err = cpuOf(p)
		credit = min(most, credit+time.Duration(share*float64(now.Sub(lookedAt)))-(used-before))
		lookedAt = now
	}
}
