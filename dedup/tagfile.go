package dedup

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// File is an empty file that nothing else uses, and that is gone once it is closed.
type File interface {
	io.Writer
	io.ReaderAt
	io.Closer
}

const (
	entryBytes     = 8
	entriesPerPage = 256
	// pageBytes is the memory that a page takes: its first entry and its checksum.
	pageBytes = 8 + 4
	// Files are read through and written in pieces of this many entries, which are whole pages.
	entriesPerPiece = 16 * entriesPerPage
)

var errDamagedPage = errors.New("it does not hold what was written to it")

// fileError explains a failure of a File.
func fileError(err error) error {
	return fmt.Errorf("the scratch file that indexes dedup keys: %w; nothing is lost, as the index is made again "+
		"from the stored keys: see that the data folder's disk is sound and has room, and run again", err)
}

// tagFile is entries of the tag table that have left memory, in ascending order. The file holds
// nothing else, and only this process reads it, so they are in the machine's own byte order.
type tagFile struct {
	file    File
	entries int
	filter  filter
	firsts  []uint64 // the first entry of each page
	sums    []uint32 // the checksum of each page

	page       []uint64 // the last that was looked in, as a duplicate's is wanted twice
	pageNumber int
}

func asBytes(entries []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*entryBytes)
}

func checksum(page []uint64) uint32 { return uint32(xxh3.Hash(asBytes(page))) }

func pagesFor(entries int) int { return (entries + entriesPerPage - 1) / entriesPerPage }

// write appends entries. All but the last call must bring whole pages.
func (f *tagFile) write(entries []uint64) error {
	for page := range slices.Chunk(entries, entriesPerPage) {
		f.firsts = append(f.firsts, page[0])
		f.sums = append(f.sums, checksum(page))
	}
	f.filter.add(entries)
	f.entries += len(entries)
	if _, err := f.file.Write(asBytes(entries)); err != nil {
		return fileError(err)
	}
	return nil
}

// read returns the entries from the start of a page on, up to a most that is whole pages. It reuses buffer.
func (f *tagFile) read(buffer []uint64, number, most int) ([]uint64, error) {
	count := min(most, f.entries-number*entriesPerPage)
	entries := slices.Grow(buffer[:0], count)[:count]
	if n, err := f.file.ReadAt(asBytes(entries), int64(number)*entriesPerPage*entryBytes); n < count*entryBytes {
		return nil, fileError(err)
	}
	for page := range slices.Chunk(entries, entriesPerPage) {
		if checksum(page) != f.sums[number] {
			return nil, fileError(errDamagedPage)
		}
		number++
	}
	return entries, nil
}

// appendRuns appends the numbers of the runs that have a tag.
func (f *tagFile) appendRuns(numbers []uint32, tag uint64) (_ []uint32, err error) {
	// No entry equals a bare tag, so those that have it start in the page before this one, or in this one.
	after, _ := slices.BinarySearch(f.firsts, tag)
	for number := max(0, after-1); number < len(f.firsts) && f.firsts[number] <= tag|runMask; number++ {
		if f.page == nil || f.pageNumber != number {
			f.pageNumber = number
			if f.page, err = f.read(f.page, number, entriesPerPage); err != nil {
				return nil, err
			}
		}
		at, _ := slices.BinarySearch(f.page, tag)
		for ; at < len(f.page) && f.page[at]&^runMask == tag; at++ {
			numbers = append(numbers, uint32(f.page[at]&runMask))
		}
	}
	return numbers, nil
}

func (f *tagFile) close() { _ = f.file.Close() } // nothing in it is wanted any more
