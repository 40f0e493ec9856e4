package pebbledb

import (
	"bufio"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/storage/table"
)

// A Batch is written to the write-ahead log, sorted into a memtable, and written again from
// there. Many changes that are sorted already cost a third of that as a file which Pebble takes over.

// Changes are some for one space, like table.Overlay's.
type Changes struct {
	Space Space
	List  []table.Change
}

// File is changes that are ready for Ingest. It is lost with the process.
type File string

func (db *DB) filesDir() string { return db.disk.PathJoin(db.dir, "ingest") }

// WriteFile writes and syncs the changes of some spaces, which must be ascending.
func (db *DB) WriteFile(all ...Changes) (File, error) {
	if err := db.disk.MkdirAll(db.filesDir(), 0o777); err != nil {
		return "", db.Explain(err)
	}
	path := db.disk.PathJoin(db.filesDir(), fmt.Sprint(db.files.Add(1), ".sst"))
	file, err := db.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", db.Explain(err)
	}
	options := db.options()
	options.Levels[0].BlockSize = 4 << 10 // a run of dedup keys is then a block, and a duplicate reads no more
	options.Levels[0].IndexBlockSize = 256 << 10
	options.EnsureDefaults()
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(newBufferedFile(file)),
		options.MakeWriterOptions(0, db.pebble.TableFormat()))
	var key []byte
	for _, changes := range all {
		for i := 0; i < len(changes.List) && err == nil; i++ {
			c := changes.List[i]
			key = append(append(key[:0], changes.Space...), c.Key...)
			if c.Value == nil {
				err = w.Delete(key)
			} else {
				err = w.Set(key, c.Value)
			}
		}
	}
	if err = errors.Join(err, w.Close()); err != nil {
		db.Discard(File(path))
		return "", db.Explain(err)
	}
	return File(path), nil
}

// Ingest commits some files as one, and uses them up. No file may have a key between two of another's.
func (db *DB) Ingest(files ...File) error {
	var paths []string
	for _, f := range files {
		paths = append(paths, string(f))
	}
	return db.guard(func() error { return db.pebble.Ingest(context.Background(), paths) })
}

// Discard removes files that will not be ingested. It passes over the zero File.
func (db *DB) Discard(files ...File) {
	for _, f := range files {
		if f != "" {
			_ = db.disk.Remove(string(f)) // the next Open removes what stays
		}
	}
}

// bufferedFile makes few large writes of a table's many blocks.
type bufferedFile struct {
	vfs.File
	buffer *bufio.Writer
}

func newBufferedFile(f vfs.File) bufferedFile {
	return bufferedFile{f, bufio.NewWriterSize(f, 256<<10)}
}

func (f bufferedFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }

func (f bufferedFile) Sync() error {
	if err := f.buffer.Flush(); err != nil {
		return err
	}
	return f.File.Sync()
}
