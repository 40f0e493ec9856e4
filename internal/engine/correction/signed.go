package correction

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"example.com/weir/internal/connect/chain"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/collector"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/record"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

const (
	sampleRows = 10 // of each sign, for each output
	frameBytes = 256 << 10
)

// outlet is where a target's signed rows go.
type outlet struct {
	*target
	catalog.SignedRows
	to      *profiles.Forward // nil if the workflow no longer has it
	columns []history.Column  // with the sign
	fit     func([]record.Value) error
	sample  Sample
	row     []record.Value
	frame   []byte
	tried   *os.File // has the frames for a table, which are rehearsed
	kept    *history.Writer
	packed  []byte
}

func (p *pass) outlets(d *diff) (all []*outlet) {
	for _, t := range d.targets.all {
		o := &outlet{target: t, columns: append(slices.Clone(t.Columns), signColumn(t.Columns))}
		o.To, o.sample.To, o.row = t.Place, t.Place, make([]record.Value, len(t.slots())+1)
		for _, c := range o.columns {
			o.sample.Columns = append(o.sample.Columns, c.Name)
		}
		if t.index >= 0 {
			o.to = p.Plan.Destinations()[t.index]
		}
		switch {
		case o.to == nil:
			o.NotSent = "the workflow no longer has this output; put it back and run `weir rerun` to send them"
		case t.isCutOff:
			o.NotSent = "a queue gets signed rows only with `corrections: true`; " +
				"set that and run `weir rerun` to send them"
		default:
			o.fit = worker.SignedEncoder(*o.to, o.columns).Fit()
		}
		all = append(all, o)
	}
	return all
}

// getsRows is false for a chain too, which gets whole batches.
func (o *outlet) getsRows() bool { return o.NotSent == "" && o.to.Topic == nil }

// take counts a row, and leaves it in o.row as workers get it.
func (o *outlet) take(signed signedRow) error {
	if err := unpack(signed.packed, o.row[:len(o.row)-1]); err != nil {
		return err
	}
	at := len(o.Columns)
	copy(o.row[at+1:], o.row[at:])
	o.row[at] = record.Value{Type: record.Int, N: signed.sign}

	count := &o.Added
	if signed.sign < 0 {
		count = &o.TakenBack
	}
	*count++
	if *count <= sampleRows {
		var texts []string
		for _, v := range o.row[:at+1] {
			texts = append(texts, v.String())
		}
		o.sample.Rows = append(o.sample.Rows, texts)
	}
	if o.fit == nil {
		return nil
	}
	if err := o.fit(o.row); err != nil {
		return refuse("a row that was published cannot be taken back in the format that %s now has: %v", o.To, err)
	}
	return nil
}

// keepSigned works out the signed rows, and unless keep is nil gives it their frames.
func (p *pass) keepSigned(ctx context.Context, d *diff, outlets []*outlet, keep func(frame []byte) error) error {
	flush := func(o *outlet) (err error) {
		if o.frame != nil && o.isTable() {
			err = o.keepForRehearsal(p.Scratch)
		}
		if o.frame != nil && keep != nil && err == nil {
			err = keep(o.frame)
		}
		o.frame = nil
		return err
	}
	err := p.eachSigned(ctx, d, func(signed signedRow) error {
		o := outlets[signed.target]
		err := o.take(signed)
		p.difference.add(o.To, signed)
		if err == nil && keep != nil {
			err = p.keepInHistory(ctx, o, signed.target)
		}
		if err != nil || !o.getsRows() || (keep == nil && !o.isTable()) {
			return err
		}
		if o.frame == nil {
			o.frame = frame.NewSigned(p.a.own(), o.index)
		}
		o.frame = pack(o.frame, o.row)
		if len(o.frame) < frameBytes {
			return nil
		}
		return flush(o)
	})
	for i := 0; err == nil && i < len(outlets); i++ {
		err = cmp.Or(flush(outlets[i]), p.flushHistory(ctx, outlets[i]))
	}
	return err
}

// restateChain sends another workflow all rows of the batches in which any have changed. It takes the messages that
// the pass has made on the scratch log.
func (p *pass) restateChain(ctx context.Context, d *diff, o *outlet, staging *collector.Staging) error {
	topic := p.Topics.Between(o.to.Topic.Topic)
	partitions, err := chain.Create(ctx, p.Log, topic, o.to.Topic.Partitions)
	if err != nil {
		return err
	}
	made, err := chain.Create(ctx, p.log, topic, o.to.Topic.Partitions)
	if err == nil {
		err = p.log.Create(ctx, made, txlog.Topic{Name: "reader of " + topic, Table: true})
	}
	r := chain.Restatement{Correction: p.a.own(), Batches: d.changed[o.target], Partitions: partitions}
	for i := 0; err == nil && i < made; i++ {
		err = p.eachMessage(ctx, topic, i, func(message []byte) error {
			restated, partition, err := r.Restate(message)
			if restated == nil {
				return err
			}
			return staging.Send(ctx, topic, partition, restated)
		})
	}
	return err
}

func (p *pass) eachMessage(ctx context.Context, topic string, partition int, visit func([]byte) error) error {
	reader, err := p.log.Own(ctx, "reader of "+topic, partition)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		message, err := reader.Next(ctx, topic, 0)
		if message == nil || err != nil {
			return err
		}
		if err := visit(message); err != nil {
			return err
		}
	}
}

// chainOutputs lists the batches that restateChain sends, as the other workflow knows them.
func (p *pass) chainOutputs(d *diff, o *outlet) (outputs []tally.Output) {
	for _, v := range d.versions {
		if i := slices.Index(v.targets, o.target); i >= 0 && v.sign > 0 && d.changed[o.target][v.Number] {
			name := chain.RestatedName(p.Plan.Name, p.catalog.Settings.WorkflowID, v.Number, p.a.own())
			name = fmt.Sprint(p.Topics.Between(o.to.Topic.Topic), ":", name)
			outputs = append(outputs, tally.Output{Name: name, Rows: v.sums[i].rows})
		}
	}
	return outputs
}
