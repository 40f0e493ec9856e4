package database

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"example.com/weir/internal/record"
)

// Weir keeps two tables of its own beside those that it writes to.
//
// weir_batches is for readers. It has a row for each batch and table, from the first row that is written.
// That gets its finished_at once the batch is whole, and then its manifest.
//
// weir_progress has a row for each partition of an output. It changes in the transaction that writes the rows,
// and so tells the next owner which of them are there.
const batchesTable, progressTable = "weir_batches", "weir_progress"

// Batch is a batch of a workflow.
type Batch struct {
	Workflow, WorkflowID string
	Number               uint64
	Clock                time.Time
}

func (c *conn) books(schema string) (batches, progress sql) {
	return c.nameOf(&table{schema: schema, name: batchesTable}), c.nameOf(&table{schema: schema, name: progressTable})
}

func (c *conn) readyBooks(ctx context.Context, schema string, makeTable maker) error {
	types := c.types()
	name, count := types.name+" NOT NULL", types.of[record.Int]+" NOT NULL"
	for _, book := range []struct {
		name        string
		definitions []definition
	}{
		{batchesTable, []definition{
			{"id", types.serial}, {"table_name", name}, {"workflow", name}, {"workflow_id", name}, {"batch", count},
			{"finished_at", types.of[record.Timestamp]}, {"manifest", types.of[record.String]},
			{"", "UNIQUE (workflow_id, batch, table_name)"},
		}},
		{progressTable, []definition{
			{"workflow_id", name}, {"output", name}, {"part", count}, {"batch", count}, {"clock", count},
			{"rows_done", count}, {"refusals", types.of[record.String]},
			{"", "PRIMARY KEY (workflow_id, output, part)"},
		}},
	} {
		t, err := c.describe(ctx, c, schema, book.name)
		switch {
		case err != nil:
		case t.columns == nil:
			err = makeTable(ctx, t, book.definitions)
		case t.unsafe != "":
			err = fmt.Errorf("the table %s: %s", t.name, t.unsafe)
		default: // this needs the rights to read and to update
			_, err = c.all(ctx, sqlf("EXPLAIN UPDATE ? SET batch = batch WHERE false", c.nameOf(t)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enter returns the id of a batch in a table, and gives it one if need be.
func (db *DB) enter(ctx context.Context, t *table, b Batch) (id int64, err error) {
	// Of two who enter it at once, one is refused, and then finds it.
	for range 2 {
		err = db.transact(ctx, writes, func(c *conn) (err error) {
			id, err = c.enter(ctx, t, b)
			return err
		})
		if classOf(err) != refused {
			break
		}
	}
	return id, err
}

func (c *conn) enter(ctx context.Context, t *table, b Batch) (int64, error) {
	batches, _ := c.books(t.schema)
	find := sqlf("SELECT id FROM ? WHERE workflow_id = ? AND batch = ? AND table_name = ?",
		batches, b.WorkflowID, int64(b.Number), t.name)
	row, err := c.row(ctx, find)
	if err == nil && row == nil {
		err = c.exec(ctx, sqlf("INSERT INTO ? (table_name, workflow, workflow_id, batch) VALUES (?, ?, ?, ?)",
			batches, t.name, b.Workflow, b.WorkflowID, int64(b.Number)))
		if err == nil {
			row, err = c.row(ctx, find)
		}
	}
	if err != nil {
		return 0, err
	}
	return integer(row[0]), nil
}

func (c *conn) markWhole(ctx context.Context, t *table, id int64) error {
	batches, _ := c.books(t.schema)
	return c.exec(ctx,
		sqlf("UPDATE ? SET finished_at = CURRENT_TIMESTAMP(6) WHERE id = ? AND finished_at IS NULL", batches, id))
}

// Finish shows readers that a batch is whole in a table, and keeps its manifest. It can be repeated.
func (db *DB) Finish(ctx context.Context, name string, b Batch, manifest []byte) error {
	return db.transact(ctx, writes, func(c *conn) error {
		t, err := c.find(ctx, name)
		if err != nil {
			return err
		}
		if err := c.readyBooks(ctx, t.schema, c.make); err != nil {
			return err
		}
		if err := c.lock(ctx, fmt.Sprint(b.WorkflowID, " manifest")); err != nil {
			return err
		}
		id, err := c.enter(ctx, t, b)
		if err != nil {
			return err
		}
		if why := c.driver.unfit(manifest, len(manifest)); why != "" {
			return fmt.Errorf("the manifest cannot be kept: %s", why)
		}
		batches, _ := c.books(t.schema)
		update := sqlf("UPDATE ? SET manifest = ? WHERE id = ?", batches, string(manifest), id)
		if err := c.exec(ctx, update); err != nil {
			return err
		}
		return c.markWhole(ctx, t, id)
	})
}

// Entry is a batch that has written to a table.
type Entry struct {
	Batch
	HasManifest bool
}

// Entries returns all of those, with no clocks. A table that has been dropped has none.
func (db *DB) Entries(ctx context.Context, name string) (entries []Entry, err error) {
	rows, err := db.readBatches(ctx, name,
		verbatim("workflow, workflow_id, batch, CASE WHEN manifest IS NULL THEN 0 ELSE 1 END"), verbatim("true"))
	for _, row := range rows {
		b := Batch{Workflow: row[0], WorkflowID: row[1], Number: uint64(integer(row[2]))}
		entries = append(entries, Entry{b, row[3] == "1"})
	}
	return entries, err
}

// Manifest returns that of one of a table's Entries, or nil.
func (db *DB) Manifest(ctx context.Context, name string, b Batch) ([]byte, error) {
	rows, err := db.readBatches(ctx, name,
		verbatim("manifest"), sqlf("workflow_id = ? AND batch = ?", b.WorkflowID, int64(b.Number)))
	if rows == nil {
		return nil, err
	}
	return []byte(rows[0][0]), err
}

func (db *DB) readBatches(ctx context.Context, name string, columns, where sql) (rows [][]string, err error) {
	err = db.transact(ctx, reads, func(c *conn) error {
		t, err := c.find(ctx, name)
		if err != nil || t.columns == nil {
			return err
		}
		batches, err := c.describe(ctx, c, t.schema, batchesTable)
		if err == nil && batches.columns != nil {
			rows, err = c.all(ctx,
				sqlf("SELECT ? FROM ? WHERE table_name = ? AND ?", columns, c.nameOf(batches), t.name, where))
		}
		return err
	})
	return rows, err
}

// Part is one partition's share of an output, in a batch.
type Part struct {
	Batch
	Output    string
	Partition int
}

// Progress is how many of a Part's rows have been dealt with.
type Progress struct {
	Done int64
	// Refusals has those of the last transaction. Whoever gets them must commit them before writing more.
	Refusals []Refusal

	stored bool
}

// Refusal is a row that the table does not take, by its number in its Part.
type Refusal struct {
	Row    int64  `json:"row"`
	Reason string `json:"reason"`
}

func (p Part) key() sql {
	return sqlf("workflow_id = ? AND output = ? AND part = ?", p.WorkflowID, p.Output, int64(p.Partition))
}

// takeProgress returns a part's progress, which nobody else can then change until the transaction ends.
// If the part has no row yet, its primary key sees to that.
func (c *conn) takeProgress(ctx context.Context, t *table, p Part) (at Progress, _ error) {
	if err := c.lock(ctx, fmt.Sprint(p.WorkflowID, " ", p.Output, " ", p.Partition)); err != nil {
		return at, err
	}
	_, progress := c.books(t.schema)
	row, err := c.row(ctx,
		sqlf("SELECT batch, clock, rows_done, refusals FROM ? WHERE ? FOR UPDATE", progress, p.key()))
	if row == nil {
		return at, err
	}
	at.stored = true
	switch batch := uint64(integer(row[0])); {
	case batch < p.Number:
		return at, nil
	case batch > p.Number || integer(row[1]) != p.Clock.UnixNano():
		return at, p.errAhead(batch)
	}
	at.Done = integer(row[2])
	return at, json.Unmarshal([]byte(row[3]), &at.Refusals)
}

func (p Part) errAhead(batch uint64) error {
	return fmt.Errorf("the database has rows of batch %d that this workflow's state knows nothing of, "+
		"as after a restore from a backup; to write the rows anyway, delete those of %s whose workflow_id is %s",
		batch, progressTable, p.WorkflowID)
}

func (c *conn) saveProgress(ctx context.Context, t *table, p Part, at Progress) error {
	_, progress := c.books(t.schema)
	refusals, _ := json.Marshal(at.Refusals) // JSON can hold all of it
	save := "INSERT INTO ? (batch, clock, rows_done, refusals, workflow_id, output, part) VALUES (?, ?, ?, ?, ?)"
	key := sqlf("?, ?, ?", p.WorkflowID, p.Output, int64(p.Partition))
	if at.stored {
		save, key = "UPDATE ? SET batch = ?, clock = ?, rows_done = ?, refusals = ? WHERE ?", p.key()
	}
	return c.exec(ctx, sqlf(save, progress, int64(p.Number), p.Clock.UnixNano(), at.Done, string(refusals), key))
}
