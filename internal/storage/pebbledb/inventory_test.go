package pebbledb

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/testkit"
)

// newest returns the path of the last of Pebble's files that has a text in its name.
func newest(t *testing.T, disk vfs.FS, text string) string {
	t.Helper()
	names, err := disk.List("/data/pebble")
	check(t, err)
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, text) && !strings.HasSuffix(name, text)
	})
	return "/data/pebble/" + slices.Max(names)
}

func halve(t *testing.T, disk vfs.FS, path string) {
	t.Helper()
	file, err := disk.Open(path)
	check(t, err)
	content, err := io.ReadAll(file)
	check(t, errors.Join(err, file.Close()))
	check(t, fsutil.WriteFile(disk, path, func(w io.Writer) error {
		_, err := w.Write(content[:len(content)/2])
		return err
	}))
}

func refused(t *testing.T, disk vfs.FS, why string) {
	t.Helper()
	_, err := Open(disk, "/data", Store, 0)
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want damage with %q", err, why)
	}
}

// withoutInventory commits a key as the first release did.
func withoutInventory(t *testing.T, disk vfs.FS, key string) {
	t.Helper()
	db, err := pebble.Open("/data/pebble", &pebble.Options{FS: disk, FormatMajorVersion: pebble.FormatValueSeparation, Logger: fatalOnly{}})
	check(t, err)
	check(t, db.Set([]byte("a"+key), []byte(key), pebble.Sync))
	check(t, db.Close())
}

func TestDamageAfterAKillIsRefused(t *testing.T) {
	disk := vfs.NewCrashableMem()
	db := open(t, disk, Store)
	check(t, errors.Join(set(db, "a", "x"), set(db, "a", "y")))
	killed := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
	check(t, db.Close())
	halve(t, killed, newest(t, killed, ".log"))
	refused(t, killed, "bytes that were written")
}

func TestAFolderWithNoInventory(t *testing.T) {
	released := func() vfs.FS {
		disk := vfs.NewMem()
		withoutInventory(t, disk, "x")
		withoutInventory(t, disk, "y")
		return disk
	}
	disk := released()
	check(t, disk.Remove(newest(t, disk, "marker.manifest")))
	refused(t, disk, "marker.manifest.* is missing")

	disk = released()
	check(t, disk.Remove(newest(t, disk, ".log")))
	refused(t, disk, ".log files in pebble are missing")

	disk = released()
	halve(t, disk, newest(t, disk, "MANIFEST"))
	refused(t, disk, "cut short")

	// An older Weir may open the folder in between, and replace the files that are listed.
	disk = released()
	check(t, open(t, disk, Store).Close())
	withoutInventory(t, disk, "z")
	db := open(t, disk, Store)
	holds(t, db.Reader("a"), "", "x y z")
	check(t, db.Close())
}

// A copy has nothing to flush, so Pebble goes on with a MANIFEST that it did not write.
func TestTheManifestOfACopyIsListed(t *testing.T) {
	disk := vfs.NewMem()
	source, err := Open(disk, "/source", Store, 0)
	check(t, err)
	check(t, errors.Join(set(source, "a", "x"), source.pebble.Flush(), source.CopyTo("/data"), source.Close()))
	check(t, open(t, disk, Store).Close())
	halve(t, disk, newest(t, disk, "MANIFEST"))
	refused(t, disk, "bytes that were written")
}

// On opening, Pebble flushes the old log, and may remove it before it has made the next.
func TestAKillBetweenTwoLogsIsNotDamage(t *testing.T) {
	for name, commit := range map[string]func(*testing.T, vfs.FS, string){
		"with no inventory": withoutInventory,
		"with one": func(t *testing.T, disk vfs.FS, key string) {
			db := open(t, disk, Store)
			check(t, errors.Join(set(db, "a", key), db.Close()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			memory := vfs.NewCrashableMem()
			commit(t, memory, "x")
			old := newest(t, memory, ".log")
			var killed vfs.FS
			commit(t, errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, ".log") {
					testkit.Until(t, func() error {
						_, err := memory.Stat(old)
						return testkit.Expect(err != nil, "%s is still there", old)
					})
					check(t, fsutil.SyncDir(memory, "/data/pebble")) // a kill does not undo a removal
					killed = memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))})
				}
				return nil
			})), "y")

			db := open(t, killed, Store)
			holds(t, db.Reader("a"), "", "x")
			check(t, errors.Join(set(db, "a", "z"), db.Close()))
			check(t, killed.Remove(newest(t, killed, ".log")))
			refused(t, killed, ".log is missing")
		})
	}
}

// The flushes have Pebble make, reuse and remove logs. It opens with nothing to replay, and then with a commit.
func TestAPowerCutIsNeverTakenForDamage(t *testing.T) {
	type cut struct {
		disk         vfs.FS
		acknowledged int64
	}
	var (
		memory, random = vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 1))
		acknowledged   atomic.Int64
		reused         atomic.Bool
		mu             sync.Mutex
		cuts           []cut
	)
	disk := errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpReuseForWrite {
			reused.Store(true)
		}
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileWrite {
			mu.Lock()
			defer mu.Unlock()
			before := acknowledged.Load()
			cuts = append(cuts, cut{memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random}), before})
		}
		return nil
	}))
	for round := range 3 {
		db := open(t, disk, Store)
		for range 3 {
			check(t, db.pebble.Flush())
			check(t, set(db, "a", fmt.Sprint(acknowledged.Load()+1)))
			acknowledged.Add(1)
		}
		if round == 0 {
			check(t, db.pebble.Flush())
		}
		check(t, db.Close())
	}
	if !reused.Load() {
		t.Error("no log was reused")
	}
	for _, c := range cuts {
		db := open(t, c.disk, Store)
		for n := range c.acknowledged {
			holds(t, db.Reader("a"), fmt.Sprint(n+1), fmt.Sprint(n+1))
		}
		check(t, db.Close())
	}
}
