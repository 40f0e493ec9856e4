package handler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"example.com/weir/internal/jobs/machine"
	"example.com/weir/profiles"
)

const (
	exitSnooze, exitBroken = 99, 100
	// A command has this long after SIGTERM, and its children to close its output after it has ended.
	killDelay = 2 * time.Second
	tailBytes = 1500
)

// command is a handler that runs a program.
type command struct{ *profiles.Handler }

// run gives the program the job's arguments as its input, and turns its exit status into an outcome.
func (c command) run(ctx context.Context, job *machine.Job) error {
	var stdout, stderr tail
	var result head
	cmd := exec.CommandContext(ctx, c.Exec[0], c.Exec[1:]...)
	cmd.Dir = c.Dir
	cmd.Stdin = bytes.NewReader(job.Args)
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, &result), &stderr
	cmd.Env = c.environment(cmd.Environ(), job)
	cmd.WaitDelay = killDelay
	err := runInGroup(cmd)
	if cmd.ProcessState == nil {
		return err
	}
	status := cmd.ProcessState.ExitCode()
	if status == 0 && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
		job.Result = AsResult(result)
		return nil
	}
	if text := strings.TrimSpace(string(stderr)); text != "" {
		err = fmt.Errorf("%w: %s", err, text)
	}
	switch status {
	case exitBroken:
		return &Ending{Outcome: machine.Fatal, Err: err}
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
