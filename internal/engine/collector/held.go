package collector

import (
	"io"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/engine/catalog"
)

// heldFile is a local file that the collector keeps open while some of its records are sent and others are not.
// Readers open it by name for each split. If it is rotated, moved or deleted meanwhile, the rest is read from here.
// For a file on a server, the copy of whoever has prescanned it does the same.
type heldFile struct {
	of *catalog.File
	*source.File
}

// hold reports whether f can now be read to its end, whatever becomes of its name. If so, it lets go of the last file.
func (r reader) hold(f *catalog.File) bool {
	if r.heldBytes(f) != nil {
		return true
	}
	files := r.mutable(f.Name)
	if files == nil || r.plan.Collect.Remote != nil {
		return true
	}
	stored, err := files.OpenBytes(r.lifetime, f.Name)
	if err != nil {
		return false
	}
	if f.Direct && !holdsBlock(stored, f.Blocks[len(f.Blocks)-1]) {
		_ = stored.Close() // nothing was written
		return false
	}
	r.letGo()
	r.held.Store(&heldFile{f, stored})
	return true
}

// heldBytes returns nil unless the file is held.
func (r reader) heldBytes(f *catalog.File) *source.File {
	if held := r.held.Load(); held != nil && held.of == f {
		return &source.File{SectionReader: io.NewSectionReader(held.Outer())}
	}
	return nil
}

// letGo needs nothing to be reading the held file.
func (r reader) letGo() {
	if held := r.held.Swap(nil); held != nil {
		if parked := r.parked.Load(); parked != nil && parked.of == held.of.Content {
			r.park(nil)
		}
		_ = held.Close() // nothing was written
	}
}
