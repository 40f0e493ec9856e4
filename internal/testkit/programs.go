package testkit

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/weir/internal/testkit/rig"
)

// CommitOften are flags that make commits small, so that a kill can meet a batch in many different states.
var CommitOften = []string{"--memory", "1MB", "--commit-interval", "5ms"}

// Programs returns the folder that holds weir, collector and worker, built from the checkout.
func Programs(t testing.TB) string {
	t.Helper()
	Long(t)
	dir, err := buildPrograms()
	Must(t, err)
	return dir
}

// buildPrograms builds into one folder for all packages, so that go build finds the
// programs up to date for all but the first. A lock makes the others wait for that one.
var buildPrograms = sync.OnceValues(func() (string, error) {
	dependOnSources()
	dir := filepath.Join(rig.Root(), "bin", "test")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	lock, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = syscall.Close(lock) }()
	if err := syscall.Flock(lock, syscall.LOCK_EX); err != nil {
		return "", err
	}
	return dir, rig.Build(dir, "-pgo=off") // or all that the tests have compiled would be compiled again
})

// dependOnSources lists the checkout's folders. go test keeps a result until something that
// the test looked at changes, and it does not see what go build reads on the test's behalf.
func dependOnSources() {
	_ = fs.WalkDir(os.DirFS(rig.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || !entry.IsDir() {
			return nil //nolint:nilerr // go build reports a source that cannot be read
		}
		if name == "bin" || strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}

// Start starts weir, collector or worker in the folder.
func (h *Harness) Start(program string, args ...string) *rig.Process {
	h.Helper()
	return h.StartAt(filepath.Join(Programs(h), program), args...)
}

// StartAt starts any program in the folder. It is killed when the test ends.
// A panic in it fails the test, and its log is shown if the test fails.
func (h *Harness) StartAt(path string, args ...string) *rig.Process {
	p := rig.Start(h.Context(), h.Dir, h.Env, path, args...)
	h.Cleanup(func() {
		status := p.Wait()
		log := p.Stderr.String()
		if strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "DATA RACE") {
			h.Error("a program crashed")
		}
		if h.Failed() && log != "" {
			h.Logf("%s %s: exit status %d\n%s", filepath.Base(path), strings.Join(args, " "), status, log)
		}
	})
	return p
}

// Wait waits for a process to end, and returns its exit status.
func (h *Harness) Wait(p *rig.Process) int {
	h.Helper()
	select {
	case <-p.Done():
	case <-time.After(Patience):
		h.Fatalf("still running after %s:\n%s", Patience, p.Stderr.String())
	}
	return p.Wait()
}

// Ends waits for a process to end with that status and with the phrases in its log.
// It returns the standard output.
func (h *Harness) Ends(p *rig.Process, status int, phrases ...string) string {
	h.Helper()
	got := h.Wait(p)
	h.Assert(got == status, "exit status %d, want %d:\n%s", got, status, p.Stderr.String())
	MustContain(h, p.Stderr.String(), phrases...)
	return p.Stdout.String()
}

// Weir runs a command that must succeed, and returns its standard output.
func (h *Harness) Weir(args ...string) string {
	h.Helper()
	return h.Ends(h.Start("weir", args...), 0)
}

// AwaitLog waits until a process has logged all the phrases.
func (h *Harness) AwaitLog(p *rig.Process, phrases ...string) {
	h.Helper()
	h.Until(func() error {
		running := p.Running() // asked first, so that the log of a process that has ended is whole
		err := Contains(p.Stderr.String(), phrases...)
		if !running {
			h.Must(err)
		}
		return err
	})
}

// Stop sends SIGTERM, and waits for the process to end with success.
func (h *Harness) Stop(p *rig.Process) {
	h.Helper()
	p.Signal(syscall.SIGTERM)
	h.Ends(p, 0)
}

// Kill is kill -9. It ends the test if the process had ended by itself, as that kill tests nothing.
func (h *Harness) Kill(p *rig.Process) {
	h.Helper()
	if !p.Kill() {
		h.Fatalf("the process had ended before its kill, with exit status %d:\n%s", p.Wait(), p.Stderr.String())
	}
}

// KillUntilDone starts a command again and again, and kills each try a little later than
// the last, so that kills land all along its course. It returns their number once a try
// ends by itself, with one of the statuses. It ends the test if no kill has landed by then.
func (h *Harness) KillUntilDone(start func() *rig.Process, statuses ...int) (kills int) {
	h.Helper()
	random := rand.New(rand.NewPCG(1, 0))
	life := time.Duration(0) // the first kill comes at once, so no command is too quick for it
	for ; life < Patience; kills++ {
		p := start()
		select {
		case <-time.After(life):
		case <-p.Done():
		}
		if !p.Kill() {
			h.Assert(slices.Contains(statuses, p.Wait()), "exit status %d, want one of %v", p.Wait(), statuses)
			h.Assert(kills > 0, "the command ended before any kill")
			return kills
		}
		life = max(15*time.Millisecond, time.Duration(float64(life)*(1.1+0.3*random.Float64())))
	}
	h.Fatal("the command never ends")
	return kills
}
