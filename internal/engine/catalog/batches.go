package catalog

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"example.com/weir/internal/storage/table"
)

// A batch that may be changed is in memory only once, so that no change to it undoes another.

// loadRecent makes the batches from a number on the Recent ones.
func (l *Catalog) loadRecent(first uint64) error {
	l.Recent = nil
	return l.EachBatch(first, math.MaxUint64, false, func(b *Batch) error {
		l.Recent = append(l.Recent, b)
		l.inMemory[b.Number] = b
		return nil
	})
}

// firstRecent is the first batch that has no manifest yet, or else the latest.
func (h *Head) firstRecent() uint64 { return min(h.Published+1, h.Batch) }

// Trim lets go of what can be read again. Nothing may be uncommitted, and no batch be held by the caller.
func (l *Catalog) Trim() {
	if l.Head.Ages != nil { // or else they are yet to be worked out from all batches
		l.Recent = slices.DeleteFunc(l.Recent, func(b *Batch) bool { return b.Number < l.Head.firstRecent() })
	}
	l.inMemory = map[uint64]*Batch{}
	for _, b := range l.Recent {
		l.inMemory[b.Number] = b
	}
	l.Series = map[string]*Series{}
}

// AddBatch enters a new batch, with its plan.
func (l *Catalog) AddBatch(w table.Writer, b *Batch, files []*File) {
	l.unread = l.countLines(files)
	l.Recent = append(l.Recent, b)
	l.inMemory[b.Number] = b
	b.indexed, b.historyBytes = nil, 0 // it may have begun as a copy of another
	l.SaveBatch(w, b)
	indexOutputs(w, b.Number, b.Outputs)
	for i, f := range files {
		l.SaveFile(w, b.Number, i, f)
		reindex(w, nil, inputNameKeys(Place{b.Number, i}, f.Name))
	}
}

// SaveBatch writes a batch.
func (l *Catalog) SaveBatch(w table.Writer, b *Batch) {
	w.Put(numbered(table.CatalogBatch, b.Number), format.Marshal(b))
	keys := b.indexKeys()
	reindex(w, b.indexed, keys)
	b.indexed = keys
	l.Head.HistoryBytes += b.History.Bytes() - b.historyBytes
	b.historyBytes = b.History.Bytes()
}

// deleteBatch deletes a batch, with its plan.
func (l *Catalog) deleteBatch(w table.Writer, b *Batch) error {
	w.Delete(numbered(table.CatalogBatch, b.Number))
	reindex(w, b.indexed, nil)
	for _, key := range outputNameKeys(b.Number, b.Outputs) {
		w.Delete(key)
	}
	b.indexed = nil
	l.Head.HistoryBytes -= b.historyBytes
	l.inMemory[b.Number] = nil
	l.Recent = slices.DeleteFunc(l.Recent, func(other *Batch) bool { return other == b })
	return l.EachFile(Place{Batch: b.Number}, b.Number, func(at Place, f *File) error {
		w.Delete(fileKey(at.Batch, at.Index))
		reindex(w, inputNameKeys(at, f.Name), nil)
		return nil
	})
}

// Batch returns one of the Recent batches by its number, or nil.
func (l *Catalog) Batch(number uint64) *Batch {
	byNumber := func(b *Batch, n uint64) int { return cmp.Compare(b.Number, n) }
	if i, found := slices.BinarySearchFunc(l.Recent, number, byNumber); found {
		return l.Recent[i]
	}
	return nil
}

// LoadBatch returns any batch by its number, or nil if it is not kept.
func (l *Catalog) LoadBatch(number uint64) (*Batch, error) {
	if b, found := l.inMemory[number]; found {
		return b, nil
	}
	data, err := l.table.Get(nil, numbered(table.CatalogBatch, number))
	if err != nil || len(data) == 0 {
		return nil, err
	}
	b, err := decodeBatch(data)
	if err == nil {
		l.inMemory[number] = b
	}
	return b, err
}

func decodeBatch(data []byte) (*Batch, error) {
	b := &Batch{}
	if err := format.Unmarshal(data, b); err != nil {
		return nil, err
	}
	b.indexed, b.historyBytes = b.indexKeys(), b.History.Bytes()
	return b, nil
}

// EachBatch visits the committed batches from one number through another. visit may
// return table.ErrStop, and must not change them.
func (l *Catalog) EachBatch(first, last uint64, backwards bool, visit func(*Batch) error) error {
	from, to := numbered(table.CatalogBatch, first), table.End(numbered(table.CatalogBatch, last))
	return l.table.Range(from, to, backwards, func(_, data []byte) error {
		b, err := decodeBatch(data)
		if err != nil {
			return err
		}
		return visit(b)
	})
}

// Unfinished returns the batches whose output is not all published.
func (l *Catalog) Unfinished() []*Batch {
	// Every partition finishes batches in order.
	first := len(l.Recent)
	for first > 0 && l.Recent[first-1].Waiting > 0 {
		first--
	}
	return l.Recent[first:]
}

// FirstUnfinished returns the number of the first such batch, or else of the next.
func (l *Catalog) FirstUnfinished() uint64 { return l.Head.Batch + 1 - uint64(len(l.Unfinished())) }

// Place is where a file is in the plan of a batch.
type Place struct {
	Batch uint64 `json:"batch"`
	Index int    `json:"index"`
}

func placeOf(fileKey []byte) Place {
	rest := fileKey[len(table.CatalogFile):]
	return Place{binary.BigEndian.Uint64(rest), int(binary.BigEndian.Uint32(rest[8:]))}
}

// EachFile visits the files of the plans, from a place on and through a batch. visit may return table.ErrStop.
func (l *Catalog) EachFile(from Place, last uint64, visit func(Place, *File) error) error {
	end := table.End(numbered(table.CatalogFile, last))
	return l.table.Range(fileKey(from.Batch, from.Index), end, false, func(key, data []byte) error {
		f := &File{}
		if err := format.Unmarshal(data, f); err != nil {
			return err
		}
		return visit(placeOf(key), f)
	})
}

// File returns the file at a place that the catalog has given.
func (l *Catalog) File(at Place) (*File, error) {
	f := &File{}
	found, err := table.Load(l.table, fileKey(at.Batch, at.Index), format, f)
	if err == nil && !found {
		err = format.Damaged()
	}
	return f, err
}
