package collector

import (
	"context"
	"slices"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/frame"
	"example.com/weir/internal/engine/worker"
	"example.com/weir/internal/storage/txlog"
	"example.com/weir/profiles"
)

// prepareTables keeps a batch from beginning while a table does not fit its rows. It makes those that are missing.
func (c *Collector) prepareTables(ctx context.Context, next *batchPlan) error {
	begin := frame.Begin{Sensitive: c.catalog.Head.Sensitive}
	if c.Plan.SendsExtras() {
		begin.Columns = next.columns.output()
	}
	hasBlocks := func(f *catalog.File) bool { return f.Blocks != nil }
	hasRecords := next.rows != nil || slices.ContainsFunc(next.files, hasBlocks)
	var servers sink.Servers
	defer servers.Close()
	for i, o := range worker.Outputs(c.Plan, &begin) {
		// With no records, the columns that pass through are not known, and no row needs them.
		isIdle := !hasRecords && i < len(c.Plan.Outputs) && c.Plan.Outputs[i].PassesThrough()
		if !o.IsTable() || isIdle {
			continue
		}
		if err := sink.PrepareTable(ctx, &servers, o); err != nil {
			return err
		}
	}
	return nil
}

// finishTables shows the readers of each table that a batch is whole, and keeps its manifest there.
func (c *Collector) finishTables(ctx context.Context, b *catalog.Batch, servers *sink.Servers) error {
	tables := slices.DeleteFunc(c.Plan.Destinations(), func(to *profiles.Forward) bool { return !to.IsTable() })
	if len(tables) == 0 {
		return nil
	}
	// After a crash, a manifest that the state did not expect would pass for another's.
	if head := &c.catalog.Head; head.Finishing < b.Number {
		head.Finishing = b.Number
		if err := c.commit(ctx, &txlog.Txn{}); err != nil {
			return err
		}
	}
	text, err := c.manifestText(b)
	batch := &sink.Batch{Workflow: c.Plan.Name, WorkflowID: b.Begin.WorkflowID, Number: b.Number, Servers: servers}
	for i := 0; err == nil && i < len(tables); i++ {
		var name string
		name, err = sink.FinishTable(ctx, batch, tables[i], text)
		if tables[i].Remote == c.Plan.Audit.RemoteManifests {
			b.Manifest = name
		}
	}
	return err
}
