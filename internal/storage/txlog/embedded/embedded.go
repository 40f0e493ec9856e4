// Package embedded is the log for one process: no set-up, no network, no replicas.
//
// Tables, and the index of unread messages, are in Pebble. A commit first writes
// its large messages to a segment file and syncs it. One synced Pebble batch
// is then the commit itself: it changes the table, adds the new messages to the
// index and takes the consumed ones out. A segment that the index does not
// mention is garbage, and is written over or deleted.
//
// A deferred commit changes only memory (deferred.go). A checkpoint makes all such commits
// durable as one (checkpoint.go), and leaves out the messages that have been consumed meanwhile.
package embedded

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

const (
	metaSpace    pebbledb.Space = "c"
	tokenSpace   pebbledb.Space = "o" // then a slot
	tableSpace   pebbledb.Space = "s" // then a slot and a key
	messageSpace pebbledb.Space = "m" // then a slot and a sequence number
)

var (
	catalogKey    = []byte("catalog")
	catalogFormat = codec.Format{Name: "the data folder", Version: 1}
)

// slot is one partition of one topic.
type slot struct {
	topic     string
	partition int
}

func topicSpace(s pebbledb.Space, topic string) pebbledb.Space {
	return s + pebbledb.Space(topic) + "\x00"
}

func (s slot) in(space pebbledb.Space) pebbledb.Space {
	return topicSpace(space, s.topic) + pebbledb.Space(binary.BigEndian.AppendUint16(nil, uint16(s.partition)))
}

// Log is a txlog.Log in a local folder.
type Log struct {
	db       *pebbledb.DB
	segments *segments

	mu       sync.Mutex
	topics   map[string]int
	sealed   []string // streams
	queues   map[slot]*queue
	seats    map[slot]*seat
	sequence uint64 // the next message's number
	held     held

	checkpointing sync.Mutex
	background    sync.WaitGroup

	closing sync.RWMutex // held for reading during a Send
	closed  bool

	members   sync.Map // the one txlog.Member of each group
	listeners listeners
}

// Memory is how much a Log may take. With none, it still works.
type Memory struct {
	StoreBytes    int // for Pebble
	DeferredBytes int // for commits that are not yet durable
}

// Open opens or creates the log in dir.
func Open(disk vfs.FS, dir string, memory Memory) (*Log, error) {
	return OpenAs(disk, dir, pebbledb.Store, memory)
}

// OpenAs is Open for any purpose. As a Cache, the log is not durable.
func OpenAs(disk vfs.FS, dir string, purpose pebbledb.Purpose, memory Memory) (*Log, error) {
	db, err := pebbledb.Open(disk, dir, purpose, memory.StoreBytes)
	if err != nil {
		return nil, err
	}
	return load(db, disk, dir, func(l *Log) error {
		l.held.limitBytes = memory.DeferredBytes
		return l.segments.sweep()
	})
}

// Inspect opens the log in dir for reading only, after checking all that it holds.
// It changes nothing, and returns kv.ErrEmpty if there is no log.
func Inspect(disk vfs.FS, dir string) (*Log, error) {
	db, err := pebbledb.Inspect(disk, dir, pebbledb.Store)
	if err != nil {
		return nil, err
	}
	return load(db, disk, dir, (*Log).readSegments)
}

func load(db *pebbledb.DB, disk vfs.FS, dir string, finish func(*Log) error) (_ *Log, err error) {
	l := &Log{
		db: db,
		segments: &segments{
			disk: disk, dir: disk.PathJoin(dir, "segments"), unread: map[uint64]int{}, sizes: map[uint64]int64{},
		},
		topics: map[string]int{},
		queues: map[slot]*queue{},
		seats:  map[slot]*seat{},
		held:   newHeld(),
	}
	if _, err = table.Load(db.Reader(metaSpace), catalogKey, catalogFormat, &l.topics); err == nil {
		err = l.loadQueues()
	}
	if err == nil {
		err = finish(l)
	}
	if err != nil {
		return nil, errors.Join(db.Explain(err), db.Close())
	}
	return l, nil
}

// readSegments reads every message that waits.
func (l *Log) readSegments() error {
	for s := range l.queues {
		if err := l.Unread(s.topic, s.partition, func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Unread visits the messages that wait in a stream's partition. No commit may be under way.
func (l *Log) Unread(stream string, partition int, visit func(message []byte) error) error {
	var buf []byte
	for _, e := range l.queue(slot{stream, partition}).entries {
		message, err := l.segments.read(*e, &buf)
		if err != nil {
			return l.db.Explain(err)
		}
		if err := visit(message); err != nil {
			return err
		}
	}
	return nil
}

// Close implements txlog.Log.
func (l *Log) Close() error { return l.close(l.checkpointAll) }

// Abandon is Close for a log that will never be opened again, and so has nothing to make durable.
func (l *Log) Abandon() error { return l.close(func() error { return nil }) }

func (l *Log) close(finish func() error) error {
	l.closing.Lock()
	defer l.closing.Unlock()
	l.closed = true
	l.background.Wait()
	var err error
	if l.db.Err() == nil { // or else the cause has been reported
		err = finish()
	}
	l.segments.removing.Wait()
	return errors.Join(err, l.db.Close())
}

// CopyTo makes another log of this one, in a new folder. No commit may be under way.
func (l *Log) CopyTo(dir string) error {
	disk := l.segments.disk
	if err := l.checkpointAll(); err != nil {
		return err
	}
	if err := l.db.CopyTo(dir); err != nil {
		return err
	}
	_, err := vfs.Clone(disk, disk, l.segments.dir, disk.PathJoin(dir, "segments"), vfs.CloneTryLink)
	return err
}

// Create implements txlog.Log.
func (l *Log) Create(_ context.Context, partitions int, topics ...txlog.Topic) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.topics)
	for _, t := range topics {
		if l.topics[t.Name] == 0 {
			l.topics[t.Name] = t.Partitions(partitions)
		}
	}
	if len(l.topics) == before {
		return nil
	}
	return l.saveCatalog(l.db.NewBatch(0))
}

func (l *Log) saveCatalog(batch pebbledb.Batch) error {
	batch.Set(metaSpace, catalogKey, catalogFormat.Marshal(l.topics))
	return batch.Commit()
}

// Topics implements txlog.Log.
func (l *Log) Topics(_ context.Context, prefix string) (map[string]int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	topics := maps.Clone(l.topics)
	maps.DeleteFunc(topics, func(name string, _ int) bool { return !strings.HasPrefix(name, prefix) })
	return topics, nil
}

// Delete implements txlog.Log.
func (l *Log) Delete(_ context.Context, names ...string) error {
	l.checkpointing.Lock()
	defer l.checkpointing.Unlock()
	if err := l.writeCheckpoint(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.db.NewBatch(0)
	var dropped []*entry
	for _, name := range names {
		for partition := range l.topics[name] {
			s := slot{name, partition}
			dropped = append(dropped, l.queue(s).entries...)
			delete(l.queues, s)
		}
		delete(l.topics, name)
		batch.Clear(topicSpace(tableSpace, name))
		batch.Clear(topicSpace(messageSpace, name))
	}
	if err := l.saveCatalog(batch); err != nil {
		return err
	}
	l.forget(names)
	l.segments.release(dropped)
	return nil
}

// View implements txlog.Log.
func (l *Log) View(_ context.Context, table string, partition int) (txlog.View, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := slot{table, partition}
	if err := l.exists(s); err != nil {
		return nil, err
	}
	v := &view{log: l, slot: s}
	v.open()
	return v, nil
}

type view struct {
	table.Overlay
	snapshot pebbledb.Snapshot
	log      *Log
	slot     slot
}

// open needs the log's mu.
func (v *view) open() {
	v.snapshot = v.log.db.Snapshot(v.slot.in(tableSpace))
	v.Overlay = table.Overlay{Base: v.snapshot, Changes: v.log.held.changesOf(v.slot)}
}

func (v *view) Close() { v.snapshot.Close() }

func (v *view) Refresh(context.Context) error {
	v.log.mu.Lock()
	defer v.log.mu.Unlock()
	v.Close()
	v.open()
	return v.log.exists(v.slot)
}

// exists needs l.mu.
func (l *Log) exists(s slot) error {
	if s.partition >= l.topics[s.topic] {
		return fmt.Errorf("%s, partition %d: %w", s.topic, s.partition, txlog.ErrNoTopic)
	}
	return nil
}
