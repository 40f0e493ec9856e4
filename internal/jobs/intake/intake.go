// Package intake reads the jobs that wait outside the log: in a database's outbox, or on SQS.
//
// A job is read, added to its queue, and only then deleted. A crash between the last two has it read
// again. It then has the same id, so its queue drops it. See docs/design/intake.md.
package intake

import (
	"context"
	"time"

	"example.com/weir/internal/jobs/machine"
)

// Source is a place where jobs wait. It connects when it is first used, and is for one goroutine.
type Source interface {
	// Take waits a while for jobs, other than those for the skipped queues. It passes some to add, with
	// those of each key in order. If add succeeds, Take deletes them, but for those that add has left.
	Take(ctx context.Context, skipped []string, add func([]Arrival) error) error
	Close()
}

// Arrival is a job that nobody has checked yet.
type Arrival struct {
	Job machine.Job
	// ID is the same each time that it is read, and no other arrival has it. It is the id of a job that
	// names none, and of one that arrives broken.
	ID string
	// Fault is what its Source has found wrong with it, if anything.
	Fault error
	// Left is set by add, if the job is not added, and must stay where it is.
	Left bool
}

// Deleting goes on for this long after a stop, so that a clean one leaves nothing to be read again.
const deletingGrace = 2 * time.Second
