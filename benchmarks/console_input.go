package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/txlog"
)

const (
	rejectsPerFile = 10

	consoleWorkflow = `name: large
partition: {max_scale_factor: 4}
collect: {from: in, after: {move: done}, fields: {at: timestamp, amount: int}}
steps:
  - dedup: {fields: [id]}
  - route: {copy: true, when: kind == "call", to: out/calls}
  - aggregate: {by: [customer], time_field: at, window: 1mo, close: manual, values: {amount: sum(amount)}}
forward: {to: out/totals}
audit: {totals: [amount]}
`
	consoleHeader = "id,customer,kind,at,amount\n"
)

// consoleFile has some calls, a duplicate, and rejects.
func consoleFile(number int) (name string, text []byte) {
	text = []byte(consoleHeader)
	for row := range historyRows {
		text = fmt.Appendf(text, "%d-%d,customer-%d,call,2026-01-15T10:00:00Z,%d\n", number, row, row, 10+row)
	}
	text = fmt.Appendf(text, "%d-0,customer-0,call,2026-01-15T10:00:00Z,10\n", number)
	for row := range rejectsPerFile {
		text = fmt.Appendf(text, "%d-bad-%d,customer-%d,call,2026-01-15T10:00:00Z,n/a\n", number, row, row)
	}
	return fmt.Sprintf("in/switch1-%04d.csv", number), text
}

// buildForConsole opens the sessions in a batch, and runs some others. Those between are copies of one of them.
func (p *pastWork) buildForConsole(ctx context.Context, batches, sessions int) error {
	opening := []byte(consoleHeader)
	for i := range sessions {
		opening = fmt.Appendf(opening, "o-%d,customer-%d,fee,2026-01-01T10:00:00Z,1\n", i, i)
	}
	p.file = consoleFile
	err := errors.Join(os.RemoveAll(p.dir), os.MkdirAll(p.path("in"), 0o777),
		os.WriteFile(p.path("workflow.yaml"), []byte(consoleWorkflow), 0o666),
		os.WriteFile(p.path("in/opening.csv"), opening, 0o666))
	for batch := 0; err == nil && batch < shortHistory; batch++ {
		if batch == shortHistory/2 {
			err = p.copyLatestBatch(ctx, batches-shortHistory)
		}
		p.files++
		name, text := consoleFile(p.files)
		if err = errors.Join(err, os.WriteFile(p.path(name), text, 0o666)); err == nil {
			_, err = p.expect(ctx, 3, fmt.Sprintf(`"open_sessions":%d`, sessions), "run", "--json")
		}
	}
	return err
}

// loadStreams reads what the model has in the tables whose keys start with a batch's number.
func (c *copier) loadStreams(ctx context.Context, log txlog.Log) error {
	slots := []txlog.Write{{Table: c.topics.Rejects()}, {Table: c.topics.Duplicates()}}
	for partition := range c.plan.Partition.MaxScaleFactor {
		slots = append(slots, txlog.Write{Table: c.topics.History(), Partition: partition})
	}
	for _, w := range slots {
		view, err := log.View(ctx, w.Table, w.Partition)
		if err != nil {
			return err
		}
		err = view.Scan(binary.BigEndian.AppendUint64(nil, c.model.Number), func(key, value []byte) error {
			w.Key, w.Value = slices.Clone(key[8:]), slices.Clone(value)
			c.modelStreams = append(c.modelStreams, w)
			return nil
		})
		view.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// addStreams gives a copy the model's rejects, duplicates and history, and one of 90 days for its totals.
func (c *copier) addStreams(b *catalog.Batch) {
	for _, w := range c.modelStreams {
		w.Key = append(binary.BigEndian.AppendUint64(nil, b.Number), w.Key...)
		c.txn.Writes = append(c.txn.Writes, w)
	}
	day := tally.DayOf(time.Date(2026, time.January, 15-int(b.Number%90), 0, 0, 0, 0, time.UTC).Unix())
	b.Days = nil
	for i, total := range b.Totals {
		b.DaysOf(i).Add(day, total.Opened)
	}
}
