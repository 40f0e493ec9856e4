package workflow

import (
	"context"
	"errors"

	"example.com/weir/internal/ledger"
	"example.com/weir/internal/reject"
)

// Reject is a record, a whole file or an aggregate's row that was not counted.
type Reject struct {
	Batch  uint64 // 0 for a file, which every batch tries again
	File   string // empty for a row
	Line   int64
	Reason string
	Raw    []byte
}

// String says where and why, on one line.
func (r Reject) String() string { return reject.Describe(r.File, r.Line, r.Reason) }

// Rejects visits the rejected records in the order collected, and then the rejected files.
func (w *Workflow) Rejects(ctx context.Context, o Options, visit func(Reject) error) error {
	err := w.observe(ctx, o, func(d *deployment) error {
		records, err := d.log.View(ctx, d.topics.Rejects(), 0)
		if err != nil {
			return err
		}
		defer records.Close()
		if err := reject.List(records, func(r *reject.Reject) error { return visit(Reject(*r)) }); err != nil {
			return err
		}
		files, err := d.log.View(ctx, d.topics.Ledger(), 0)
		if err != nil {
			return err
		}
		defer files.Close()
		return ledger.RejectedFiles(files, func(f *ledger.RejectedFile) error {
			return visit(Reject{File: f.Name, Line: f.Line, Reason: f.Reason})
		})
	})
	if errors.Is(err, errNeverRan) {
		o.withDefaults(w).Logger.Info(err.Error())
		return nil
	}
	return err
}

// observe looks at a workflow's topics without changing or creating anything.
func (w *Workflow) observe(ctx context.Context, o Options, look func(*deployment) error) error {
	return withSite(ctx, o.withDefaults(w), roleObserver, false, func(s *site) error {
		d, err := s.find(ctx, w)
		if err != nil {
			return err
		}
		return look(d)
	})
}
