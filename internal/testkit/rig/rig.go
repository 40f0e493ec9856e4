// Package rig runs real Weir and Kafka processes on loopback, for tests and benchmarks.
package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Root returns the top of the checkout.
func Root() string { return root() }

var root = sync.OnceValue(func() string {
	mod, _ := exec.Command("go", "env", "GOMOD").Output() // whatever needs the checkout fails without it
	return filepath.Dir(strings.TrimSpace(string(mod)))
})

// Build builds weir, collector and worker into dir, with any further flags of go build.
func Build(dir string, flags ...string) error {
	build := exec.Command("go", slices.Concat([]string{"build"}, flags, []string{"-o", dir + "/", "./cmd/..."})...)
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// Process is a running program.
type Process struct {
	Stdout, Stderr Output
	cmd            *exec.Cmd
	began          time.Time
	done           chan struct{}
	took           time.Duration
}

// Output is what a process has written so far.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Start starts a program in dir, and kills it when ctx ends. It gets env, and none
// of this process's WEIR_ variables. One that cannot start counts as having failed.
func Start(ctx context.Context, dir string, env []string, program string, args ...string) *Process {
	p := &Process{cmd: exec.CommandContext(ctx, program, args...), began: time.Now(), done: make(chan struct{})}
	p.cmd.Dir = dir
	p.cmd.Stdout = &p.Stdout
	p.cmd.Stderr = &p.Stderr
	endWithParent(p.cmd)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "WEIR_") {
			p.cmd.Env = append(p.cmd.Env, variable)
		}
	}
	p.cmd.Env = append(p.cmd.Env, env...)
	if err := p.cmd.Start(); err != nil {
		_, _ = fmt.Fprintln(&p.Stderr, err)
		close(p.done)
		return p
	}
	go func() {
		_ = p.cmd.Wait() // the status is in ProcessState
		p.took = time.Since(p.began)
		close(p.done)
	}()
	return p
}

// PID is the id of a process that could be started.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Running reports whether the process has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait returns the exit status, which is -1 after a signal.
func (p *Process) Wait() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Succeed waits, and returns an error unless the exit status is 0.
func (p *Process) Succeed() error {
	if status := p.Wait(); status != 0 {
		return fmt.Errorf("%s: exit status %d\n%s", strings.Join(p.cmd.Args, " "), status, p.Stderr.String())
	}
	return nil
}

// Signal signals the process, if it is still there.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = p.cmd.Process.Signal(signal)
	}
}

// Kill is kill -9. It reports whether that is what ended the process.
func (p *Process) Kill() bool {
	p.Signal(syscall.SIGKILL)
	return p.Wait() == -1
}

// Stop sends SIGTERM, and expects a clean end.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	return p.Succeed()
}

// Usage is what a process cost.
type Usage struct {
	Wall, CPU time.Duration
	PeakBytes int64
}

// Usage waits for the process and returns its cost.
func (p *Process) Usage() Usage {
	p.Wait()
	state := p.cmd.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		peak *= 1024
	}
	return Usage{Wall: p.took, CPU: state.UserTime() + state.SystemTime(), PeakBytes: peak}
}

// Until polls until the condition returns nil, and otherwise returns its last error when time is up.
func Until(ctx context.Context, patience time.Duration, condition func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("gave up after %s", patience))
	defer cancel()
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
