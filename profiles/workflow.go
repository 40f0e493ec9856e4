package profiles

import (
	"fmt"
	"math"
	"regexp"
	"time"

	"example.com/weir/internal/base/errs"
)

// Forever is how long something is kept that never expires.
const Forever time.Duration = math.MaxInt64

// Workflow is a workflow file, with its profiles resolved and its defaults set.
type Workflow struct {
	Name      string
	File      string
	Dir       string // that paths are relative to
	Partition Partition
	Collect   Collect
	Steps     []Step
	Forward   Forward // with branches, the one of theirs that the manifests go with

	Audit               Audit
	History             History
	Rejects, Duplicates Listing

	// Reading is the same for two nodes whose files make the same records of the same input. It is never stored.
	Reading uint64

	Stored Stored
}

// Audit says what the audit covers.
type Audit struct {
	Keep      time.Duration
	Totals    []Ref  // control totals
	Manifests string // a local folder, or empty
	// RemoteManifests is where they go instead, with output to S3, SFTP or a table.
	RemoteManifests *Remote
}

// Listing says what is kept of the records that are not counted.
type Listing struct {
	Keep    time.Duration
	Forward *Forward // nil unless they also go to files
}

// InterWorkflow is a topic that leads from some workflows to another.
type InterWorkflow struct {
	Topic      string
	Partitions int
	Idle       time.Duration // after which a silent feeder stops holding back record time
	Feeders    []string      // that are waited for even before they have sent anything
}

// Partition says how records are spread.
type Partition struct {
	MaxScaleFactor int
	IDFields       []Ref
}

// Collect says where records come from and how they are read.
type Collect struct {
	From         []string       // all local, or all on one server
	Remote       *Remote        // what the first names, unless that is local
	Topic        *InterWorkflow // in place of From
	MaxBadRows   *Threshold
	Sequence     *Sequence
	After        After
	Remember     time.Duration  // how long a file is known after it is gone
	Changed      string         // hold, new, replace or ignore; or empty to go by whether dedup has the keys
	Replaces     *regexp.Regexp // finds the sets of files that are replaced together, or is nil
	Settle       time.Duration  // how long a watched file must be unchanged
	SettleAlways bool           // and one that a single run finds, too
	Marker       Marker         // empty if files need none
	Poll         time.Duration  // between a watcher's listings
	Cursor       string         // the column that a database's rows are read in the order of
	Key          []string       // the columns that tell them apart
	HasNoKey     bool           // none do, and rows never change
	Was          string         // the table or query that had the same rows before
	Epoch        int            // rows of one epoch are not those of another, whatever their keys
	Format
}

// Threshold is a number of rows, or a share of them.
type Threshold struct {
	Value   float64
	Percent bool
}

// Sequence finds a running number in file names. The pattern's last group is the
// number, and any groups before it name a series.
type Sequence struct {
	Pattern *regexp.Regexp
	// After Max the numbers start again, at Min. Max is 0 if they never do.
	Min, Max int64
}

// After says what becomes of a collected file. The zero value keeps it.
type After struct {
	Delete bool
	MoveTo string
}

// Ref is a mention of a field, or an expression.
type Ref struct {
	Name string
	At   Position
}

// Position is a line in a workflow file or a profiles file.
type Position struct {
	File string
	Line int // 0 for the file as a whole
}

// Errorf returns an *Error at the position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{At: p, Message: fmt.Sprintf(format, args...)}
}

// Error is a mistake in a workflow file.
type Error struct {
	At      Position
	Message string
}

// Unwrap puts the error in its class.
func (*Error) Unwrap() error { return errs.ErrMistake }

func (e *Error) Error() string {
	if e.At.Line == 0 {
		return e.At.File + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.At.File, e.At.Line, e.Message)
}
