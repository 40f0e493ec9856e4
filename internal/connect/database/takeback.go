package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/weir/internal/base/errs"
)

func (c *conn) takeBackRows(ctx context.Context, k *correction) error {
	if k.counts[takenBack] == 0 {
		return nil
	}
	t, err := k.target(takenBack)
	if err != nil {
		return err
	}
	if len(t.written) == 0 {
		return k.errMissing(0)
	}
	own := verbatim("true")
	books, err := c.describe(ctx, c, k.table.schema, batchesTable)
	if err != nil {
		return err
	}
	if id := k.table.column(batchColumn); id != nil && books.columns != nil { // another workflow may have equal rows
		own = sqlf("(t.? IS NULL OR t.? NOT IN (SELECT id FROM ? WHERE workflow_id <> ?))",
			c.quote(id.Name), c.quote(id.Name), c.nameOf(books), k.part.WorkflowID)
	}
	guards, err := c.guardsOf(ctx, k, t)
	if err != nil {
		return err
	}
	free := own
	for _, g := range guards {
		free = sqlf("? AND ?", free, g.isFree)
	}
	found, err := c.takeBack(ctx, c, t, free, func(scratch sql) error {
		// A row that the columns cannot hold is not in the table, and so is not found.
		return c.insertSide(ctx, k, takenBack, newRows(t, 0), scratch, func(uint64, string) {})
	})
	switch {
	case classOf(err) == refused:
		return errs.Newf(ErrMisfit, "%s does not let a row be taken back: %v. To leave it and add signed rows, set "+
			"`corrections: signed`", k.Table, err)
	case err == nil && found < k.counts[takenBack]:
		return c.explainMissing(ctx, k, guards, own, found)
	}
	return err
}

// guard keeps a row from being deleted with what others have added to it, such as an invoice's number.
type guard struct {
	what   string
	isFree sql // of the row t
}

func (c *conn) guardsOf(ctx context.Context, k *correction, t *target) (guards []guard, _ error) {
	if k.Overwrites {
		return nil, nil
	}
	for i := range t.columns {
		column := &t.columns[i]
		isOwn := slices.Contains(t.written, column) || column.Name == batchColumn || column.generated
		if !isOwn && column.isAsMade.texts != nil && (column.hasDefault || !column.notNull) {
			guards = append(guards, guard{fmt.Sprintf("a value in %q", column.Name), column.isAsMade})
		}
	}
	rows, err := c.all(ctx, c.dependants(t.table))
	for len(rows) > 0 {
		first, count := rows[0], 1
		for count < len(rows) && rows[count][0] == first[0] {
			count++
		}
		refers := list(rows[:count], " AND ", func(row []string) sql {
			return sqlf("d.? = t.?", c.quote(row[3]), c.quote(row[4]))
		})
		child := c.nameOf(&table{schema: first[1], name: first[2]})
		guards = append(guards, guard{
			fmt.Sprintf("rows in %s that refer to them", first[2]),
			sqlf("NOT EXISTS (SELECT 1 FROM ? AS d WHERE ?)", child, refers),
		})
		rows = rows[count:]
	}
	return guards, err
}

// explainMissing says why only some rows could be taken back.
func (c *conn) explainMissing(ctx context.Context, k *correction, guards []guard, own sql, found int64) error {
	var causes []string
	for _, g := range guards {
		row, err := c.row(ctx,
			sqlf("SELECT 1 FROM ? AS t WHERE ? AND NOT (?) LIMIT 1", c.nameOf(k.table), own, g.isFree))
		if err != nil {
			return err
		}
		if row != nil {
			causes = append(causes, g.what)
		}
	}
	if causes == nil {
		return k.errMissing(found)
	}
	return errs.Newf(ErrMisfit, "%d of the %d rows that are to be taken back from %s are gone, or have %s, which "+
		"would be lost with them. To leave them and add signed rows set `corrections: signed`, and to delete them "+
		"anyway `corrections: overwrite`",
		k.counts[takenBack]-found, k.counts[takenBack], k.Table, strings.Join(causes, ", or "))
}

func (k *correction) errMissing(found int64) error {
	return errs.Newf(ErrMisfit, "%s lacks %d of the %d rows that are to be taken back, or has them with other "+
		"values; put them back as `weir export` has them. If its reader takes rows away, set `corrections: signed`",
		k.Table, k.counts[takenBack]-found, k.counts[takenBack])
}
