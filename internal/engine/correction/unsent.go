package correction

import (
	"context"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/storage/txlog"
)

// An output that has left the workflow gets no signed rows, and nor does a queue that has not asked. History then
// also keeps the rows that it still has, in a stream of the kind Unsent. Once it can be sent them, the next
// correction of that batch starts from those.

// unsent is one such stream.
type unsent struct {
	history.Stream
	target *target
}

// loadUnsent has a version that stood take its rows from those streams, for the outputs that can be sent any.
func (d *diff) loadUnsent(v *version) error {
	own := slices.Clone(v.outputs)
	for _, writer := range v.History.Writers(history.Unsent) {
		stream := history.Stream{Batch: v.Number, Kind: history.Unsent, Writer: writer}
		output, err := v.reader.OutputOf(stream, v.History)
		if err != nil {
			return err
		}

		// It must not be taken for another of the batch's outputs that shares its place.
		others := slices.DeleteFunc(slices.Clone(own), func(o history.Output) bool {
			return o.Place == output.Place && o.Label == output.Label
		})
		t := d.targets.of(v.Number, append(others, output))[len(others)]
		v.unsent = append(v.unsent, unsent{stream, t})
		if t.isCutOff {
			continue
		}
		i := slices.Index(v.targets, t)
		if i < 0 {
			i, v.targets, v.outputs = len(v.targets), append(v.targets, t), append(v.outputs, output)
		}
		v.outputs[i], v.instead[i] = output, stream
	}
	return nil
}

// keepUnsent brings those streams up to date for a batch that has been run again. Save the batch after.
func (p *pass) keepUnsent(ctx context.Context, d *diff, was *version, now *catalog.Batch, txn *txlog.Txn) error {
	table, next := p.Plan.HistoryIn(p.Topics), 0
	for _, u := range was.unsent {
		next = u.Writer + 1
		if !u.target.isCutOff {
			table.DeleteStream(txn, u.Stream, now.History)
		}
	}
	for i, t := range was.targets {
		isKept := slices.ContainsFunc(was.unsent, func(u unsent) bool { return u.target == t })
		if !t.isCutOff || isKept || !d.changed[t][was.Number] {
			continue
		}
		w := table.Writer(history.Stream{Batch: was.Number, Kind: history.Unsent, Writer: next}, &now.History)
		next++
		w.AddJSON(was.outputs[i])
		err := was.eachRow(func(output int, packed []byte) error {
			if output == i {
				w.Add(packed)
			}
			if w.PendingBytes() < rewindCommitBytes {
				return nil
			}
			var full txlog.Txn
			w.Flush(&full)
			return p.log.Send(ctx, &full)
		})
		if err != nil {
			return err
		}
		w.Flush(txn)
	}
	return nil
}
