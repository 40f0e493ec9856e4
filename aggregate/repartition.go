package aggregate

import (
	"slices"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Repartition copies an aggregate's state from an old partition to a new one, between two batches.
type Repartition struct {
	Spec  Spec
	Space KeySpace
	// Wanted reports whether the key with those By fields belongs in the new partition.
	Wanted func(by []record.Value) bool
	// Commit is called whenever about CommitBytes have been written.
	Commit      func() error
	CommitBytes int
}

// Copy writes the wanted entries with their timers. The caller commits the last of them.
func (r Repartition) Copy(old table.Reader, w table.Writer) error {
	watermark, err := old.Get(nil, r.Space.watermarkKey())
	if err != nil || len(watermark) == 0 {
		return err
	}
	w.Put(r.Space.watermarkKey(), watermark) // the same in every partition

	loaded := newWorkspace(r.Spec)
	e := &loaded.entry
	by := make([]record.Value, len(r.Spec.By))
	timers := timers{space: r.Space}
	written := 0
	err = old.Scan(r.Space.prefix(nil, table.StateSessions), func(key, value []byte) error {
		if err := unpackKey(key[entryKeyStart:], by); err != nil || !r.Wanted(by) {
			return err
		}
		if err := e.read(value); err != nil {
			return err
		}
		key = slices.Clone(key)
		w.Put(key, slices.Clone(value))
		if loaded.isListed() {
			w.Put(r.Space.indexKey(key[entryKeyStart:]), indexed)
		}
		for kind, at := range e.timers {
			if !at.IsZero() {
				timers.add(kind, at, key[entryKeyStart:])
			}
		}
		written += len(key) + len(value)
		if written < r.CommitBytes {
			return nil
		}
		timers.flush(w)
		written = 0
		return r.Commit()
	})
	timers.flush(w)
	return err
}
