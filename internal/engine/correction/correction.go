package correction

import (
	"context"
	"errors"
	"time"

	"example.com/weir/internal/base/errs"
	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog/embedded"
)

// Config is a workflow as it is deployed.
type Config struct {
	collector.Config
	Worker worker.Config

	// Memory is for the scratch log, and MemoryBytes for the rows that are compared or traced.
	Memory      embedded.Memory
	MemoryBytes int

	// Written, if it is set, spares reading a long audit. It is as inspect.Reader's.
	Written func(before, corrected uint64) (sum catalog.Written, through uint64, _ error)
}

// Request is an operator's wish for a correction. The same Request can be tried again, and does nothing twice.
type Request struct {
	// BackOut names the files to withdraw. Where several had a name, Batch picks the one that it collected.
	BackOut []string
	Batch   uint64

	// Held, if it is set, takes the place of the file that it is held for.
	Held *collector.HeldVersion

	// Rerun applies the workflow and the reference files, as they are now, to the batches from one on. That is
	// the batch Since, or else the first that began at SinceTime or later, or else the first of all.
	Rerun     bool
	Since     uint64
	SinceTime time.Time

	// Workflow, if it is set, is the hash of the workflow file that the operator has. A rerun refuses any other.
	Workflow string

	// Difference, if it is set, is that of a dry run. The correction is refused if it would have another.
	Difference string

	By, Note string

	// DryRun changes nothing.
	DryRun bool

	replacements []*collector.Replacement
	open         func(source.Unit) (*source.Text, error) // for those
}

// Result is what a correction changes.
type Result struct {
	// Batch is the correction's own, or 0 if none was made.
	Batch   uint64 `json:"batch,omitempty"`
	Changed bool   `json:"changed" jsonschema:"false if everything was already as it would make it"`
	DryRun  bool   `json:"dry_run"`
	catalog.Correction

	Difference string `json:"difference,omitempty" jsonschema:"stands for what it changes"`

	Unheld []string `json:"unheld,omitempty" jsonschema:"held for a file that is backed out, so that a later batch may count them"`

	Batches int           `json:"batches" jsonschema:"that were run again"`
	Totals  []TotalChange `json:"totals"`

	// Samples has the first signed rows of each of the Outputs.
	Samples []Sample `json:"samples,omitempty"`
}

// TotalChange is a control total over all batches in the audit.
type TotalChange struct {
	Field  string `json:"field"`
	Branch string `json:"branch,omitempty"`

	// What has been written to outputs, and what open sessions and windows hold.
	Before     tally.Amount `json:"before"`
	After      tally.Amount `json:"after"`
	OpenBefore tally.Amount `json:"open_before"`
	OpenAfter  tally.Amount `json:"open_after"`
}

// Sample is some signed rows of one output.
type Sample struct {
	To      string     `json:"to"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Make makes a correction through the active collector. It does not wait for the workers to publish it.
func Make(ctx context.Context, config Config, active *collector.Collector, r Request) (result *Result, err error) {
	err = active.Amend(ctx, func(ctx context.Context, staging *collector.Staging) (err error) {
		result, err = workOut(ctx, config, r, staging)
		return err
	})
	return result, err
}

// DryRun works a correction out, and changes nothing. It leaves the catalog to its collector.
func DryRun(ctx context.Context, config Config, r Request) (*Result, error) {
	return workOut(ctx, config, r, nil)
}

// Corrector returns what makes the corrections that a workflow file asks for.
func Corrector(config Config) collector.Corrector {
	return func(ctx context.Context, active *collector.Collector, replacements []*collector.Replacement) error {
		_, err := Make(ctx, config, active, Request{replacements: replacements, open: active.Opener()})
		return err
	}
}

// workOut stages the correction, unless staging is nil or nothing would change.
func workOut(ctx context.Context, config Config, r Request, staging *collector.Staging) (*Result, error) {
	p, err := openPast(ctx, config, staging == nil)
	if err != nil {
		return nil, err
	}
	defer p.close()
	if r.Held != nil {
		view, _ := p.view(p.Topics.Catalog(), 0) // which is open
		substitute, err := collector.NewSubstitute(ctx, config.Config, view, *r.Held, staging == nil)
		if err != nil {
			return nil, err
		}
		defer substitute.Close()
		r.replacements, r.open = substitute.Replacements, substitute.Open
	}
	a, err := amend(p, r)
	if err != nil {
		return nil, err
	}
	for range mostPasses {
		if result, err := a.attempt(ctx, staging); !errors.Is(err, errRefusedRows) {
			return result, err
		}
	}
	return nil, refuse("%v; look at their constraints and triggers", errRefusedRows)
}

func (a *amendment) attempt(ctx context.Context, staging *collector.Staging) (*Result, error) {
	result := &Result{DryRun: staging == nil, Correction: a.correction, Totals: []TotalChange{}}
	if a.isEmpty() {
		return result, nil
	}
	last, err := a.runUntilSettled(ctx)
	if err != nil {
		return nil, err
	}
	defer last.close()
	return result, last.conclude(ctx, result, staging)
}

// refuse returns an error that says why no correction can be made.
func refuse(format string, args ...any) error {
	return errs.Newf(collector.ErrRefused, format, args...)
}
