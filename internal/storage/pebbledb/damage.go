package pebbledb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"

	"example.com/weir/internal/base/errs"
)

// ErrDamaged means that files in the folder are missing, or are not as they were written.
var ErrDamaged = errors.New("is damaged")

// Damage marks an error from reading a file as ErrDamaged, unless it is
// the system that would not read, as with a lack of permission.
func Damage(err error) error {
	var errno syscall.Errno
	if err == nil || (errors.As(err, &errno) && errno != syscall.ENOENT) {
		return err
	}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		err = info.Details // without the placeholder that carries them
	}
	return errs.Mark(err, ErrDamaged)
}

// checkFiles looks for the damage that Pebble would open without a word, and changes
// nothing. It returns the inventory, or nil if there is none to go by.
func (db *DB) checkFiles() (inventory, error) {
	names, err := db.disk.List(db.pebbleDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listed, err := loadInventory(db.disk, db.inventoryPath())
	if err != nil {
		return nil, err
	}
	hadInventory := listed != nil
	if newestLog(names) > newestLog(listed.names()) {
		listed = nil // it is out of date, as when a Weir that keeps none has opened the folder
	}
	// Pebble keeps the MANIFEST before the one that its marker names, and never reads it.
	maps.DeleteFunc(listed, func(file string, _ extent) bool {
		marks := func(name string) bool { return strings.HasSuffix(name, "."+file) }
		return strings.HasPrefix(file, "MANIFEST-") && !slices.ContainsFunc(names, marks)
	})
	if err := listed.check(db.disk, db.pebbleDir()); err != nil {
		return nil, err
	}

	// On opening, Pebble makes a MANIFEST, a marker that names it, a log and then its OPTIONS. The old log
	// may go once the marker is there, so a kill can leave no log, but then the MANIFEST is the newer file.
	hasLog := newestLog(names) > 0
	options := newestNumber(names, "OPTIONS-")
	marked := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "marker.manifest.") })
	switch {
	case !hasLog && options == 0: // it has never been open
	case !hasLog && options > newestNumber(names, "MANIFEST-"):
		return nil, Damage(errors.New("the .log files in pebble are missing"))
	case !marked:
		return nil, Damage(errors.New("pebble/marker.manifest.* is missing"))
	case !hadInventory:
		return nil, Damage(db.readManifest())
	}
	return listed, nil
}

// newestNumber returns the highest number that follows the prefix in a name, or 0.
func newestNumber(names []string, prefix string) (newest int) {
	for _, name := range names {
		if digits, found := strings.CutPrefix(name, prefix); found {
			number, _ := strconv.Atoi(digits) // 0 for a file that is not Pebble's
			newest = max(newest, number)
		}
	}
	return newest
}

// newestLog returns the highest number of a write-ahead log, or 0.
func newestLog(names []string) (newest wal.NumWAL) {
	for _, name := range names {
		if number, _, isLog := wal.ParseLogFilename(name); isLog {
			newest = max(newest, number)
		}
	}
	return newest
}

// readManifest checks that the MANIFEST has records, and that all are whole.
func (db *DB) readManifest() error {
	found, err := pebble.Peek(db.pebbleDir(), db.disk)
	if err != nil {
		return err
	}
	file, err := db.disk.Open(found.ManifestFilename)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it is only read
	records := record.NewReader(file, 0)
	for count := 0; ; count++ {
		one, err := records.Next()
		if errors.Is(err, io.EOF) && count > 0 {
			return nil
		}
		if err == nil {
			_, err = io.Copy(io.Discard, one)
		}
		if err != nil {
			return fmt.Errorf("pebble/%s is cut short or changed: %w", db.disk.PathBase(found.ManifestFilename), err)
		}
	}
}

// checkTables reads every block of every table. Ordinary work checks only the blocks that it needs.
func (db *DB) checkTables(options *pebble.Options) error {
	levels, err := db.pebble.SSTables()
	if err != nil {
		return err
	}
	options = options.Clone()
	options.EnsureDefaults()
	for _, table := range slices.Concat(levels...) {
		name := table.BackingSSTNum.String() + ".sst"
		if err := checkTable(db.disk, db.disk.PathJoin(db.pebbleDir(), name), options.MakeReaderOptions()); err != nil {
			return Damage(fmt.Errorf("pebble/%s: %w", name, err))
		}
	}
	return nil
}

func checkTable(disk vfs.FS, path string, options sstable.ReaderOptions) error {
	file, err := disk.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	table, err := sstable.NewReader(context.Background(), readable, options)
	if err != nil {
		return errors.Join(err, readable.Close())
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}
