// Package parquet reads Parquet files as JSON Lines, and writes rows as Parquet with no value changed.
package parquet

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"example.com/weir/internal/formats/parse"
)

// ToJSONLines writes a JSON object for each row of a Parquet file. A file that is damaged, or has fewer
// rows than it states, is an error.
//
// If no column is a group or repeats, visit is also shown the rows as tables, but for any that a Scanner would reject.
func ToJSONLines(lines io.Writer, file io.ReaderAt, size int64, maxRecordBytes int, visit func(*parse.Table)) error {
	paged := &pagedFile{}
	paged.add(file, 0, size)
	f, err := parquet.OpenFile(paged, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("the Parquet file is truncated, or is not Parquet; it is tried again in every batch: %w", err)
	}
	w := &rowWriter{maxBytes: maxRecordBytes}
	root, err := w.describe(f.Root())
	if err != nil {
		return err
	}
	if len(w.values) > parse.MaxColumns {
		return fmt.Errorf("the file has more than %d columns", parse.MaxColumns)
	}
	out := bufio.NewWriterSize(lines, 64<<10)
	written := int64(0)
	var inGroups int64
	flat := newFlatReader(f.Root(), maxRecordBytes)
	for i, group := range f.RowGroups() {
		inGroups += group.NumRows()
		if err := paged.prepare(&f.Metadata().RowGroups[i]); err != nil {
			return err
		}
		if flat != nil {
			err = flat.write(out, group, visit)
			written = flat.rows
		} else {
			err = eachRow(group, func(row parquet.Row) error {
				written++
				line, err := w.line(root, row)
				if err == nil {
					_, err = out.Write(line)
				}
				return err
			})
		}
		if err != nil {
			return fmt.Errorf("the Parquet file cannot be read, near row %d: %w", max(written, 1), err)
		}
	}
	// Some writers leave the file's count at 0, and give only those of its row groups.
	if stated := cmp.Or(f.NumRows(), inGroups); written != stated {
		return fmt.Errorf("the Parquet file says that it has %d rows, and has %d", stated, written)
	}
	return out.Flush()
}

// eachRow visits the rows of a row group in order.
func eachRow(group parquet.RowGroup, visit func(parquet.Row) error) error {
	rows := group.Rows()
	some := make([]parquet.Row, 16)
	defer func() { _ = rows.Close() }() // nothing was written
	for {
		n, err := rows.ReadRows(some)
		for _, row := range some[:n] {
			if err := visit(row); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n == 0:
			return io.ErrNoProgress
		}
	}
}
