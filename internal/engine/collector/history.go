package collector

import (
	"cmp"
	"context"
	"errors"
	"io"

	"go.uber.org/zap"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/txlog"
)

// This file is the collector's part of a batch's history: how it began, what operators did, and input that is
// kept nowhere else.

func (c *Collector) historyWriter(b *catalog.Batch, kind history.Kind, writer int) *history.Writer {
	return c.Plan.HistoryIn(c.Topics).Writer(history.Stream{Batch: b.Number, Kind: kind, Writer: writer}, &b.History)
}

// addJournal adds that of a batch which is beginning. Save the batch after.
func (c *Collector) addJournal(txn *txlog.Txn, b *catalog.Batch, next *batchPlan, before catalog.Standing) {
	w := c.historyWriter(b, history.Journal, 0)
	w.AddJSON(catalog.Journal{
		Before:       before,
		Outputs:      worker.DescribeOutputs(c.Plan, &b.Begin),
		Freed:        next.keyRelease.keys,
		FreedThrough: next.keyRelease.through,
		Replayed:     next.replayed,
	})
	w.Flush(txn)
}

// resolve records an action on some rejects.
func (c *Collector) resolve(txn *txlog.Txn, r *Request, a catalog.Action, rejects []*catalog.Listed) {
	c.catalog.Resolve(txn, a, rejects)
	latest := c.catalog.Batch(c.catalog.Head.Batch)
	if latest == nil || !c.catalog.Head.HasHistory(latest.Number) {
		return
	}
	var decisions []*catalog.Decision
	placeOf := c.catalog.Places(c.Plan)
	for _, l := range rejects {
		decision := catalog.DecisionOn(l, a.At)
		decision.Key = l.RowKey(c.Plan, placeOf(l))
		if a.Kind == catalog.Replayed && r.allowsOld(l) {
			decision.Flags |= rejectlog.AllowOld
		}
		decisions = append(decisions, decision)
	}
	c.KeepDecisions(txn, latest, decisions)
	c.catalog.SaveBatch(txn, latest)
}

// KeepDecisions adds some to the history of the latest batch. Save that after.
func (c *Collector) KeepDecisions(txn *txlog.Txn, latest *catalog.Batch, decisions []*catalog.Decision) {
	w := c.historyWriter(latest, history.Acts, 0)
	for _, decision := range decisions {
		w.AddJSON(decision)
	}
	w.Flush(txn)
}

// spoolInput stores the files of the open batch that their sources do not keep.
func (s *batchSender) spoolInput(ctx context.Context) error {
	for index, f := range s.files {
		if !s.batch.Begin.History || f.Spool == nil || f.Spool.Whole || f.Layout == nil || index < s.progress.File {
			continue
		}
		err := s.spoolFile(ctx, f)
		if errors.Is(err, source.ErrChanged) { // and so it will be left out
			s.Logger.Debug("cannot keep input for corrections", zap.String("file", f.Name), zap.Error(err))
		} else if err != nil {
			return err
		}
		s.catalog.SaveFile(&s.txn, s.batch.Number, index, f)
	}
	return nil
}

func (s *batchSender) spoolFile(ctx context.Context, f *catalog.File) error {
	text, err := s.reader.open(unitOf(f))
	if err != nil {
		return asChanged(err)
	}
	defer text.Close()
	if text.Shelved > 0 {
		*f.Spool = catalog.Spool{Whole: true, Shelved: true, Writer: text.Shelved, Size: text.File.Size()}
		return nil
	}
	spool := catalog.Spool{
		Whole: true, Generated: text.File == nil, Preamble: text.Preamble, LineOffset: text.LineOffset,
	}
	if text.Schemas != nil {
		spool.Avro, spool.Schemas = true, f.Layout.Schemas
	}
	var from io.Reader = text
	if !spool.Generated {
		from = io.NewSectionReader(text.File, 0, text.File.Size())
	}

	// A stream that a crash has cut short stays until its batch expires.
	if earlier := s.batch.History[history.Input]; earlier != nil {
		spool.Writer = len(earlier.Pieces)
	}
	w := s.historyWriter(s.batch, history.Input, spool.Writer)
	piece := make([]byte, history.PieceBytes)
	for {
		n, err := io.ReadFull(contextReader{ctx, from}, piece)
		w.AddText(piece[:n])
		w.Flush(&s.txn)
		spool.Size += int64(n)
		s.txnBytes += n
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			*f.Spool = spool
			return nil
		case err != nil:
			return cmp.Or(ctx.Err(), asChanged(err))
		case s.txnBytes >= s.CommitBytes:
			if err := s.commitProgress(ctx); err != nil {
				return err
			}
		}
	}
}
