package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/internal/testkit"
	"example.com/weir/internal/testkit/tabletest"
)

const testPartitions = 3

// world is all that a log holds.
type world struct {
	tables  [testPartitions]tabletest.Map
	streams [testPartitions][]string
}

func (w world) clone() world {
	for p := range testPartitions {
		w.tables[p], w.streams[p] = maps.Clone(w.tables[p]), slices.Clone(w.streams[p])
	}
	return w
}

func contents(scan func(func(key, value []byte) error) error) (all []string) {
	err := scan(func(key, value []byte) error {
		all = append(all, fmt.Sprintf("%s=%.12s/%d", key, value, len(value)))
		if len(all) == 30 {
			return table.ErrStop
		}
		return nil
	})
	return append(all, fmt.Sprint(err))
}

// readings is what some random reads of a table give.
func readings(from table.Ranger, seed uint64) []string {
	r := rand.New(rand.NewPCG(seed, 0))
	key := func() []byte { return fmt.Append(nil, r.IntN(60)) }
	keys := [][]byte{key(), key(), key(), key(), key(), key()}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	value, err := from.Get(nil, key())
	return slices.Concat([]string{fmt.Sprint(len(value), err)},
		contents(func(visit func(_, _ []byte) error) error { return from.Scan(key()[:r.IntN(2)], visit) }),
		contents(func(visit func(_, _ []byte) error) error { return from.Pick(keys, visit) }),
		contents(func(visit func(_, _ []byte) error) error {
			return from.Range(keys[0], keys[len(keys)-1], r.IntN(2) == 0, visit)
		}))
}

func (l *Log) world(t *testing.T) (w world) {
	for p := range testPartitions {
		w.tables[p] = tabletest.Map{}
		view, err := l.View(t.Context(), "t", p)
		testkit.Must(t, err)
		testkit.Must(t, view.Scan(nil, func(key, value []byte) error {
			w.tables[p].Put(key, value)
			return nil
		}))
		view.Close()
		testkit.Must(t, l.Unread("s", p, func(message []byte) error {
			w.streams[p] = append(w.streams[p], string(message))
			return nil
		}))
	}
	return w
}

func (w world) equals(other world) bool {
	for p := range testPartitions {
		if !maps.EqualFunc(w.tables[p], other.tables[p], bytes.Equal) || !slices.Equal(w.streams[p], other.streams[p]) {
			return false
		}
	}
	return true
}

// commitAtRandom makes a deferred commit, to the log and to the world.
func commitAtRandom(t *testing.T, r *rand.Rand, o txlog.Owner, p int, w *world) {
	text := func() []byte {
		return append(fmt.Append(nil, r.Uint64()), make([]byte, []int{0, 5000, 90_000}[r.IntN(3)])...)
	}
	for range r.IntN(len(w.streams[p]) + 1) {
		message, err := o.Next(t.Context(), "s", 0)
		testkit.Must(t, err)
		if want := w.streams[p][0]; string(message) != want {
			t.Fatalf("the next message is %.24q of %d bytes, want %.24q of %d", message, len(message), want, len(want))
		}
		w.streams[p] = w.streams[p][1:]
	}
	txn := txlog.Txn{Deferred: true}
	for range r.IntN(4) {
		to, message := r.IntN(testPartitions), text()
		txn.Send("s", to, message)
		w.streams[to] = append(w.streams[to], string(message))
	}
	for range r.IntN(20) {
		key, value := fmt.Append(nil, r.IntN(60)), text()
		if r.IntN(4) == 0 {
			txn.Delete(key)
			w.tables[p].Delete(key)
		} else {
			txn.Put(key, value)
			w.tables[p].Put(key, value)
		}
	}
	testkit.Must(t, o.Commit(t.Context(), &txn))
}

// Checkpoints also run in the background here, and the power is cut in the middle of them.
func TestAPowerCutLeavesTheCommitsUpToOneThatIsNoEarlierThanASync(t *testing.T) {
	undone := 0
	for seed := range uint64(6) {
		r, disk := rand.New(rand.NewPCG(seed, 0)), vfs.NewCrashableMem()
		memory := Memory{DeferredBytes: []int{0, 4 << 20, 64 << 20}[seed%3]}
		var possible []world
		for range 4 {
			l, err := Open(disk, "data", memory)
			testkit.Must(t, err)
			testkit.Must(t, l.Create(t.Context(), testPartitions, txlog.Topic{Name: "s"}, txlog.Topic{Name: "t"}))
			w := l.world(t)
			if possible != nil {
				at := slices.IndexFunc(possible, w.equals)
				testkit.Equal(t, fmt.Sprint("with seed ", seed, " the log is as some commit left it"), at >= 0, true)
				undone += len(possible) - 1 - at
			}
			possible = runCommits(t, r, l, w)
			disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: r.IntN(100), RNG: r})
			testkit.Must(t, l.Close())
		}
	}
	testkit.Equal(t, "some commits were undone", undone > 0, true)
}

// runCommits returns the worlds that a power cut may then leave.
func runCommits(t *testing.T, r *rand.Rand, l *Log, w world) (possible []world) {
	possible = []world{w.clone()}
	var owners [testPartitions]txlog.Owner
	for range 30 {
		p := r.IntN(testPartitions)
		if owners[p] == nil || r.IntN(15) == 0 {
			var err error
			owners[p], err = l.Own(t.Context(), "t", p)
			testkit.Must(t, err)
		}
		o := owners[p]
		commitAtRandom(t, r, o, p, &w)
		switch r.IntN(20) {
		case 0:
			testkit.Must(t, o.Sync(t.Context(), time.Now().Add(20*time.Millisecond), "s"))
			possible = nil
		case 1:
			testkit.Must(t, o.Commit(t.Context(), &txlog.Txn{}))
			possible = nil
		}
		possible = append(possible, w.clone())
		seed := r.Uint64()
		if got, want := readings(o, seed), readings(w.tables[p], seed); !slices.Equal(got, want) {
			t.Fatalf("the owner reads\n%q, want\n%q", got, want)
		}
	}
	return possible
}

func openWithOwners(t *testing.T, disk vfs.FS) (l *Log, owners [testPartitions]txlog.Owner) {
	l, err := Open(disk, "data", Memory{DeferredBytes: 64 << 20})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, l.Close()) })
	testkit.Must(t, l.Create(t.Context(), testPartitions, txlog.Topic{Name: "s"}, txlog.Topic{Name: "t"}))
	for p := range owners {
		owners[p], err = l.Own(t.Context(), "t", p)
		testkit.Must(t, err)
	}
	return l, owners
}

func sendLarge(t *testing.T, from txlog.Owner, to int) {
	txn := txlog.Txn{Deferred: true}
	txn.Put([]byte("sent"), []byte("yes"))
	txn.Send("s", to, make([]byte, 4*fewBytes))
	testkit.Must(t, from.Commit(t.Context(), &txn))
}

func TestSyncWaitsForMessagesToBeConsumedAndNeverStoresThem(t *testing.T) {
	l, owners := openWithOwners(t, vfs.NewMem())
	sendLarge(t, owners[0], 1)
	synced := make(chan error)
	go func() { synced <- owners[0].Sync(t.Context(), time.Now().Add(time.Hour), "s") }()
	_, err := owners[1].Next(t.Context(), "s", 0)
	testkit.Must(t, errors.Join(err, owners[1].Commit(t.Context(), &txlog.Txn{Deferred: true}), <-synced))
	testkit.Equal(t, "the segments that were written", len(l.segments.sizes), 0)
}

// A collector's table has a partition's number, but the messages for that partition are a worker's to read.
func TestSyncWaitsForAStreamThatItsOwnerOnlyWritesTo(t *testing.T) {
	_, owners := openWithOwners(t, vfs.NewMem())
	sendLarge(t, owners[0], 0)
	testkit.Equal(t, "it waits", owners[0].(*owner).awaits([]string{"s"}) != nil, true)
}

func TestSyncDoesNotWaitForWhatOnlyItsOwnerCanConsume(t *testing.T) {
	_, owners := openWithOwners(t, vfs.NewMem())
	sendLarge(t, owners[2], 0)
	_, err := owners[0].Next(t.Context(), "s", 0)
	testkit.Must(t, err)
	sendLarge(t, owners[0], 1)
	synced := make(chan error)
	go func() { synced <- owners[0].Sync(t.Context(), time.Now().Add(time.Hour), "s") }()
	sendLarge(t, owners[2], 0) // as a partition does that has gone on to the next batch
	testkit.Must(t, <-synced)
}

func TestADurableCommitTakesAlongOnlyWhatItRestsOn(t *testing.T) {
	disk := vfs.NewCrashableMem()
	_, owners := openWithOwners(t, disk)
	survives := func() bool {
		after, err := Open(disk.CrashClone(vfs.CrashCloneCfg{}), "data", Memory{})
		testkit.Must(t, err)
		defer func() { testkit.Must(t, after.Close()) }()
		return len(after.world(t).tables[0]) > 0
	}
	sendLarge(t, owners[0], 1)
	testkit.Must(t, owners[2].Commit(t.Context(), &txlog.Txn{}))
	testkit.Equal(t, "it is durable after an unrelated commit", survives(), false)
	_, err := owners[1].Next(t.Context(), "s", 0)
	testkit.Must(t, errors.Join(err, owners[1].Commit(t.Context(), &txlog.Txn{})))
	testkit.Equal(t, "it is durable after a commit that has read from it", survives(), true)
}

func TestACheckpointThatFailsLosesNothing(t *testing.T) {
	for _, folder := range []string{"segments", "ingest"} {
		var full atomic.Bool
		memory := vfs.NewCrashableMem()
		_, owners := openWithOwners(t, errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if full.Load() && op.Kind == errorfs.OpFileWrite && strings.Contains(op.Path, folder) {
				return syscall.ENOSPC
			}
			return nil
		})))
		sendLarge(t, owners[0], 1)
		txn := txlog.Txn{Deferred: true}
		txn.Put([]byte("large"), make([]byte, 2*fileBytes))
		testkit.Must(t, owners[0].Commit(t.Context(), &txn))
		full.Store(true)
		testkit.MustContain(t, fmt.Sprint(owners[0].Sync(t.Context(), time.Time{})), "free some space")
		full.Store(false)
		testkit.Must(t, owners[0].Sync(t.Context(), time.Time{}))

		after, err := Open(memory.CrashClone(vfs.CrashCloneCfg{}), "data", Memory{})
		testkit.Must(t, err)
		w := after.world(t)
		testkit.Equal(t, "the keys and the messages", fmt.Sprint(len(w.tables[0]), len(w.streams[1])), "2 1")
		testkit.Must(t, after.Close())
	}
}

func TestAReaderWaitsForTheCheckpointThatEmptiesAFullMemory(t *testing.T) {
	l, err := Open(vfs.NewMem(), "data", Memory{DeferredBytes: 1 << 20})
	testkit.Must(t, err)
	defer func() { testkit.Must(t, l.Close()) }()
	testkit.Must(t, l.Create(t.Context(), 1, txlog.Topic{Name: "s"}, txlog.Topic{Name: "t"}))
	o, err := l.Own(t.Context(), "t", 0)
	testkit.Must(t, err)
	txn := txlog.Txn{Deferred: true}
	txn.Send("s", 0, []byte("message"))
	testkit.Must(t, o.Commit(t.Context(), &txn))

	l.held.limitBytes = 1
	l.checkpointing.Lock()
	var ended atomic.Bool
	time.AfterFunc(20*time.Millisecond, func() {
		ended.Store(true)
		l.checkpointing.Unlock()
	})
	message, err := o.Next(t.Context(), "s", 0)
	testkit.Must(t, err)
	testkit.Equal(t, "the checkpoint has ended", ended.Load(), true)
	testkit.Equal(t, "the message", string(message), "message")
}
