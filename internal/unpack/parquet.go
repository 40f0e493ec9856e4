package unpack

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	stored "github.com/parquet-go/parquet-go/format"

	"example.com/weir/internal/format"
)

// Reading holds one page and the dictionary of every column at a time.
const maxPageBytes = 512 << 20

// writeParquet writes a line for each row.
func writeParquet(lines io.Writer, file io.ReaderAt, size int64, maxRecordBytes int) error {
	f, err := parquet.OpenFile(file, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("the Parquet file is truncated, or is not Parquet; it is tried again in every batch: %w", err)
	}
	w := &rowWriter{maxBytes: maxRecordBytes}
	root, err := w.describe(f.Root())
	if err != nil {
		return err
	}
	if len(w.values) > format.MaxColumns {
		return fmt.Errorf("the file has more than %d columns", format.MaxColumns)
	}
	out, written := bufio.NewWriterSize(lines, 64<<10), int64(0)
	for i, group := range f.RowGroups() {
		if err := checkPages(file, &f.Metadata().RowGroups[i]); err != nil {
			return err
		}
		err := eachRow(group, func(row parquet.Row) error {
			written++
			line, err := w.line(root, row)
			if err == nil {
				_, err = out.Write(line)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("the Parquet file cannot be read, near row %d: %w", max(written, 1), err)
		}
	}
	if written != f.NumRows() {
		return fmt.Errorf("the Parquet file says that it has %d rows, and has %d", f.NumRows(), written)
	}
	return out.Flush()
}

func eachRow(group parquet.RowGroup, visit func(parquet.Row) error) error {
	rows, some := group.Rows(), make([]parquet.Row, 16)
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

// checkPages reads the headers of a row group's pages, since the library allocates whatever they ask for.
func checkPages(file io.ReaderAt, group *stored.RowGroup) error {
	const bytesPerValue = 8 // once decoded, however well it was packed
	var needed int64
	buffered := bufio.NewReaderSize(nil, 256)
	for i := range group.Columns {
		chunk := &group.Columns[i].MetaData
		start := chunk.DataPageOffset
		if chunk.DictionaryPageOffset > 0 {
			start = chunk.DictionaryPageOffset
		}
		var largest int64
		for at, end := start, start+chunk.TotalCompressedSize; at < end; {
			var h stored.PageHeader
			section := io.NewSectionReader(file, at, end-at)
			buffered.Reset(section)
			if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered)).Decode(&h); err != nil || h.CompressedPageSize < 0 {
				return fmt.Errorf("the Parquet file is damaged or encrypted at byte %d", at)
			}
			read, _ := section.Seek(0, io.SeekCurrent) // never fails
			at += read - int64(buffered.Buffered()) + int64(h.CompressedPageSize)
			values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues)
			size := max(int64(h.CompressedPageSize), int64(h.UncompressedPageSize), bytesPerValue*int64(values))
			if h.DictionaryPageHeader.Valid {
				needed += size
			} else {
				largest = max(largest, size)
			}
		}
		if needed += largest; needed > maxPageBytes {
			return fmt.Errorf("one page of each column takes over %s; write the Parquet file with smaller pages or row groups", humanize.IBytes(maxPageBytes))
		}
	}
	return nil
}
