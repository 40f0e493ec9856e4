package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/storage/table"
)

// A batch's entries are put in order this many bytes at a time.
const sortBytes = 64 << 20

// Filter picks entries. Its zero value picks all.
type Filter struct {
	IDs    []string
	Reason func(string) bool
	File   func(name string) bool
	Text   func(record []byte) bool // as it was rejected, or as it is corrected
	Batch  uint64
	Branch string // and those within it
	// Unsettled leaves out the rejects that were replayed or written off.
	Unsettled bool
	// Conflicts picks, of the duplicates, those that differ from the record kept.
	Conflicts bool
}

// Picks reports whether the filter lets a file's name and a reason through.
func (f Filter) Picks(file, reason string) bool {
	return (f.File == nil || (file != "" && f.File(file))) && (f.Reason == nil || f.Reason(reason))
}

// Listing is one of the two reject logs, seen through the catalog.
type Listing struct {
	catalog *Catalog
	table   table.Ranger
	rejects bool
}

// Rejects lists the rejects in a table.
func (l *Catalog) Rejects(table table.Ranger) Listing { return Listing{l, table, true} }

// Duplicates lists the duplicates in a table.
func (l *Catalog) Duplicates(table table.Ranger) Listing { return Listing{l, table, false} }

// Cursor is a place in a Listing. The zero Cursor is its start.
type Cursor struct {
	Batch uint64
	rejectlog.Position
}

// Walk says how to go through a Listing.
type Walk struct {
	From        Cursor
	LatestFirst bool        // of the batches
	Room        func() bool // if set, is asked before each entry, even one that the filter drops
}

// Sort orders the entries of each batch by file and line.
func Sort(entries []*Listed) {
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Batch == entries[0].Batch {
			n++
		}
		slices.SortFunc(entries[:n], func(a, b *Listed) int {
			if a.IsRow || b.IsRow { // rows go last, by the step that made them
				return cmp.Or(cmp.Compare(rowPlace(a), rowPlace(b)),
					cmp.Or(a.From, &a.Origin).Compare(*cmp.Or(b.From, &b.Origin)), a.Compare(b.Origin))
			}
			return cmp.Or(a.Compare(b.Origin), cmp.Compare(a.Place, b.Place))
		})
		entries = entries[n:]
	}
}

func rowPlace(e *Listed) string {
	if e.IsRow {
		return e.Place
	}
	return ""
}

// Each visits entries by batch, file and line.
func (s Listing) Each(f Filter, visit func(*Listed) error) error {
	var held []*Listed
	heldBytes := 0
	release := func() (err error) {
		Sort(held)
		for i := 0; err == nil && i < len(held); i++ {
			err = visit(held[i])
		}
		held, heldBytes = nil, 0
		return err
	}
	_, err := s.Walk(f, Walk{}, func(r *Listed) (err error) {
		if heldBytes >= sortBytes || (len(held) > 0 && held[0].Batch != r.Batch) {
			err = release()
		}
		held = append(held, r)
		heldBytes = heldBytes + len(r.Raw) + len(r.Reason) + 200
		return err
	})
	if err != nil {
		return err
	}
	return release()
}

var errNoRoom = errors.New("no room")

// Walk visits entries in the order that they are stored. It returns where it ran out of room, or else the zero Cursor.
func (s Listing) Walk(f Filter, w Walk, visit func(*Listed) error) (next Cursor, err error) {
	ids := map[string]bool{}
	for _, id := range f.IDs {
		ids[id] = true
	}
	err = s.eachBatch(f, w, func(b *Batch) error {
		if s.lacks(b, f) {
			return nil
		}
		var from rejectlog.Position
		if b.Number == w.From.Batch {
			from = w.From.Position
		}
		describe, err := s.describer(b, f)
		if err != nil {
			return err
		}
		streams := b.Number
		if f.Conflicts && !s.rejects {
			streams = rejectlog.ConflictsOf(b.Number)
		}
		return rejectlog.Read(s.table, streams, from, func(e rejectlog.Entry, at rejectlog.Position) error {
			if w.Room != nil && !w.Room() {
				next = Cursor{b.Number, at}
				return errNoRoom
			}
			if f.IDs != nil && !ids[e.ID(b.Number)] {
				return nil
			}
			r, err := describe(e)
			if r == nil || err != nil || (f.Text != nil && !f.Text(r.Raw) && !f.Text(r.Resolution.Corrected)) {
				return err
			}
			return visit(r)
		})
	})
	if errors.Is(err, errNoRoom) {
		return next, nil
	}
	return next, err
}

// eachBatch visits, in the order of a walk, the batches that may have something for the filter.
func (s Listing) eachBatch(f Filter, w Walk, visit func(*Batch) error) error {
	first, last := w.From.Batch, uint64(math.MaxUint64)
	if w.LatestFirst {
		first, last = 0, cmp.Or(w.From.Batch, last)
	}
	if f.IDs == nil && f.Batch == 0 {
		return s.catalog.eachListedOrUnfinished(s.list(f), first, last, w.LatestFirst, visit)
	}
	numbers := []uint64{f.Batch}
	for _, id := range f.IDs {
		var batch uint64
		_, _ = fmt.Sscanf(id, "b%d", &batch) // an id of another form matches nothing
		numbers = append(numbers, batch)
	}
	numbers = slices.DeleteFunc(numbers, func(n uint64) bool { return n < first || n > last })
	slices.Sort(numbers)
	if w.LatestFirst {
		slices.Reverse(numbers)
	}
	return s.catalog.visitAll(slices.Compact(numbers), visit)
}

// list returns the one that has the finished batches with entries for the filter.
func (s Listing) list(f Filter) batchList {
	switch {
	case s.rejects && f.Unsettled:
		return withOpenRejects
	case s.rejects:
		return withRejects
	case f.Conflicts:
		return withConflicts
	}
	return withDuplicates
}

// lacks reports a batch that is known to have nothing for the filter.
func (s Listing) lacks(b *Batch, f Filter) bool {
	empty := b.Duplicates == nil
	if s.rejects {
		empty = b.Rejects == nil || (f.Unsettled && b.OpenRejects() == 0)
	} else if f.Conflicts {
		empty = b.Conflicts == nil
	}
	return (empty && b.Waiting == 0) || (f.Batch != 0 && f.Batch != b.Number)
}

// describer returns what adds the catalog's knowledge to a batch's entries.
// That returns nil for one that the filter drops.
func (s Listing) describer(b *Batch, f Filter) (func(rejectlog.Entry) (*Listed, error), error) {
	// Knowing which few were acted on spares a read for each of the others.
	const few = 20_000
	view := s.catalog.table
	files := map[int]*File{}
	acted := map[string]bool{}
	err := view.Scan(numbered(table.CatalogResolution, b.Number), func(key, _ []byte) error {
		if !s.rejects || len(acted) == few {
			return table.ErrStop
		}
		acted[string(key)] = true
		return nil
	})
	return func(e rejectlog.Entry) (*Listed, error) {
		r := &Listed{Entry: e, Batch: b, Resolution: Resolution{State: Open}}
		name := ""
		if input := e.Input(); input != nil {
			if files[input.File] == nil {
				file, err := s.catalog.File(Place{b.Number, input.File})
				if err != nil {
					return nil, err
				}
				files[input.File] = file
			}
			r.Source, name = files[input.File], files[input.File].Name
		}
		if !f.Picks(name, e.Reason) || !plan.IsWithin(e.Branch(), f.Branch) {
			return nil, nil
		}
		if !s.rejects && e.Flags&rejectlog.Truncated != 0 {
			return r, s.catalog.loadText(r)
		}
		if len(acted) == few || (len(acted) > 0 && acted[string(r.key())]) {
			_, err := table.Load(view, r.key(), format, &r.Resolution)
			if err != nil || (f.Unsettled && r.Resolution.Final()) {
				return nil, err
			}
		}
		return r, nil
	}, err
}
