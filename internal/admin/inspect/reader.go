// Package inspect reads a workflow as it is committed: its audit, rejects, duplicates and open sessions.
//
// It changes nothing and disturbs no owner. A page costs the same however long its listing is.
package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/storage/txlog"
)

// A page takes no more than this, so it can be short and not the last.
const timePerPage, bytesPerPage = 250 * time.Millisecond, 4 << 20

// TimePerCount is how long a count takes before it first answers, so that there is soon something to show.
const TimePerCount = 10 * time.Millisecond

func notFound(format string, args ...any) error {
	return errs.Mark(fmt.Errorf(format, args...), errs.ErrMistake, errs.ErrNotFound)
}

// Reader reads one workflow, for one goroutine at a time.
type Reader struct {
	Plan    *plan.Plan // with what feeders have marked sensitive
	Topics  plan.Topics
	Catalog *catalog.Catalog // as of the last Refresh

	inherited []string // those marks
	log       txlog.Log
	views     map[string]txlog.View // kept open, since on Kafka a new one replays its topic

	// See blocks.go.
	blocks  map[uint64]*block
	actions uint64                 // the latest that they have taken into account
	groups  map[uint64]batchGroups // by batch
}

// NewReader returns a Reader that needs a Refresh.
func NewReader(log txlog.Log, p *plan.Plan, topics plan.Topics) *Reader {
	return &Reader{
		Plan: p, Topics: topics, log: log,
		views: map[string]txlog.View{}, blocks: map[uint64]*block{}, groups: map[uint64]batchGroups{},
	}
}

// Refresh reads the catalog as it is now.
func (r *Reader) Refresh(ctx context.Context) error {
	table, err := r.view(ctx, r.Topics.Catalog())
	if err != nil {
		return err
	}
	if err := catalog.AwaitCorrected(ctx, table); err != nil {
		return err
	}
	if r.Catalog, err = catalog.Read(table); err != nil {
		return err
	}
	if marked := r.Catalog.Head.Sensitive; !slices.Equal(marked, r.inherited) {
		r.Plan, r.inherited = r.Plan.WithSensitive(marked), slices.Clone(marked)
		clear(r.blocks)
		clear(r.groups)
	}
	return nil
}

// view returns a table as it is now.
func (r *Reader) view(ctx context.Context, table string) (_ txlog.View, err error) {
	view := r.views[table]
	if view == nil {
		if view, err = r.log.View(ctx, table, 0); err == nil {
			r.views[table] = view
		}
	} else if err = view.Refresh(ctx); err != nil && ctx.Err() == nil {
		view.Close()
		delete(r.views, table)
	}
	return view, err
}

// Close lets go of the tables.
func (r *Reader) Close() {
	for _, view := range r.views {
		view.Close()
	}
	clear(r.views)
}

// pageBudget limits a page to some items, and in size and time.
type pageBudget struct {
	items, entries, bytes int
	began                 time.Time
	brief                 bool // it has only TimePerCount
}

func (r *pageBudget) spend(bytes int) { r.items, r.bytes = r.items-1, r.bytes+bytes }

func (r *pageBudget) hasRoom() bool {
	const entriesPerLook = 256 // at the clock
	r.entries++
	if r.entries == 1 {
		r.began = time.Now()
	} else if r.entries%entriesPerLook == 0 && r.isOutOfTime() {
		r.items = 0
	}
	return r.items > 0 && r.bytes < bytesPerPage
}

func (r *pageBudget) isOutOfTime() bool {
	took := time.Since(r.began)
	return took > timePerPage || (r.brief && took > TimePerCount)
}
