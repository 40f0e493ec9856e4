package handler

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// watchScript is told the command's process id, and then waits for its input to close.
// That happens however the worker ends, even by SIGKILL.
const watchScript = `trap '' HUP INT QUIT TERM; read -r pid; read -r _; kill -s KILL -- ${pid:+-$pid} 0`

// group is the process group of one attempt. Its leader is a shell that kills the
// group if the worker dies. The shell starts first, so no child is ever unwatched.
type group struct {
	watcher *exec.Cmd
	input   io.WriteCloser
}

func newGroup() (*group, error) {
	watcher := exec.Command("/bin/sh", "-c", watchScript)
	watcher.Env = []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the shell that watches over a command's processes: %w", err)
	}
	return &group{watcher, input}, nil
}

// runInGroup runs a command that was made with a context. Nothing that it has started outlives the call.
func runInGroup(cmd *exec.Cmd) error {
	g, err := newGroup()
	if err != nil {
		return err
	}
	defer g.close(cmd)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watcher.Process.Pid}
	cmd.Cancel = func() error {
		g.signal(cmd, syscall.SIGTERM)
		return nil
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(g.input, cmd.Process.Pid) // the command may have killed its group already
	return cmd.Wait()
}

// signal sends a signal to the group, and to the one that a command such as `timeout` makes for
// itself. Either may be empty, which is no error.
func (g *group) signal(cmd *exec.Cmd, signal syscall.Signal) {
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, signal)
	}
	_ = syscall.Kill(-g.watcher.Process.Pid, signal)
}

func (g *group) close(cmd *exec.Cmd) {
	g.signal(cmd, syscall.SIGKILL)
	_ = g.watcher.Wait() // it reports that signal
}
