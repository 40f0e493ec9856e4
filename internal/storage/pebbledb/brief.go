package pebbledb

import (
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/wal"
)

// Each opening turns the last one's commits into a table, however few they were. Every fourth then
// merges those tables into the base level, and so rewrites nearly all of it. With Pebble's 64 MB for
// that level, a run that commits a kilobyte would take ten times as long in a large database as in a
// small one. A small base level adds levels below it, which costs a busy process more writing. So it
// is only for a command, and only if the database was last used briefly.

const (
	briefLogBytes  = 1 << 20
	briefBaseBytes = 512 << 10
	// Tables that overlap no other stay in level 0 until there are this many, and each is read on opening.
	briefLevel0Tables = 32
	// Statistics open every table. They only tell where deletions are worth compacting, which can wait.
	openingsPerStatistics = 8
)

// wasUsedBriefly reports whether the database has been open before, and had little written to it then.
func (db *DB) wasUsedBriefly() bool {
	if _, err := db.disk.Stat(db.filesDir()); err == nil { // what was ingested is in no log
		return false
	}
	names, _ := db.disk.List(db.pebbleDir()) // Pebble reports what cannot be read
	var bytes int64
	for _, name := range names {
		if _, _, isLog := wal.ParseLogFilename(name); !isLog {
			continue
		}
		if info, err := db.disk.Stat(db.disk.PathJoin(db.pebbleDir(), name)); err == nil {
			bytes += info.Size()
		}
	}
	return newestLog(names) > 0 && bytes < briefLogBytes
}

func tuneForBriefUse(options *pebble.Options) {
	options.LBaseMaxBytes = briefBaseBytes
	options.L0CompactionFileThreshold = briefLevel0Tables
	options.DisableTableStats = rand.IntN(openingsPerStatistics) > 0
}
