package upload

import (
	"context"
	"io/fs"
	"slices"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/txlog"
)

// Most workflows are never posted to, so List asks this seldom whether the table has been made.
const searchInterval = 2 * time.Second

// Tables names the two tables that a workflow's posts take.
type Tables struct{ Posts, Receipts string }

// Source is the posts that wait for the collector.
type Source struct {
	config     source.Config
	tables     Tables
	view       txlog.View // nil until the first post has made the table
	searchedAt time.Time
	listed     []storedPost
}

var _ source.InLog = (*Source)(nil)

// NewSource returns the source.
func NewSource(config source.Config, tables Tables) *Source {
	return &Source{config: config, tables: tables}
}

// Traits says that a post's name means nothing, and that one which comes again is a duplicate.
func (s *Source) Traits() source.Traits {
	return source.Traits{
		Anonymous: true,
		Advice:    "if the workflow is not to read this post, drop it with `weir rejects write-off --file`",
	}
}

// List returns the posts in the order of their arrival. It may take a moment to notice a workflow's very first.
func (s *Source) List(ctx context.Context, _ source.Cursor) (listing source.Listing, _ error) {
	if err := s.refresh(ctx); err != nil {
		s.Close()
		return listing, err
	}
	for _, f := range s.listed {
		stat := source.Stat{Size: int64(f.Size)}
		listing.Units = append(listing.Units, source.Unit{Name: f.Name, Stat: stat, Key: keyDigest(f.Name)})
	}
	return listing, nil
}

// ListNow is List, and is sure to have every post that has been accepted.
func (s *Source) ListNow(ctx context.Context, cursor source.Cursor) (source.Listing, error) {
	s.searchedAt = time.Time{}
	return s.List(ctx, cursor)
}

// refresh brings the view, and the list of posts, up to the present.
func (s *Source) refresh(ctx context.Context) (err error) {
	s.listed = nil
	if s.view != nil {
		err = s.view.Refresh(ctx)
	} else if time.Since(s.searchedAt) >= searchInterval {
		err = s.openView(ctx)
	}
	if err == nil && s.view != nil {
		s.listed, err = list(s.view)
	}
	return err
}

// openView leaves the view nil if there is no table.
func (s *Source) openView(ctx context.Context) error {
	existing, err := s.config.Log.Topics(ctx, s.tables.Posts)
	if err != nil {
		return err
	}
	if existing[s.tables.Posts] == 0 {
		s.searchedAt = time.Now()
		return nil
	}
	view, err := s.config.Log.View(ctx, s.tables.Posts, 0)
	if err == nil {
		s.view = view
	}
	return err
}

// Resume opens the table, if List has not.
func (s *Source) Resume(ctx context.Context, cursor source.Cursor, _ []source.Unit) (err error) {
	if s.view == nil {
		_, err = s.List(ctx, cursor)
	}
	return err
}

// Open returns a post's text. Its name ends as that of a file in its format would.
func (s *Source) Open(_ context.Context, unit source.Unit) (*source.Text, error) {
	if s.view == nil {
		return nil, fs.ErrNotExist
	}
	content, err := read(s.view, unit.Name)
	if err != nil {
		return nil, err
	}
	return source.FileText(unit.Name, source.InMemory(content), &s.config.Workflow.Collect.Format)
}

// Release deletes the posts that are collected, but for any that has the only whole copy of a record.
func (s *Source) Release(_ context.Context, cursor source.Cursor, txn *txlog.Txn) ([]string, error) {
	for _, f := range s.listed {
		if collected, found := cursor.Collected(f.Name); found && !collected.Keep {
			remove(txn, s.tables.Posts, f)
		}
	}
	return nil, nil
}

// Drop deletes a listed post that was never counted. Its receipts go too, so that it is no repeat if it comes again.
func (s *Source) Drop(txn *txlog.Txn, name string) {
	f := s.listed[slices.IndexFunc(s.listed, func(f storedPost) bool { return f.Name == name })]
	remove(txn, s.tables.Posts, f)
	deleteReceipts(txn, s.tables.Receipts, f)
}

// CheckAllCollected refuses while a post waits.
func (s *Source) CheckAllCollected(ctx context.Context, cursor source.Cursor) error {
	listing, err := s.List(ctx, cursor)
	for _, unit := range listing.Units {
		if _, found := cursor.Collected(unit.Name); !found {
			return errs.Newf(source.ErrRefused, "the records of %s are waiting, and would be left behind; "+
				"run this workflow embedded once more, and then move it", unit.Name)
		}
	}
	return err
}

// Close lets go of the table. The next List opens it again.
func (s *Source) Close() {
	if s.view != nil {
		s.view.Close()
		s.view = nil
	}
}
