package collect

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"

	"example.com/weir/internal/format"
	"example.com/weir/internal/frame"
	"example.com/weir/internal/ledger"
	"example.com/weir/internal/reject"
	"example.com/weir/internal/txlog"
)

// planBatch looks at the source, and begins a batch if anything there is new.
func (c *Collector) planBatch(ctx context.Context, keepFrom uint64) ([]listedFile, error) {
	listed, err := c.source.list()
	if err != nil {
		return nil, err
	}
	clock := latest(c.Now().UTC(), c.ledger.Head.Clock)
	var txn txlog.Txn
	present := map[string]bool{}
	var unsure []listedFile
	var rejected []*ledger.RejectedFile
	for _, f := range listed {
		present[f.name] = true
		switch known := c.ledger.Known.Named(f.name); {
		case known != nil && known.Stat == f.stat:
		case c.refused[f.name] == f.stat && c.ledger.Rejected[f.name] != nil:
			rejected = append(rejected, c.ledger.Rejected[f.name])
		case c.Watching && time.Since(time.Unix(0, f.stat.ChangedNanos)) < c.Plan.Collect.Settle:
		default:
			unsure = append(unsure, f)
		}
	}
	c.ledger.Known.Age(&txn, present, clock, c.Plan.Collect.Remember)
	if err := c.ledger.ForgetBatches(&txn, clock.Add(-c.Plan.Collect.Remember), keepFrom); err != nil {
		return nil, err
	}

	results, err := c.surveyAll(ctx, unsure)
	if err != nil {
		return nil, err
	}
	draft := draft{columns: newColumns(c.Plan), first: map[ledger.Content]string{}}
	for i, result := range results {
		if result.file != nil {
			result.err = c.add(&txn, &draft, result.file)
		}
		if result.err != nil {
			rejected = append(rejected, c.rejectFile(unsure[i], result.err))
		}
	}
	c.ledger.SetRejected(&txn, rejected)
	if len(draft.files) > 0 {
		c.begin(&txn, &draft, clock)
	}
	if len(txn.Writes) == 0 {
		return listed, nil
	}
	c.ledger.Save(&txn)
	return listed, c.owner.Commit(ctx, &txn)
}

// draft is a batch's plan before it is committed.
type draft struct {
	files   []*ledger.File
	columns *columns
	first   map[ledger.Content]string // the name that each content came under
}

func (c *Collector) add(txn *txlog.Txn, d *draft, f *ledger.File) error {
	if known := c.ledger.Known.Named(f.Name); known != nil && known.Content == f.Content {
		if known.Stat != f.Stat {
			known.Stat = f.Stat
			c.ledger.Known.Save(txn, known)
		}
		return nil
	}
	if f.DuplicateOf = d.first[f.Content]; f.DuplicateOf == "" {
		if same := c.ledger.Known.WithContent(f.Content); same != nil {
			f.DuplicateOf = same.Name
		}
	}
	if f.DuplicateOf != "" {
		f.Layout, f.Blocks = nil, nil
	} else if err := d.columns.add(f); err != nil {
		return err
	} else {
		d.first[f.Content] = f.Name
	}
	d.files = append(d.files, f)
	return nil
}

func (c *Collector) rejectFile(f listedFile, err error) *ledger.RejectedFile {
	r := &ledger.RejectedFile{Name: strings.ToValidUTF8(f.name, "\uFFFD"), Reason: err.Error()}
	if at := (*format.Error)(nil); errors.As(err, &at) {
		r.Line = at.Line
	}
	if c.Watching && time.Since(time.Unix(0, f.stat.ChangedNanos)) > stampTick {
		c.refused[f.name] = f.stat
	}
	if before := c.ledger.Rejected[r.Name]; !c.Watching || before == nil || *before != *r {
		c.Logger.Warn("rejected the file " + reject.Describe(r.Name, r.Line, r.Reason))
	}
	return r
}

// begin adds the plan to the ledger, and announces the batch to every partition.
func (c *Collector) begin(txn *txlog.Txn, d *draft, clock time.Time) {
	l, partitions := c.ledger, c.Plan.Partition.MaxScaleFactor
	l.Head.Batch++
	l.Head.Clock = clock
	l.Head.Open = &ledger.Progress{Sent: make([]int64, partitions)}
	if dedup := c.Plan.Dedup; dedup != nil {
		l.Settings.Dedup = c.Plan.DedupIdentity()
		now := clock
		if dedup.TimeField >= 0 {
			now = l.Head.RecordTime
		}
		// Never back, even if keep is raised: what is forgotten cannot be checked.
		if !now.IsZero() {
			l.Head.ForgetBefore = latest(l.Head.ForgetBefore, now.Add(-dedup.Keep))
		}
	}
	b := &ledger.Batch{Number: l.Head.Batch, Extras: d.columns.extras, Waiting: partitions, Begin: frame.Begin{
		WorkflowID: l.Settings.WorkflowID, Digest: c.Plan.Digest(), Clock: clock, ForgetBefore: l.Head.ForgetBefore,
	}}
	if c.Plan.Output == nil {
		b.Begin.Extras, b.Begin.Columns = len(b.Extras), d.columns.output()
	}
	l.Batches = append(l.Batches, b)
	l.SaveBatch(txn, b)
	for i, f := range d.files {
		l.SaveFile(txn, b.Number, i, f)
	}
	marker := frame.Marker(frame.KindBegin, b.Number, b.Begin)
	for partition := range partitions {
		txn.Send(c.Topics.Stage(0), partition, marker)
	}
	c.Logger.Debug("began a batch", zap.Uint64("batch", b.Number), zap.Int("files", len(d.files)))
}

func latest(a, b time.Time) time.Time {
	if a.Before(b) {
		return b
	}
	return a
}
