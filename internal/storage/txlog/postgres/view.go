package postgres

import (
	"context"
	"fmt"

	"example.com/weir/internal/storage/pebbledb"
	"example.com/weir/internal/storage/txlog"
)

// view is a replica in a space of its own.
type view struct{ *replica }

// View implements txlog.Log.
func (l *Log) View(ctx context.Context, table string, partition int) (txlog.View, error) {
	l.cache.mu.Lock()
	l.cache.views++
	space := viewsSpace + pebbledb.Space(fmt.Sprint(l.cache.views, "/"))
	l.cache.mu.Unlock()
	v := view{l.newReplica(slot{table, partition}, space)}
	if err := v.catchUp(ctx, nil); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// Refresh also compacts a table that has never had an owner to do so.
func (v view) Refresh(ctx context.Context) error {
	if err := v.catchUp(ctx, nil); err != nil {
		return err
	}
	if v.token == 0 && v.mark.hasUpkeep() {
		_ = v.commit(ctx, 0, nil, commit{appends: appends{}}) // it fails if anyone else has written meanwhile
	}
	return nil
}

func (v view) Close() {
	if v.log.life.Err() == nil {
		_ = v.log.cache.db.Clear(v.space) // or else the next opening does
	}
}
