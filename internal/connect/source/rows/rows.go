// Package rows is the Source for a table or a query in a database.
//
// Ids and times do not commit in order, so a row can turn up below the highest cursor that was read. Nothing in
// a database tells when that can no longer happen. So the cursor only says where to look first:
//
//   - Each row that is read is remembered by its key, and one that is known is dropped (page.go, sift.go).
//   - The cursor's values are cut into ranges, each with its count of rows. A range whose count has changed is
//     read again, and so, in turn, are the others (ranges.go, pass.go).
//
// The rows that are new go to a spool, as CSV, in the commit that remembers them (spool.go). Its units never
// change, and are collected as files are. Their text is in the workflow's history (shelf.go), and all else in a table
// of the source's own.
package rows

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"example.com/weir/dedup"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/database"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// Config is what the source needs to know of the engine.
type Config struct {
	// Table is its own, in the log.
	Table string
	Shelf Shelf
	// Fields are those that the workflow reads. With ReadsAll, the other columns matter too.
	Fields   []profiles.Field
	ReadsAll bool
	KeyBytes int // of memory
}

// Source is the table or query that collect.from names.
type Source struct {
	config  source.Config
	own     Config
	collect *profiles.Collect
	name    string
	db      *database.DB
	cache   *cache // nil if the shelf is as near

	// These are nil until it is first used, and again after a failure.
	owner txlog.Owner
	keys  *dedup.Set
	state state
	saved []byte           // the state, as it was last committed
	units map[string]*unit // in the spool, by name

	giveUp    bool
	checkAt   time.Time // when a watcher may next look below the cursor
	saidNulls int64
}

// New returns the source.
func New(config source.Config, own Config) *Source {
	collect := &config.Workflow.Collect
	name := collect.Remote.RowsName()
	s := &Source{
		config: config, own: own, collect: collect, name: name, db: database.Open(collect.Remote.Database),
		giveUp: config.GiveUp == name,
	}
	if _, isCluster := config.Log.(txlog.Exporter); isCluster {
		s.cache = &cache{dir: config.Scratch}
	}
	return s
}

// Traits says that each unit is offered once.
func (s *Source) Traits() source.Traits { return source.Traits{Unique: true, Anonymous: true} }

// take takes the source's table from any earlier collector.
func (s *Source) take(ctx context.Context) (err error) {
	if s.owner != nil {
		return nil
	}
	log := s.config.Log
	if err := log.Create(ctx, 1, txlog.Topic{Name: s.own.Table, Table: true, Single: true}); err != nil {
		return err
	}
	if s.owner, err = log.Own(ctx, s.own.Table, 0); err != nil {
		return err
	}
	return s.load()
}

// openKeys follows take.
func (s *Source) openKeys(ctx context.Context) (err error) {
	if s.keys == nil {
		s.keys, err = dedup.Open(ctx, s.owner, dedup.Config{
			Keep:    profiles.Forever,
			Limits:  dedup.Limits{TableBytes: s.own.KeyBytes, IndexBytes: s.own.KeyBytes},
			Scratch: func() (dedup.File, error) { return fsutil.Scratch(s.config.Scratch) },
		})
	}
	return err
}

// List moves the rows that are new to the spool, and returns all that is there.
func (s *Source) List(ctx context.Context, cursor source.Cursor) (listing source.Listing, _ error) {
	if err := s.take(ctx); err != nil {
		return listing, err
	}
	isWrittenOff := func(u *unit) (uint64, bool) {
		known, found := cursor.Collected(u.name())
		return 0, found && known.Content.Hash == ""
	}
	if err := s.retire(ctx, isWrittenOff); err != nil {
		return listing, err
	}
	billed, _, err := cursor.Position(positionName)
	if err != nil {
		return listing, err
	}
	// A connection that fails is no reason to stop, as long as each gets further than the last.
	const tries = 4
	for failures := 0; ; failures++ {
		before := s.state.Keys
		err = s.pass(ctx, billed)
		if err == nil {
			break
		}
		s.closeKeys() // which has some that are not committed
		if err := s.load(); err != nil {
			return listing, err
		}
		if s.state.Keys > before {
			failures = 0
		}
		if !database.WasInterrupted(err) || failures == tries || ctx.Err() != nil {
			return listing, s.classify(ctx, err)
		}
	}
	if err := s.owner.Sync(ctx, time.Time{}); err != nil {
		return listing, err
	}
	if int64(s.state.Serial) > billed.To {
		listing.Positions = []source.Position{position(s.state.Serial, s.state.Ranges.through())}
	}
	for _, u := range s.spooled() {
		if u.Changed || !s.isOfRefill(u) {
			listing.Units = append(listing.Units, source.Unit{Name: u.name(), Stat: source.Stat{Size: u.Size}})
		}
	}
	return listing, nil
}

// errLog marks a failure of the workflow's own log.
var errLog = errors.New("in the log")

// classify takes any other error for the database's, or for one that someone can put right there.
func (s *Source) classify(ctx context.Context, err error) error {
	if errors.Is(err, errLog) {
		return txlog.Confirm(ctx, s.owner, err)
	}
	return source.Unavailable(fmt.Errorf("%s: %w", s.name, err))
}

func inLog(err error) error { return errs.Mark(err, errLog) }

// Resume takes the spool, if List has not.
func (s *Source) Resume(ctx context.Context, _ source.Cursor, _ []source.Unit) error {
	return s.take(ctx)
}

// Open returns a unit's rows as CSV. One of rows that have changed is held, unless the workflow says what they mean.
func (s *Source) Open(ctx context.Context, listed source.Unit) (*source.Text, error) {
	u := s.units[listed.Name]
	if u == nil {
		return nil, fs.ErrNotExist
	}
	if s.holds(u) {
		refill := ""
		if s.isOfRefill(u) {
			refill = fmt.Sprintf(". They are most of the table, so new rows wait too. If it was emptied and its "+
				"keys have started again, set `epoch: %d`, which counts all of its rows", s.state.Epoch+1)
		}
		return nil, fmt.Errorf("%d of the rows that were collected have other values now, and are held. "+
			"To count them as further records set `collect.changed: new`, and to have them correct the figures "+
			"also a dedup with `conflicts: last`. To keep to the values as they were set `changed: ignore`, or "+
			"drop just these with `weir rejects write-off --file`%s", u.Rows, refill)
	}
	file, err := s.openText(ctx, u)
	if err != nil {
		return nil, source.Unavailable(err)
	}
	text, err := source.FileText(listed.Name, file, &s.collect.Format)
	if err == nil {
		text.Shelved = u.Serial
	}
	return text, err
}

// Release retires the units that are collected.
func (s *Source) Release(ctx context.Context, cursor source.Cursor, _ *txlog.Txn) ([]string, error) {
	if s.owner == nil {
		return nil, nil
	}
	err := s.retire(ctx, func(u *unit) (uint64, bool) {
		collected, found := cursor.Collected(u.name())
		return collected.Batch, (found && !collected.Keep) || (!found && s.ignores(u))
	})
	if err != nil {
		return nil, err
	}
	return nil, s.sweep(ctx, cursor.HasHistory)
}

func (s *Source) ignores(u *unit) bool { return u.Changed && s.collect.Changed == "ignore" }

func (s *Source) closeKeys() {
	if s.keys != nil {
		s.keys.Close()
		s.keys = nil
	}
}

// Close ends the connections, and lets go of the spool.
func (s *Source) Close() {
	s.closeKeys()
	s.cache.clear()
	s.db.Close()
	if s.owner != nil {
		s.owner.Close()
		s.owner = nil
	}
}
