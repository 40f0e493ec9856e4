package handler

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/testkit"

	"example.com/weir/profiles"
)

// lifeline makes a named pipe in dir. awaitEnd waits until a process has opened that
// for writing, and all who had it open have ended.
func lifeline(t *testing.T, dir string) (awaitEnd func()) {
	path := filepath.Join(dir, "lifeline")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ended := make(chan []byte, 1)
	go func() {
		text, _ := os.ReadFile(path) // an error shows as the wrong text
		ended <- text
	}()
	return func() {
		t.Helper()
		select {
		case text := <-ended:
			if string(text) != "started\n" {
				t.Errorf("the command wrote %q", text)
			}
		case <-time.After(30 * time.Second):
			t.Error("a child of the command is still running")
		}
	}
}

const leaveAChild = `exec 3>lifeline; sleep 64 >/dev/null 2>&1 & echo started >&3; `

func TestChildrenEndWithTheAttempt(t *testing.T) {
	for _, words := range [][]string{
		{"sh", "-c", leaveAChild + "exit 1"},
		{"sh", "-c", leaveAChild + "exit 0"},
		{"timeout", "64", "sh", "-c", leaveAChild + "exit 1"},
	} {
		dir := t.TempDir()
		awaitEnd := lifeline(t, dir)
		err := New(&profiles.Handler{Dir: dir, Exec: words})(t.Context(), sample())
		if succeeds := strings.HasSuffix(words[len(words)-1], "0"); (err == nil) != succeeds {
			t.Errorf("%q: the result is %v", words, err)
		}
		awaitEnd()
	}
}

// The command and its child ignore SIGTERM. If the time runs out before the child has started, the try is made again.
func TestATimeoutEndsTheWholeProcessGroup(t *testing.T) {
	t.Parallel()
	words := []string{"sh", "-c", `trap "" TERM; ` + leaveAChild + "touch ready; wait"}
	for timeout := 100 * time.Millisecond; timeout < 30*time.Second; timeout *= 2 {
		folder := testkit.NewFolder(t)
		awaitEnd := lifeline(t, folder.Dir)
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		err := New(&profiles.Handler{Dir: folder.Dir, Exec: words})(ctx, sample())
		cancel()
		testkit.Equal(t, "what ended the attempt", ctx.Err(), context.DeadlineExceeded)
		if len(folder.Glob("ready")) == 1 {
			testkit.Equal(t, "the result", fmt.Sprint(err), "signal: killed")
			awaitEnd()
			return
		}
	}
	t.Fatal("the command never started its child")
}

// The test starts itself again as the worker, which the handler then kills.
func TestChildrenEndWhenTheWorkerIsKilled(t *testing.T) {
	if dir := os.Getenv("WORKER_IN"); dir != "" {
		words := []string{"sh", "-c", leaveAChild + "kill -s KILL $PPID; wait"}
		t.Fatal(New(&profiles.Handler{Dir: dir, Exec: words})(t.Context(), sample()))
	}
	dir := t.TempDir()
	awaitEnd := lifeline(t, dir)
	worker := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), "WORKER_IN="+dir)
	if err := worker.Run(); err == nil || err.Error() != "signal: killed" {
		t.Fatal("the worker ended with", err)
	}
	awaitEnd()
}
