package dedup

import (
	"runtime"
	"slices"
)

const (
	// A file is merged with the younger ones unless it is this many times their size.
	sizeRatio = 3
	// Each file costs a new key one fetch from memory.
	mostFiles = 5
	// A load has no use for filters until it ends, and so can put off merging for longer.
	mostFilesInLoad = 32
)

// makeRoom sees that the table can take one more entry.
func (s *Set) makeRoom() error {
	if s.tags.full() {
		return s.growOrSpill()
	}
	return nil
}

func (s *Set) growOrSpill() error {
	used, most := s.tags.used, s.tableKeys()
	if used >= most && s.whole && s.config.Scratch != nil {
		return s.spill()
	}
	s.tags.resize(max(min(2*used, most), used+used/8), nil) // past the limit, it has only to last until Flush
	return nil
}

// spill empties the table into a new file, along with the youngest files if they are small.
func (s *Set) spill() error {
	kept := len(s.files)
	if s.loading {
		if kept == mostFilesInLoad {
			kept = 0
		}
		return s.merge(kept, nil)
	}
	for entries := s.tags.used; kept > 0 && (kept >= mostFiles || s.files[kept-1].entries < sizeRatio*entries); {
		kept--
		entries += s.files[kept].entries
	}
	return s.merge(kept, nil)
}

// merge makes one file of the table and of all files but the first few. With new numbers for the runs,
// which drop those that have expired, it must keep none.
func (s *Set) merge(kept int, numbers []uint32) error {
	streams := []stream{streamOf(s.tags.sorted())}
	for _, f := range s.files[kept:] {
		streams = append(streams, f.stream())
	}
	all := mergeAll(streams)
	if numbers != nil {
		all = renumbered(all, numbers, all.entries-s.expiredKeys)
	}
	file, err := s.config.Scratch()
	if err != nil {
		return fileError(err)
	}
	pages := pagesFor(all.entries)
	merged := &tagFile{file: file, firsts: make([]uint64, 0, pages), sums: make([]uint32, 0, pages)}
	if !s.loading {
		dropFilters(s.files[kept:])
		merged.filter = newFilter(all.entries, s.newFilterBytes(kept, all.entries))
	}
	if err := s.fill(merged, all); err != nil {
		merged.close()
		return err
	}
	for _, f := range s.files[kept:] {
		f.close()
	}
	s.files = slices.Delete(s.files, kept, len(s.files))
	if merged.entries == 0 { // all have expired
		merged.close()
		s.tags.reset(0)
		return nil
	}
	s.files = append(s.files, merged)
	s.tags.reset(s.tableKeys())
	return s.fitFilters()
}

// newFilterBytes is the size of the filter for a file that follows those that are kept.
// It is somewhat less than its share if that spares building an older one again.
func (s *Set) newFilterBytes(kept, entries int) int {
	all := append(sizesOf(s.files[:kept]), entries)
	share := s.filterSizes(all)[kept]
	left := (s.roomForFilters(s.entries()) - s.filterBytes()) / lineBytes * lineBytes
	if left >= share/3*2 {
		return min(share, left)
	}
	return share
}

// fill writes a stream to an empty file.
func (s *Set) fill(f *tagFile, from stream) error {
	rest := make([]uint64, 0, entriesPerPage) // of a page that has been begun
	err := s.each(from, func(piece []uint64) error {
		if len(rest) > 0 {
			count := min(len(piece), entriesPerPage-len(rest))
			rest, piece = append(rest, piece[:count]...), piece[count:]
			if len(rest) < entriesPerPage {
				return nil
			}
			if err := f.write(rest); err != nil {
				return err
			}
		}
		whole := len(piece) / entriesPerPage * entriesPerPage
		rest = append(rest[:0], piece[whole:]...)
		return f.write(piece[:whole])
	})
	if err != nil {
		return err
	}
	return f.write(rest)
}

// each visits the pieces of a stream.
func (s *Set) each(from stream, visit func(piece []uint64) error) error {
	for done := 0; ; {
		piece, err := from.next()
		done += len(piece)
		if err == nil {
			err = s.stopped(done)
		}
		if len(piece) == 0 || err != nil {
			return err
		}
		if err := visit(piece); err != nil {
			return err
		}
	}
}

// fitFilters builds again the filters that have far less memory than they could, and then those that
// have too much, until all fit.
func (s *Set) fitFilters() error {
	if s.loading || len(s.files) == 0 {
		return nil
	}
	sizes := s.filterSizes(sizesOf(s.files))
	for i, f := range s.files {
		if f.filter.bytes() < sizes[i]/3*2 {
			if err := s.refilter(f, sizes[i]); err != nil {
				return err
			}
		}
	}
	for s.filterBytes() > s.roomForFilters(s.entries()-s.tags.used) {
		worst := 0
		for i, f := range s.files {
			if f.filter.bytes()-sizes[i] > s.files[worst].filter.bytes()-sizes[worst] {
				worst = i
			}
		}
		if err := s.refilter(s.files[worst], sizes[worst]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) refilter(f *tagFile, bytes int) error {
	dropFilters([]*tagFile{f})
	built := newFilter(f.entries, bytes)
	err := s.each(f.stream(), func(piece []uint64) error {
		built.add(piece)
		return nil
	})
	if err == nil {
		f.filter = built
	}
	return err
}

// dropFilters frees the memory of some filters, for the one that takes their place.
func dropFilters(files []*tagFile) {
	bytes := 0
	for _, f := range files {
		bytes += f.filter.bytes()
		f.filter = filter{}
	}
	reclaim(bytes)
}

// reclaim collects garbage if it is large. Go would do so only after it has allocated the replacement.
func reclaim(bytes int) {
	const large = 8 << 20
	if bytes >= large {
		runtime.GC()
	}
}

func sizesOf(files []*tagFile) (entries []int) {
	for _, f := range files {
		entries = append(entries, f.entries)
	}
	return entries
}
