package joblog_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
)

// crashAfterAppending leaves three lines in done.log that are not known to be there.
func crashAfterAppending(t *testing.T) (h *harness, text string) {
	h = newHarness(t)
	h.logTo("done.log")
	h.open(0).succeed(1).stop()
	h.open(0).succeed(3).crash()
	h.crashAt(2, false)
	text = h.Read("done.log")
	h.Must(h.hasAll(h.idsIn(text)))
	return h, text
}

func TestAnAppendThatIsCutAnywhereIsCompleted(t *testing.T) {
	for _, lost := range []int{1, 2, 50, 85, 90, 95, 100, 150, 250} {
		t.Run("", func(t *testing.T) {
			h, text := crashAfterAppending(t)
			h.Write("done.log", text[:len(text)-lost])
			h.deliver()
			testkit.Equal(t, "the file", h.Read("done.log"), text)
		})
	}
}

func TestAnotherPartitionCutsOffATornLine(t *testing.T) {
	h, text := crashAfterAppending(t)
	h.Write("done.log", text[:len(text)-20]+"\x00\x00")
	h.open(1).succeed(2).stop()
	h.deliver()
	testkit.Equal(t, "the lines", strings.Join(h.idsIn(h.Read("done.log")), " "), "0 1 2 4 5 3")
}

func TestAFileThatIsRotatedAfterACrashDoublesNothing(t *testing.T) {
	h, text := crashAfterAppending(t)
	h.Write("done.log", text[:len(text)-20])
	h.Must(os.Rename(h.Path("done.log"), h.Path("done.log.1")))
	h.deliver()
	testkit.Equal(t, "the old file", strings.Join(h.idsIn(h.Read("done.log.1")), " "), "0 1 2")
	h.Assert(strings.HasSuffix(h.Read("done.log.1"), "}\n"), "the old file has a torn line")
	testkit.Equal(t, "the new file", strings.Join(h.idsIn(h.Read("done.log")), " "), "3")
}

func TestAFileThatIsEmptiedOrRemovedLosesNothing(t *testing.T) {
	for name, rotate := range map[string]func(string) error{
		"emptied": func(path string) error { return os.Truncate(path, 0) },
		"removed": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			h, _ := crashAfterAppending(t)
			h.Must(rotate(h.Path("done.log")))
			h.crashAt(2, false)
			h.deliver()
			testkit.Equal(t, "the lines", strings.Join(h.idsIn(h.Read("done.log")), " "), "1 2 3")
		})
	}
}

func TestOtherTextInTheFileIsKept(t *testing.T) {
	h := newHarness(t)
	h.logTo("done.log")
	h.Write("done.log", "a note")
	h.open(0).succeed(1).stop()
	h.Assert(strings.HasPrefix(h.Read("done.log"), "a note\n{\"at\":"), "the file has %q", h.Read("done.log"))
}

// hookedLog has owners that call something after each commit.
type hookedLog struct {
	txlog.Log
	committed func()
}

type hookedOwner struct {
	txlog.Owner
	committed func()
}

func (l hookedLog) Own(ctx context.Context, table string, partition int) (txlog.Owner, error) {
	owner, err := l.Log.Own(ctx, table, partition)
	return hookedOwner{owner, l.committed}, err
}

func (o hookedOwner) Commit(ctx context.Context, txn *txlog.Txn) error {
	defer o.committed()
	return o.Owner.Commit(ctx, txn)
}

func TestAnOwnerThatWakesAfterItsSuccessorDoublesNothing(t *testing.T) {
	h := newHarness(t)
	h.logTo("done.log")
	h.open(0).succeed(3).crash()
	old := h.openOn(hookedLog{h.log, sync.OnceFunc(h.deliver)}, 0) // it freezes once it has its mark
	defer old.crash()
	err := old.Finish(t.Context())
	h.Assert(errors.Is(err, txlog.ErrLost), "the old owner ended with %v", err)
	h.Must(h.hasAll(h.idsIn(h.Read("done.log"))))
}

func TestADeviceIsWrittenTo(t *testing.T) {
	h := newHarness(t)
	h.logTo("/dev/full")
	if _, err := os.Stat("/dev/full"); err == nil {
		testkit.MustContain(t, h.open(0).succeed(3).stop()[0].Trouble, "no space left")
	}
	h.logTo(os.DevNull)
	h.open(0).succeed(1).crash()
	h.deliver()
	h.wantNoLeftovers()
}
