// Package files is the Source for files in a local folder, in an S3 bucket or on an SFTP server.
//
// A file is offered once it has stopped changing, and has its marker if the workflow asks for
// one. A file on a server is read from a local copy, which is whole and of one version. A file
// is moved or deleted only while it has the very text that was collected.
//
// An archive is offered as its members, each a file of its own with a name such as in/a.zip/x.csv. It is ready,
// and is moved or deleted, as a whole.
//
// To add a place where files can be, implement server, and add a case to NewLocation.
package files

import (
	"context"

	"example.com/weir/internal/base/fsutil"
	"example.com/weir/internal/connect/source"
	"example.com/weir/profiles"
)

// Source is the files that collect.from names.
type Source struct {
	config   source.Config
	collect  *profiles.Collect
	location *Location
	filter   filter

	listed []file // by the last List
	// sightings has the files that are not collected as they stand.
	sightings map[string]sighting
	// opened has what the last List found in the archives that are not collected whole, by name.
	opened map[string]contents
	// loggedMarker is the last that was logged as holding a file up.
	loggedMarker string
}

// file is a unit, and its path below the folder that collect.from starts at.
type file struct {
	source.Unit
	within string

	// For an archive:
	choice  choice
	members []source.Unit // that are offered in its place, or beside it while it is Waiting or has a Fault
}

// units returns what the collector is offered for a file.
func (f file) units() []source.Unit {
	if f.members != nil && !f.Waiting && f.Fault == nil {
		return f.members
	}
	return append([]source.Unit{f.Unit}, f.members...)
}

var (
	_ source.Mutable = (*Source)(nil)
	_ source.Shared  = (*Source)(nil)
)

// New returns the source. It takes nothing that is the workflow's own for input.
func New(config source.Config, own Own) *Source {
	location := NewLocation(config.Workflow, config.Scratch)
	return &Source{
		config:   config,
		collect:  &config.Workflow.Collect,
		location: location,
		filter:   newFilter(config.Workflow, own, location),
	}
}

// Traits says that files stay unless collect.after takes them away.
func (s *Source) Traits() source.Traits {
	traits := source.Traits{Stays: s.collect.After == profiles.After{}, Replaces: s.collect.Replaces}
	if !s.location.isLocal() {
		traits.Parallel = parallelDownloads
	}
	return traits
}

// List returns the files in name order. In a single run it may first wait for them to settle.
func (s *Source) List(ctx context.Context, cursor source.Cursor) (listing source.Listing, err error) {
	if s.listed, err = s.listReady(ctx, cursor); err != nil {
		return listing, err
	}
	if err := s.openArchives(ctx, cursor, s.listed); err != nil {
		s.listed = nil
		return listing, err
	}
	listing.Units = make([]source.Unit, 0, len(s.listed))
	for _, f := range s.listed {
		listing.Units = append(listing.Units, f.units()...)
	}
	return listing, nil
}

// Resume has nothing to do, as a name is enough to open a file.
func (s *Source) Resume(context.Context, source.Cursor, []source.Unit) error { return nil }

// Open returns a file's text.
func (s *Source) Open(ctx context.Context, unit source.Unit) (*source.Text, error) {
	stored, err := s.location.Open(ctx, unit.Name)
	if err != nil {
		return nil, err
	}
	return source.FileText(unit.Name, stored, &s.collect.Format)
}

// OpenBytes opens a file as it is stored.
func (s *Source) OpenBytes(ctx context.Context, name string) (*source.File, error) {
	return s.location.Open(ctx, name)
}

// OpenPart fetches no more of a file on a server than is asked for.
func (s *Source) OpenPart(ctx context.Context, name string, offset, size int64) (*source.File, error) {
	return s.location.openPart(ctx, name, offset, size)
}

// Find goes by all of a local file's Stat. A copy of it on another machine has another change time.
func (s *Source) Find(ctx context.Context, unit source.Unit) error {
	if unit.Stat == (source.Stat{}) && !s.location.isLocal() && s.location.copies.has(unit.Name) {
		return nil // whatever has become of the original
	}
	stat, err := s.location.driver.stat(ctx, unit.Name)
	switch {
	case err != nil:
		return err
	case unit.Stat != source.Stat{} && !stat.Same(unit.Stat):
		return source.ErrChanged
	case !s.location.isLocal():
		s.location.copies.pinOne(unit.Name, stat)
	}
	return nil
}

// HasWriter can tell only of a local file.
func (s *Source) HasWriter(name string) bool {
	return s.location.isLocal() && fsutil.HasWriter(s.location.local.path(name))
}

// Changed is false for a file on a server, whose copy is of the version that was listed.
// Nor is a member ever read while it is written, as only a whole archive is unpacked.
func (s *Source) Changed(listed source.Unit) bool {
	if !s.location.isLocal() || listed.Stat.Archive != (source.ArchiveStat{}) {
		return false
	}
	now, _, _ := statFile(s.location.local.path(listed.Name)) // a file that has gone has changed
	return now != listed.Stat
}

// DropCopies frees the copies of a server's files, and what has been unpacked.
func (s *Source) DropCopies() { s.location.dropCopies() }

// Close drops the copies and the connections.
func (s *Source) Close() { s.location.Close() }
