// Package kv opens Pebble in a data folder, for one process at a time.
//
// Pebble ends the process when it cannot write. Here that becomes an error from
// the commit under way and from every later one.
package kv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/durable"
)

const (
	blockCacheBytes = 32 << 20
	memTableBytes   = 32 << 20
)

// DB is a Pebble store.
type DB struct {
	pebble *pebble.DB
	dir    string
	lock   io.Closer
	broken context.Context // done, with a cause, once Pebble cannot go on
	fail   context.CancelCauseFunc
}

// Open opens or creates the store in dir.
func Open(disk vfs.FS, dir string) (*DB, error) {
	db := &DB{dir: dir}
	db.broken, db.fail = context.WithCancelCause(context.Background())
	if err := durable.MkdirAll(disk, dir); err != nil {
		return nil, db.Explain(err)
	}
	var err error
	if db.lock, err = disk.Lock(disk.PathJoin(dir, "lock")); err != nil {
		if errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.ENOSPC) {
			return nil, db.Explain(err)
		}
		return nil, fmt.Errorf("data folder %s is in use by another process; wait for it to end, or give this one its own --data", dir)
	}
	options := &pebble.Options{
		FS:                 disk,
		FormatMajorVersion: pebble.FormatValueSeparation,
		CacheSize:          blockCacheBytes,
		MemTableSize:       memTableBytes,
		Logger:             fatalOnly{db},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { db.fail(err) },
			DataCorruption:  func(info pebble.DataCorruptionInfo) { db.fail(info.Details) },
		},
	}
	// Most of the bytes are fingerprints, which do not compress.
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	err = db.guard(func() (err error) {
		db.pebble, err = pebble.Open(disk.PathJoin(dir, "pebble"), options)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, db.lock.Close())
	}
	return db, nil
}

// guard runs a Pebble call that may panic, or never return, on a write error.
func (db *DB) guard(call func() error) error {
	if db.broken.Err() == nil {
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() {
				if r := recover(); r != nil {
					db.fail(asError("%v", r))
				}
			}()
			if err := call(); err != nil {
				db.fail(err)
			}
		}()
		select {
		case <-done:
		case <-db.broken.Done():
		}
	}
	return db.Err()
}

// Err returns why the store cannot go on, or nil.
func (db *DB) Err() error { return db.Explain(context.Cause(db.broken)) }

// Explain adds the folder and the way out to an error from its disk.
func (db *DB) Explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("data folder %s: %w; free some space and run again", db.dir, err)
	}
	return fmt.Errorf("data folder %s: %w", db.dir, err)
}

// Close closes the store. A broken one is abandoned, as Pebble may never let go of it.
func (db *DB) Close() error {
	if db.broken.Err() != nil {
		return db.lock.Close()
	}
	return errors.Join(db.guard(db.pebble.Close), db.lock.Close())
}

// fatalOnly is a Pebble logger. Errors reach the event listener as well.
type fatalOnly struct{ db *DB }

func (fatalOnly) Infof(string, ...any)  {}
func (fatalOnly) Errorf(string, ...any) {}

func (l fatalOnly) Fatalf(format string, args ...any) {
	l.db.fail(asError(format, args...))
	select {} // Pebble counts on never being returned to
}

// asError keeps an error among the arguments, so that its cause can be told.
func asError(format string, args ...any) error {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			return err
		}
	}
	return fmt.Errorf(format, args...)
}
