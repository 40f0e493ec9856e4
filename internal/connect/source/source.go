// Package source is the seam between the collector and the places that input comes from.
//
// A Source offers its input in units: a file, a post, a stretch of a Kafka partition, or
// another workflow's batch. For each batch the collector lists the units, reads the new
// ones once to plan the batch, commits the plan, reads them again to send their records,
// and then releases them.
//
// A source keeps no progress of its own. The collector commits what it has collected
// along with the records, and shows that to the source as a Cursor. So a crash loses
// nothing and doubles nothing, as long as a source keeps these rules:
//
//   - A unit gives the same text each time it is opened, by any collector, until it is
//     released. If it cannot, it fails with ErrChanged or fs.ErrNotExist, or gives a text
//     that the collector's hashes show to differ.
//   - It releases only what the Cursor shows as collected. A release may be cut short,
//     and is then repeated.
//   - A failure of the source as a whole is an ErrUnavailable. It never passes for the
//     end of a unit, or for its absence.
//
// # Adding a source
//
//  1. Parse its address and settings in package profiles, as a part of Collect.
//  2. Implement Source, in a package below this one. Package topic is a small example.
//  3. Add a case to connect.NewSources, which is the one place that chooses.
//  4. Add it to the contract test in package connect.
package source

import (
	"context"
	"errors"
	"iter"
	"regexp"

	"go.uber.org/zap"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

var (
	// ErrUnavailable marks a failure of the source as a whole, as against one of its units.
	ErrUnavailable = errs.Newf(errs.ErrUnavailable, "the source is unavailable")
	// ErrChanged means that a unit is not as it was listed.
	ErrChanged = errors.New("the file is not as it was when the batch began")
	// ErrRefused marks what trying again will not mend, as an operator has to act first.
	ErrRefused = errors.New("the source refuses")
	// ErrNotReleased marks a failure of Release that does no harm, and that the next one makes up for.
	ErrNotReleased = errors.New("collected input was left in place")
)

// Unavailable makes an error an ErrUnavailable, and hides what else it is.
func Unavailable(err error) error { return errs.Recast(err, ErrUnavailable) }

// Config is what every kind of source is given.
type Config struct {
	Workflow *profiles.Workflow
	Log      txlog.Log // that the workflow runs on
	Logger   *zap.Logger
	// Scratch is a local folder for copies of input.
	Scratch string
	// Watching means that the collector lists again and again, and not once for a single run.
	Watching bool
	// GiveUp names input that an operator has accepted as lost.
	GiveUp string
}

// Source is one kind of input. It connects when it is first used.
// Open is called from many goroutines at once, and the other methods from one.
type Source interface {
	// Traits says how the collector is to treat the units. They never change.
	Traits() Traits
	// List returns the units in the order in which they are to be read. It includes those
	// that are collected and still there, so that the catalog goes on remembering them.
	List(ctx context.Context, cursor Cursor) (Listing, error)
	// Resume comes before a committed plan is read, which may be another collector's.
	// After it, Open must work for the plan's units even though List has not been called.
	Resume(ctx context.Context, cursor Cursor, planned []Unit) error
	// Open returns a unit's text. Of the unit, it can rely only on Name and Span.
	Open(ctx context.Context, unit Unit) (*Text, error)
	// Release lets go of those units of the last List that are collected. What it adds to txn is
	// committed with the catalog. It returns the names of any units whose text turned out to have
	// changed while their Stat had not, so that the next batch reads them.
	Release(ctx context.Context, cursor Cursor, txn *txlog.Txn) (changed []string, _ error)
	// Close ends the connections.
	Close()
}

// Traits are what sets a source's units apart. The zero value suits input that may be delivered twice.
type Traits struct {
	// Unique means that the source offers each unit once, so two that have the same text both count.
	// Otherwise the later one is skipped as a duplicate.
	Unique bool
	// Anonymous means that a unit's name is made up on arrival. It holds no sequence number,
	// and does not tell one unit's records from another's.
	Anonymous bool
	// Stays means that Release leaves the units where they are, so that they can be read again later.
	Stays bool
	// Parallel is how many units are best read at once, if that is more than there are cores.
	Parallel int
	// Replaces, which may be nil, finds the units that come in versions of a set: see PartOf.
	Replaces *regexp.Regexp

	// Advice is added to the error for a unit whose text cannot be read.
	Advice string
}

// Listing is what a source has to offer at one moment.
type Listing struct {
	Units []Unit
	// Positions are committed before any unit is read.
	Positions []Position
	// Sensitive is the columns that observers must not see. That is committed no later than any record.
	Sensitive []string
}

// Cursor is how far a workflow has collected, as committed. Collected is safe for concurrent use.
type Cursor interface {
	// IsNew reports whether the workflow has yet to begin its first batch.
	IsNew() bool
	// Collected returns what was last collected under a name, of the units that have no Span.
	Collected(name string) (_ Collected, found bool)
	// InPlace yields the names of those that have not been found gone, with the Stat of each.
	InPlace() iter.Seq2[string, Stat]
	// Position returns the last Span that was collected under a name. The next one starts at its To.
	Position(name string) (_ Span, found bool, _ error)
	// HasHistory reports whether a correction can still run a batch again.
	HasHistory(batch uint64) bool
}

// Mutable is what a Source also implements if its units are files, which a writer can
// append to, replace or rename at any time. The collector then reads only what is new in
// a file that has grown, follows a log that is rotated, and leaves out a half-written record.
// Its methods are safe for concurrent use, except for DropCopies.
type Mutable interface {
	// HasWriter reports whether some process is known to have a file open for writing.
	HasWriter(name string) bool
	// Changed reports whether what Open gave may be of a later version than was listed.
	Changed(listed Unit) bool
	// OpenBytes opens a file as it is stored, with nothing decompressed or decoded.
	OpenBytes(ctx context.Context, name string) (*File, error)
	// OpenPart is OpenBytes for one who reads only some bytes, so that no others need be fetched.
	OpenPart(ctx context.Context, name string, offset, size int64) (*File, error)
	// ListFolder returns a folder's files in name order, whether or not List would, to find a
	// log's rotations among them. The folder is spelled as in a name, with its final slash.
	ListFolder(ctx context.Context, folder string) ([]Unit, error)
	// RotationFolders returns the other folders that a log may have been rotated into.
	RotationFolders(name string) []string
	// DropCopies frees the local copies that keep files at one version. No file may be open.
	DropCopies()
}

// Shared is what a Source also implements if other processes can read its units, with no List.
// The collector sends them the text of any other.
type Shared interface {
	// Find returns nil if this process reaches the unit, with the Stat that it was listed with unless
	// that is zero. Open then gives that version. After the first call, it is safe for concurrent use.
	Find(ctx context.Context, unit Unit) error
}

// InLog is what a Source also implements if its units wait in the workflow's own log.
// They stay behind when the workflow moves to another log.
type InLog interface {
	// CheckAllCollected returns an ErrRefused if any records are still waiting.
	CheckAllCollected(ctx context.Context, cursor Cursor) error
}
