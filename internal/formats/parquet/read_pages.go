package parquet

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"sort"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Reading holds one page and the dictionary of every column at a time.
const maxPageBytes = 512 << 20

// pagedFile is a Parquet file as the library is given it: its bytes, and after them
// any column chunks that had to be mended.
type pagedFile struct {
	parts []filePart
	size  int64
}

type filePart struct {
	*io.SectionReader
	start int64
}

func (f *pagedFile) add(from io.ReaderAt, offset, size int64) {
	f.parts = append(f.parts, filePart{io.NewSectionReader(from, offset, size), f.size})
	f.size += size
}

func (f *pagedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	i := sort.Search(len(f.parts), func(i int) bool { return f.parts[i].start+f.parts[i].Size() > offset })
	for ; n < len(p); i++ {
		if i == len(f.parts) {
			return n, io.EOF
		}
		part := f.parts[i]
		within := offset + int64(n) - part.start
		wanted := p[n:][:min(int64(len(p)-n), part.Size()-within)]
		read, err := part.ReadAt(wanted, within)
		n += read
		if read < len(wanted) {
			return n, err
		}
	}
	return n, nil
}

// prepare reads the headers of a row group's pages, since the library allocates whatever they ask for.
func (f *pagedFile) prepare(group *format.RowGroup) error {
	var needed int64
	buffered := bufio.NewReaderSize(nil, 256)
	for i := range group.Columns {
		size, err := f.prepareChunk(&group.Columns[i].MetaData, buffered)
		if err != nil {
			return err
		}
		needed += size
		if needed > maxPageBytes {
			return fmt.Errorf(
				"one page of each column takes over %s; write the Parquet file with smaller pages or row groups",
				humanize.IBytes(maxPageBytes))
		}
	}
	return nil
}

// prepareChunk returns the memory that a column's dictionary and its largest page take.
func (f *pagedFile) prepareChunk(chunk *format.ColumnMetaData, buffered *bufio.Reader) (int64, error) {
	const bytesPerValue = 8 // once decoded, however well it was packed
	file, start := f.parts[0], chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		start = chunk.DictionaryPageOffset
	}
	end := start + chunk.TotalCompressedSize
	mendedStart, copied := f.size, start
	var dictionary, largest int64
	for at := start; at < end; {
		var h format.PageHeader
		section := io.NewSectionReader(file, at, end-at)
		buffered.Reset(section)
		decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(buffered))
		if err := decoder.Decode(&h); err != nil || h.CompressedPageSize < 0 {
			return 0, fmt.Errorf("the Parquet file is damaged or encrypted at byte %d", at)
		}
		read, _ := section.Seek(0, io.SeekCurrent) // never fails
		content := at + read - int64(buffered.Buffered())
		if header := mendedHeader(&h); header != nil {
			f.add(file, copied, at-copied)
			f.add(bytes.NewReader(header), 0, int64(len(header)))
			copied = content
		}
		at = content + int64(h.CompressedPageSize)
		values := max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues)
		size := max(int64(h.CompressedPageSize), int64(h.UncompressedPageSize), bytesPerValue*int64(values))
		if h.DictionaryPageHeader.Valid {
			dictionary += size
		} else {
			largest = max(largest, size)
		}
	}
	if copied > start {
		f.add(file, copied, end-copied)
		chunk.DataPageOffset += mendedStart - start
		if chunk.DictionaryPageOffset > 0 {
			chunk.DictionaryPageOffset = mendedStart
		}
		chunk.TotalCompressedSize = f.size - mendedStart
	}
	return dictionary + largest, nil
}

// mendedHeader returns another header for a version 2 page that has only nulls and
// calls its no bytes of values compressed, as Spark writes it. No codec reads those.
func mendedHeader(h *format.PageHeader) []byte {
	page := &h.DataPageHeaderV2.V
	levels := page.DefinitionLevelsByteLength + page.RepetitionLevelsByteLength
	compressed := !page.IsCompressed.Valid || page.IsCompressed.V
	if !h.DataPageHeaderV2.Valid || !compressed || h.CompressedPageSize != levels || page.NumNulls != page.NumValues {
		return nil
	}
	page.IsCompressed = thrift.Null[bool]{Valid: true}
	header, _ := thrift.Marshal(new(thrift.CompactProtocol), h) // it was just decoded
	return header
}
