package correction

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"go.uber.org/zap"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// conclude fills in the result of the pass that stands, and stages all that it changes unless staging is nil.
func (p *pass) conclude(ctx context.Context, result *Result, staging *collector.Staging) error {
	p.a.claims.noteCauses()
	result.Correction, result.Since, result.Batches = p.a.correction, p.first, int(p.a.own()-p.first)
	p.written = p.Plan.HistoryIn(p.Topics).Reader(ctx, p.log)
	defer p.written.Close()
	c, err := p.compare(ctx, result)
	if err != nil {
		return err
	}

	// The frames wait, as the batch's Begin must say which outputs get any.
	frames, err := p.openSorted(ctx, "frames")
	if err != nil {
		return err
	}
	defer frames.close()
	var keep func([]byte) error
	if count := uint64(0); staging != nil {
		keep = func(frame []byte) error {
			count++
			return frames.add(ctx, binary.BigEndian.AppendUint64(nil, count), frame)
		}
	}
	outlets := p.outlets(&c.diff)
	defer closeOutlets(slices.Clone(outlets))
	if err := p.keepSigned(ctx, &c.diff, outlets, keep); err != nil {
		return err
	}
	outlets = slices.DeleteFunc(outlets, func(o *outlet) bool { return o.TakenBack+o.Added == 0 })
	if err := p.rehearse(ctx, &c.diff, outlets); err != nil {
		return err
	}
	for _, o := range outlets {
		result.Outputs, result.Samples = append(result.Outputs, o.SignedRows), append(result.Samples, o.sample)
	}

	shown, _ := c.figures.Shown()
	if result.Totals, err = p.totalChanges(shown.ControlTotals()); err != nil {
		return err
	}
	result.Changed = c.differs || len(outlets) > 0 || len(p.a.edited) > 0
	if !result.Changed {
		result.Changed, err = p.changesState(ctx)
	}
	if err != nil || !result.Changed {
		return err
	}
	result.Unheld = collector.Unheld(p.catalog, p.a.backedOut)
	result.Difference = p.describeDifference(result.Unheld)
	if seen := p.a.request.Difference; seen != "" && seen != result.Difference {
		return refuse("the correction would no longer be the one that was previewed; look at it again")
	}
	if staging == nil {
		return nil
	}
	result.Batch = p.a.own()
	if err := p.finishCatalog(ctx, c, outlets, &result.Correction); err != nil {
		return err
	}
	return p.stage(ctx, &c.diff, outlets, frames, staging)
}

var errChanged = errors.New("changed")

// changesState reports whether any open session or balance differs, as it may once a registered step has been mended.
func (p *pass) changesState(ctx context.Context) (bool, error) {
	for number := range p.partitions() {
		err := p.eachStateChange(ctx, number, func(key, _ []byte) error {
			if key[0] == table.StateSessions || key[0] == table.StateBalances {
				return errChanged
			}
			return nil
		})
		if err != nil {
			return true, cmp.Or(ctx.Err(), ignore(err, errChanged))
		}
	}
	return false, nil
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// finishCatalog leaves the scratch catalog as the real one is to be: with the correction's batch sent to the workers.
func (p *pass) finishCatalog(ctx context.Context, c *comparison, outlets []*outlet, made *catalog.Correction) error {
	brought, err := p.brought(ctx)
	if err = cmp.Or(err, p.keepSnapshot(ctx, p.first, p.state.snapshot)); err != nil {
		return err
	}
	return p.collector.Change(ctx, func(l *catalog.Catalog, txn *txlog.Txn) error {
		for _, r := range p.a.request.replacements {
			p.collector.TakeIn(txn, r)
		}
		for _, f := range p.a.backedOut {
			for _, name := range p.collector.Withdraw(txn, f) {
				p.Logger.Warn("a version that was passed over may now count; the next run looks at it, "+
					"so put it back if it has been moved", zap.String("file", name))
			}
		}
		for _, f := range p.a.reinstated {
			p.collector.Reinstate(txn, f)
		}
		p.collector.HandBackHolds(txn, p.a.backedOut, p.a.correction.Promoted)

		own, now := l.Batch(p.a.own()), p.Now().UTC()
		shown, files := c.figures.Shown()
		shown.Begin.Clock = now
		l.KeepOriginal(txn, own, shown, files)
		own.Correction, own.Brought, own.Waiting = made, brought, p.partitions()
		own.History.Add(p.signed)
		own.Begin.Correction = &frame.Correction{Signed: map[int][]history.Column{}}
		for _, o := range outlets {
			if o.getsRows() {
				own.Begin.Correction.Signed[o.index] = o.columns
			} else if o.NotSent == "" {
				own.NoteOutputs(txn, p.chainOutputs(&c.diff, o))
			}
		}
		p.collector.KeepDecisions(txn, own, p.carried)
		l.SaveBatch(txn, own)

		action := catalog.Action{
			At: now, Kind: catalog.Corrections, Files: len(made.Withdrawn),
			By: made.By, Note: made.Note, Batch: own.Number,
		}
		for _, b := range made.Supersedes {
			action.Of = append(action.Of, b.Batch)
		}
		l.Note(txn, action)

		// The real partitions have been sent none of the pass's records or reference files.
		head, live := &l.Head, &p.catalog.Head
		head.Published, head.Manifest, head.Sent, head.Spared = live.Published, live.Manifest, live.Sent, live.Spared
		head.References, head.Unmet, head.Corrected = nil, 0, own.Number
		head.Finishing = live.Finishing
		return nil
	})
}

// stage hands over the changes to the tables that have no workers, and then the correction's batch.
func (p *pass) stage(ctx context.Context, d *diff, outlets []*outlet, frames *sorted, to *collector.Staging) error {
	if err := p.stageTables(ctx, to); err != nil {
		return err
	}
	own, head, inbox := p.collector.Catalog().Batch(p.a.own()), &p.catalog.Head, p.Topics.Stage(0)
	begin := own.Begin
	begin.Settled, begin.Skipped, begin.Sequences = head.Published, head.Skipped.Batches, head.Skipped.Sequences
	for number := range p.partitions() {
		err := to.Send(ctx, inbox, number, frame.Marker(frame.KindBegin, own.Number, begin))
		if err = cmp.Or(err, p.stageState(ctx, number, to)); err != nil {
			return err
		}
	}
	err := frames.each(ctx, func(_, data []byte) error {
		message, _ := frame.Parse(data) // keepSigned has made it
		output, _, _ := message.Signed()
		if p.Plan.Destinations()[output].IsTable() { // so that all change in one transaction
			output = 0
		}
		return to.Send(ctx, inbox, output%p.partitions(), slices.Clone(data))
	})
	for number := 0; err == nil && number < p.partitions(); number++ {
		err = to.Send(ctx, inbox, number, frame.Marker(frame.KindEnd, own.Number, frame.End{}))
	}
	for _, o := range outlets {
		if err == nil && o.NotSent == "" && !o.getsRows() {
			err = p.restateChain(ctx, d, o, to)
		}
	}
	return err
}

func (p *pass) stageTables(ctx context.Context, to *collector.Staging) error {
	slots := []slot{{p.Topics.Catalog(), 0}, {p.Topics.Rejects(), 0}, {p.Topics.Duplicates(), 0}}
	for number := range p.partitions() {
		slots = append(slots, slot{p.Topics.History(), number})
	}
	for i, s := range slots {
		w := txlog.Write{Table: s.table, Partition: s.partition}
		if i == 0 { // the collector's own
			w.Table = ""
		}
		err := p.eachChange(ctx, s, func(key, value []byte) error {
			w.Key, w.Value = key, value
			return to.Write(ctx, w)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) stageState(ctx context.Context, number int, to *collector.Staging) error {
	var data []byte
	flush := func() (err error) {
		if data != nil {
			err, data = to.Send(ctx, p.Topics.Stage(0), number, data), nil
		}
		return err
	}
	err := p.eachStateChange(ctx, number, func(key, value []byte) error {
		if data == nil {
			data = frame.NewState(p.a.own())
		}
		data = frame.AppendChange(data, key, value)
		if len(data) < frameBytes {
			return nil
		}
		return flush()
	})
	return cmp.Or(err, flush())
}

// eachChange visits the keys that the scratch log has given other values than the real one has. Nil deletes.
func (p *pass) eachChange(ctx context.Context, s slot, visit func(key, value []byte) error) error {
	live, err := p.view(s.table, s.partition)
	if err != nil {
		return err
	}
	var was []byte
	return p.log.Changes(ctx, s.table, s.partition, func(key, value []byte) (err error) {
		if was, err = live.Get(was[:0], key); err != nil || bytes.Equal(was, value) {
			return err
		}
		return visit(key, value)
	})
}

// eachStateChange is eachChange for what outlasts a batch.
func (p *pass) eachStateChange(ctx context.Context, number int, visit func(key, value []byte) error) error {
	name := p.Topics.State()
	err := p.eachChange(ctx, slot{name, number}, func(key, value []byte) error {
		if !table.Lasts(key) {
			return nil
		}
		return visit(key, value)
	})
	if err != nil || p.state.overlaid {
		return err
	}
	live, err := p.view(name, number)
	if err != nil {
		return err
	}
	return p.look(ctx, name, number, func(made table.Ranger) error {
		var value []byte
		return live.Scan(nil, func(key, _ []byte) (err error) {
			if !table.Lasts(key) {
				return nil
			}
			if value, err = made.Get(value[:0], key); err != nil || len(value) > 0 {
				return err
			}
			return visit(key, nil)
		})
	})
}
