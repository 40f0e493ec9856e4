package embedded

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit/logtest"
)

func open(t *testing.T, disk vfs.FS, dir string) *Log {
	t.Helper()
	l, err := Open(disk, dir, Memory{DeferredBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// inMemory is a logtest.Backend.
func inMemory(t *testing.T) (first, second txlog.Log) {
	l := open(t, vfs.NewMem(), "data")
	t.Cleanup(func() { _ = l.Close() })
	return l, l
}

func TestConformance(t *testing.T)            { logtest.Run(t, inMemory) }
func TestCoordinatorConformance(t *testing.T) { logtest.RunCoordinator(t, inMemory) }

func TestASendAfterCloseFails(t *testing.T) {
	l := open(t, vfs.NewMem(), "data")
	var txn txlog.Txn
	txn.Insert("t", []byte("key"), []byte("value"))
	if err := errors.Join(l.Create(t.Context(), 1, txlog.Topic{Name: "t", Table: true}), l.Close()); err != nil {
		t.Fatal(err)
	}
	if err := l.Send(t.Context(), &txn); !errors.Is(err, txlog.ErrLost) {
		t.Errorf("got %v, want ErrLost", err)
	}
}

func TestANewSegmentNeverTakesTheNameOfAReusedOne(t *testing.T) {
	disk := vfs.NewMem()
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	large := func(partition, n int) *txlog.Txn {
		return &txlog.Txn{Messages: []txlog.Message{{Stream: "s", Partition: partition, Data: []byte(message(n))}}}
	}
	l := open(t, disk, "data")
	must(l.Create(ctx, 3, txlog.Topic{Name: "s"}, txlog.Topic{Name: "t"}))
	must(l.Send(ctx, large(2, 1))) // stays unread, so that spares are kept

	// A commit gets its number, and stalls while a later one is written and consumed.
	stalled := large(0, 3)
	batch := l.db.NewBatch(0)
	first, _, err := (&owner{log: l}).prepare(stalled, batch)
	must(errors.Join(err, l.Send(ctx, large(1, 5))))
	o, err := l.Own(ctx, "t", 1)
	must(err)
	_, err = o.Next(ctx, "s", 0)
	must(errors.Join(err, o.Commit(ctx, &txlog.Txn{})))
	sent := []*entry{{sequence: first, inline: stalled.Messages[0].Data}}
	must(l.segments.write(first, sent))
	if sent[0].Segment <= first {
		t.Fatalf("message %d is in segment %d, which is not a later one's", first, sent[0].Segment)
	}
	batch.Set(slot{"s", 0}.in(messageSpace), sent[0].key(), sent[0].value())
	must(errors.Join(batch.Commit(), l.Close()))

	l = open(t, disk, "data")
	must(l.Send(ctx, large(1, 7)))
	o, err = l.Own(ctx, "t", 0)
	must(err)
	data, err := o.Next(ctx, "s", 0)
	must(errors.Join(err, l.Close()))
	if string(data) != message(3) {
		t.Errorf("read %.10q", data)
	}
}

// message is in a segment for odd numbers, and inline for even ones.
func message(n int) string { return fmt.Sprint(n, strings.Repeat(".", n%2*inlineBytes)) }

// commitMany has commit n consume message n-2, send message n and store n.
func commitMany(f *logtest.Fixture, count int, acknowledged *atomic.Int64) (err error) {
	o, err := f.Log.Own(f.Context(), f.Table, 0)
	for n := 1; err == nil && n <= count; n++ {
		if n > 2 {
			_, err = o.Next(f.Context(), f.Stream, 0)
		}
		if err == nil {
			err = f.Commit(o, map[string]string{"n": fmt.Sprint(n)}, message(n))
		}
		if err == nil {
			acknowledged.Store(int64(n))
		}
	}
	return err
}

// checkWhole expects the log to be as after one of commitMany's commits, no earlier than least.
func checkWhole(f *logtest.Fixture, disk vfs.FS, least int64) {
	l := open(f.T, disk, "data")
	defer func() { f.Must(l.Close()) }()
	f.On(l).With(0, func(o txlog.Owner) {
		value, err := o.Get(nil, []byte("n"))
		f.Must(err)
		n := 0
		_, _ = fmt.Sscan(string(value), &n)
		if int64(n) < least {
			f.Fatalf("commit %d was acknowledged, and the log is at %d", least, n)
		}
		segments := 0
		for unread := max(1, n-1); unread <= n; unread++ {
			f.Reads(o, message(unread))
			segments += unread % 2
		}
		if extra, _ := o.Next(f.Context(), f.Stream, 0); extra != nil {
			f.Fatalf("at commit %d there is also %.10q", n, extra)
		}
		if names, _ := disk.List("data/segments"); len(names) != segments {
			f.Fatalf("at commit %d the segments are %v, want %d", n, names, segments)
		}
	})
}

func TestPowerCutAtEveryWrite(t *testing.T) {
	type cut struct {
		disk         *vfs.MemFS
		acknowledged int64
	}
	memory := vfs.NewCrashableMem()
	cuts := make(chan cut, 1000)
	var armed atomic.Bool
	var acknowledged atomic.Int64
	l := open(t, errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if armed.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			for _, survives := range []int{0, 50} {
				before := acknowledged.Load()
				cuts <- cut{
					memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: survives, RNG: rand.New(rand.NewPCG(1, uint64(len(cuts))))}), before,
				}
			}
		}
		return nil
	})), "data")
	f := logtest.NewFixture(t, l)
	armed.Store(true)
	f.Must(commitMany(f, 8, &acknowledged))
	armed.Store(false)
	cuts <- cut{memory.CrashClone(vfs.CrashCloneCfg{}), 8}
	f.Must(l.Close())
	close(cuts)
	if len(cuts) < 50 {
		t.Fatalf("only %d cuts", len(cuts))
	}
	for c := range cuts {
		checkWhole(f, c.disk, c.acknowledged)
	}
}

func TestDiskFillsAtEveryWrite(t *testing.T) {
	for room := range int64(24) {
		t.Run(fmt.Sprint(room), func(t *testing.T) {
			t.Parallel()
			memory := vfs.NewCrashableMem()
			var left, acknowledged atomic.Int64
			left.Store(1000)
			l := open(t, errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpRemove && left.Add(-1) < 0 {
					return syscall.ENOSPC
				}
				return nil
			})), "data")
			f := logtest.NewFixture(t, l)
			left.Store(room)
			err := commitMany(f, 20, &acknowledged)
			if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "data folder data: ") || !strings.Contains(err.Error(), "free some space") {
				t.Errorf("got %v", err)
			}
			checkWhole(f, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))}), acknowledged.Load())
		})
	}
}

func TestConsumedSegmentsAreReusedAndThenDeleted(t *testing.T) {
	disk := vfs.NewMem()
	l := open(t, disk, "data")
	f := logtest.NewFixture(t, l)
	f.Must(commitMany(f, 20, new(atomic.Int64)))
	if names, _ := disk.List("data/segments"); !slices.Equal(slices.Sorted(slices.Values(names)), []string{"0000000000000001", "0000000000000003"}) {
		t.Errorf("the segments are %v, want only the first two", names)
	}
	f.With(0, func(o txlog.Owner) {
		f.Reads(o, message(19))
		f.Must(f.Commit(o, nil))
	})
	f.Must(l.Close())
	if names, _ := disk.List("data/segments"); len(names) != 0 {
		t.Errorf("the segments are %v, want none", names)
	}
}

func TestBadSegmentsAreRefused(t *testing.T) {
	for at, want := range map[int]string{0: "has format version 3", 100: "is damaged"} {
		dir := t.TempDir()
		l := open(t, vfs.Default, dir)
		f := logtest.NewFixture(t, l)
		f.Must(commitMany(f, 1, new(atomic.Int64)))
		paths, _ := filepath.Glob(filepath.Join(dir, "segments", "*"))
		data, err := os.ReadFile(paths[0])
		f.Must(err)
		data[at] ^= 2
		f.Must(os.WriteFile(paths[0], data, 0o666))
		f.With(0, func(o txlog.Owner) {
			if _, err := o.Next(t.Context(), f.Stream, 0); err == nil || !strings.Contains(err.Error(), paths[0]+" "+want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
		f.Must(l.Close())
	}
}

func TestNewerDataFolderIsRefused(t *testing.T) {
	disk := vfs.NewMem()
	l := open(t, disk, "data")
	batch := l.db.NewBatch(0)
	batch.Set(metaSpace, catalogKey, []byte("\x02{}"))
	if err := errors.Join(batch.Commit(), l.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(disk, "data", Memory{}); !errors.Is(err, codec.ErrNewer) || !strings.Contains(err.Error(), "the data folder has format version 2") {
		t.Errorf("got %v", err)
	}
}
