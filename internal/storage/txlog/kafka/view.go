package kafka

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/weir/internal/storage/txlog"
)

// A commit shows a moment after it is acknowledged. A view waits this long for
// such commits, and then leaves out what is still undecided.
const viewSettle = 2 * time.Second

// view is a replica in a folder of its own, so that its size is not bound by memory.
type view struct {
	*replica
	cursor *cursor
	dir    string
}

// viewsDir is inside the cache if there is one, where a crash's leftovers are cleared.
func (l *Log) viewsDir() string {
	if l.config.CacheDir == "" {
		return os.TempDir()
	}
	return filepath.Join(l.config.CacheDir, "views")
}

// View implements txlog.Log.
func (l *Log) View(ctx context.Context, table string, partition int) (txlog.View, error) {
	c, err := l.newCursor(ctx, slot{table, int32(partition)})
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(l.viewsDir(), "weir-view-")
	if err != nil {
		return nil, err
	}
	scratch, err := openCache(vfs.Default, dir, l.config.CacheBytes/4, l.config.Logger)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	v := &view{cursor: c, dir: dir}
	if v.replica, err = scratch.openReplica(c.slot, c.at, 0); err == nil {
		err = v.Refresh(ctx)
	}
	if err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// Refresh stops only at the latest stable end: compaction may have removed a
// value on the strength of any commit before that.
func (v *view) Refresh(ctx context.Context) error {
	c := v.cursor
	err := v.advance(ctx, c, 0)
	written := c.end
	deadline := time.Now().Add(viewSettle)
	for err == nil && (c.next < c.stableEnd || (c.next < written && time.Now().Before(deadline))) {
		err = v.advance(ctx, c, 100*time.Millisecond)
	}
	return err
}

func (v *view) Close() {
	_ = v.cache.close() // the folder is scratch
	_ = os.RemoveAll(v.dir)
}
