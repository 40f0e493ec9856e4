package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"example.com/weir/internal/jobs"
	"example.com/weir/profiles"
)

const (
	exitSnooze, exitBroken = 99, 100
	// A command has this long after SIGTERM.
	killDelay = 2 * time.Second
	tailBytes = 1500
)

type command struct{ *profiles.Handler }

func (c command) run(ctx context.Context, job *jobs.Job) error {
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, c.Exec[0], c.Exec[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, bytes.NewReader(job.Args), &stdout, &stderr
	cmd.Env = append(cmd.Environ(), "WEIR_JOB_ID="+job.ID, fmt.Sprint("WEIR_ATTEMPT=", job.Attempts), "WEIR_JOB_QUEUE="+job.Queue,
		"WEIR_JOB_KEY="+job.Key, "WEIR_JOB_LABEL="+job.Label, "WEIR_JOB_IDENTITY="+job.Identity(), "WEIR_JOB_ENQUEUED_BY="+job.By)
	cmd.SysProcAttr, cmd.WaitDelay = ownGroup(), killDelay
	cmd.Cancel = func() error {
		if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM); !errors.Is(err, syscall.ESRCH) {
			return err
		}
		return os.ErrProcessDone
	}
	runtime.LockOSThread() // the command would end with the thread that started it
	err := cmd.Run()
	runtime.UnlockOSThread()
	if cmd.ProcessState == nil {
		return err
	}
	if ctx.Err() != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // there may be nothing left
	}
	status := cmd.ProcessState.ExitCode()
	if status == 0 && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	if text := strings.TrimSpace(string(stderr)); text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	switch status {
	case exitBroken:
		return &Ending{Outcome: jobs.Fatal, Err: err}
	case exitSnooze:
		words := append([]string{""}, strings.Fields(string(stdout))...)
		if after, notOne := profiles.ParseDuration(words[len(words)-1], 0); notOne == nil {
			return Snooze(after)
		}
		return fmt.Errorf("%w; to snooze, end the output with a duration such as 15m", err)
	}
	return err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p[max(0, len(p)-tailBytes):]...)
	*t = (*t)[max(0, len(*t)-tailBytes):]
	return len(p), nil
}
