package sink

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/formats/encode"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

const (
	workflowID   = "0123456789ab"
	firstName    = "w-" + workflowID + "-b000007-p003.csv"
	maxFileBytes = 40
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func clone(s *filesState) (copied *filesState) {
	text, _ := json.Marshal(s)
	_ = json.Unmarshal(text, &copied) // what Marshal wrote
	return copied
}

func newWriter(disk vfs.FS, token int64, committed *filesState) *fileSink {
	to := profiles.Forward{To: "/out", Kind: "csv", Delimiter: ',', MaxFileBytes: maxFileBytes}
	w, _ := openFiles(&Batch{Disk: disk, Spares: "/data", Txn: &txlog.Txn{}, Promised: map[string]uint64{},
		Workflow: "w", WorkflowID: workflowID, Number: 7, Partition: 3, Token: token},
		// an absolute path cannot fail
		Output{Forward: to, Encoder: encode.New(to, []encode.Column{{Name: "n"}})}, clone(committed))
	return w
}

func write(w *fileSink, n int) error { return w.Write([]record.Value{{Type: record.Int, N: int64(n)}}) }

// syncRenames goes with each sync of /out. A journal makes a rename durable as a
// whole, where MemFS would bring the staged name back.
func syncRenames(disk vfs.FS) { _ = fsutil.SyncDir(disk, "/out/.weir/"+workflowID) } // it may not exist yet

// take removes the published files, as a reader might, and returns their rows in name order.
func take(t *testing.T, disk vfs.FS) (rows []string) {
	t.Helper()
	names, _ := disk.List("/out") // nothing may be there yet
	slices.Sort(names)
	for _, name := range names {
		if name == hiddenFolder {
			continue
		}
		file, err := disk.Open("/out/" + name)
		check(t, err)
		text, err := io.ReadAll(file)
		check(t, errors.Join(err, file.Close(), disk.Remove("/out/"+name), fsutil.SyncDir(disk, "/out")))
		syncRenames(disk)
		body, hasHeader := strings.CutPrefix(string(text), "n\n")
		if !IsOutputOf("w", name) || !hasHeader || !strings.HasSuffix(body, "\n") || len(text) > maxFileBytes {
			t.Fatalf("%s holds %q", name, text)
		}
		rows = append(rows, strings.Fields(body)...)
	}
	return rows
}

// Owners fail at random writes. After each, the power may go, and a reader may take what is there.
func TestEveryRowIsPublishedOnce(t *testing.T) {
	const total = 60
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		disk := vfs.NewCrashableMem()
		committed := &filesState{}
		next := 0
		own := func(w *fileSink) error {
			for n := next; n < total; n++ {
				if err := write(w, n); err != nil {
					return err
				}
				if r.IntN(5) == 0 {
					if err := w.Sync(); err != nil {
						return err
					}
					if r.IntN(10) == 0 {
						return syscall.ENOSPC // the commit fails, with its rows on disk
					}
					committed = clone(w.state)
					next = n + 1
				}
			}
			if err := w.Seal(); err != nil {
				return err
			}
			committed = clone(w.state)
			next = total
			_, err := w.Publish(t.Context())
			return err
		}
		var got []string
		for token := int64(1); ; token++ {
			err := own(newWriter(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && r.IntN(20) == 0 {
					return syscall.ENOSPC
				}
				if op.Kind == errorfs.OpFileSync && op.Path == "/out" {
					syncRenames(disk)
				}
				return nil
			})), token, committed))
			if err != nil && !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if r.IntN(2) == 0 {
				disk = disk.CrashClone(vfs.CrashCloneCfg{})
			}
			if err == nil || r.IntN(2) == 0 {
				got = append(got, take(t, disk)...)
			}
			if err == nil {
				break
			}
		}
		for n := range total {
			if len(got) != total || !slices.Contains(got, fmt.Sprint(n)) {
				t.Fatalf("seed %d: got %v", seed, got)
			}
		}
	}
}

// sealed returns a disk with one row that is committed and not yet published.
func sealed(t *testing.T) (vfs.FS, *filesState) {
	t.Helper()
	w := newWriter(vfs.NewMem(), 1, &filesState{})
	check(t, errors.Join(write(w, 1), w.Seal()))
	if rows := take(t, w.Disk); rows != nil {
		t.Fatalf("%v can be seen before Publish", rows)
	}
	return w.Disk, w.state
}

func TestAReplacedOwnerAddsNothing(t *testing.T) {
	old := newWriter(vfs.NewMem(), 1, &filesState{})
	check(t, errors.Join(write(old, 1), old.Sync()))
	w := newWriter(old.Disk, 2, old.state)
	check(t, errors.Join(write(old, 98), old.Sync(), write(w, 2), w.Seal()))
	files, err := w.Publish(t.Context())
	check(t, errors.Join(err, write(old, 99), old.Seal()))
	if rows := take(t, w.Disk); !slices.Equal(rows, []string{"1", "2"}) || len(files) != 1 || files[0].Name != "/out/"+firstName || files[0].Rows != 2 {
		t.Errorf("%v hold %v", files, rows)
	}
}

func TestAnotherVolumeIsNotTakenForPublished(t *testing.T) {
	_, committed := sealed(t)
	if _, err := newWriter(vfs.NewMem(), 2, committed).Publish(t.Context()); err == nil || !strings.Contains(err.Error(), "cannot tell whether "+firstName+" was published") {
		t.Errorf("got %v", err)
	}
}

func TestPublishNeverOverwrites(t *testing.T) {
	disk, committed := sealed(t)
	check(t, fsutil.WriteFile(disk, "/out/"+firstName, func(w io.Writer) error {
		_, err := io.WriteString(w, "n\nmine\n")
		return err
	}))
	_, err := newWriter(disk, 2, committed).Publish(t.Context())
	if rows := take(t, disk); err == nil || !strings.Contains(err.Error(), "move it away") || !slices.Equal(rows, []string{"mine"}) {
		t.Fatalf("got %v, %v", rows, err)
	}
	_, err = newWriter(disk, 3, committed).Publish(t.Context())
	if rows := take(t, disk); err != nil || !slices.Equal(rows, []string{"1"}) {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestSweepLeavesOtherPartitionsAndLaterBatches(t *testing.T) {
	disk, _ := sealed(t)
	for _, sweep := range []struct {
		partition int
		batch     uint64
		left      int
	}{{30, 7, 2}, {3, 6, 2}, {3, 7, 1}} { // the last shows the batch
		check(t, newWriter(disk, 2, &filesState{}).publisher.sweep(t.Context(), sweep.partition, sweep.batch))
		if names, err := disk.List("/out/.weir/" + workflowID); err != nil || len(names) != sweep.left {
			t.Errorf("%+v leaves %v, %v", sweep, names, err)
		}
	}
}
