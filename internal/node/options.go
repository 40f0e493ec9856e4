package node

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/weir/internal/admin/gossip"
	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/base/secret"
	"example.com/weir/internal/storage/backend"
)

// Options say where and how a node runs. They mean what those of package workflow do, which documents them for users.
type Options struct {
	backend.Options // where the log is

	CommitInterval   time.Duration // the most work that a crash can undo
	MaxRate          int           // records a second; 0 is no limit
	BacklogPerWorker int64         // waiting records that call for one worker
	StartAfresh      bool          // count input again although the destination shows that it was counted
	StopOnFailure    bool          // end on a failure that a lasting node would otherwise keep retrying
	Progress         func(phase string, done, total int64)

	Gossip gossip.Config
	Server ServerOptions
}

// ServerOptions say where a node serves the console, the API and metrics, and to whom.
type ServerOptions struct {
	Listen                string // empty for no server
	ListenCert, ListenKey string
	Listening             func(url string) // may be nil

	AdminToken, ObserverToken, EnqueueToken secret.Text
	Access                                  string // a file of named tokens and OIDC settings
}

// WithDefaults fills in what is left out, for workflow or queue files that are in dir.
func (o Options) WithDefaults(dir string) Options {
	o.Options = backend.WithDefaults(o.Options, dir)
	o.CommitInterval = cmp.Or(o.CommitInterval, 5*time.Second)
	o.BacklogPerWorker = cmp.Or(o.BacklogPerWorker, 1_000_000)
	return o
}

// validate returns every mistake in the options, by the names of their flags.
func (o Options) validate() error {
	faults := []error{backend.Validate(o.Options)}
	for flag, value := range map[string]int64{
		"commit-interval":    int64(o.CommitInterval),
		"max-rate":           int64(o.MaxRate),
		"backlog-per-worker": o.BacklogPerWorker,
	} {
		if value < 0 {
			faults = append(faults, fmt.Errorf("--%s cannot be negative", flag))
		}
	}
	faults = append(faults, o.Gossip.Validate())
	return errs.Mark(errors.Join(faults...), errs.ErrMistake)
}

func (w *Workflow) options(o Options) Options { return o.WithDefaults(w.plan.Dir) }
