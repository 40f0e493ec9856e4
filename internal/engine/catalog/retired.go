package catalog

import (
	"io"
	"slices"

	"example.com/weir/internal/storage/table"
)

// History needs the reference files and the workflow of each batch. One that is no longer in use is retired: its
// pieces stay until the last batch that may have had it has left history.

type retiredFile struct {
	Size  int64  `json:"size"`
	Until uint64 `json:"until"`
}

func retiredKey(hash string) []byte { return []byte(table.CatalogRetired + hash) }

// Retire takes a file off the list of those in use.
func (l *Catalog) Retire(w table.Writer, files LookupFiles, hash string) {
	if f := files[hash]; f.Whole && l.Head.HistoryFrom > 0 {
		w.Put(retiredKey(hash), format.Marshal(retiredFile{f.Size, l.Head.Batch}))
		w.Put(append(numbered(table.CatalogRetiredIndex, l.Head.Batch), hash...), indexValue)
	} else if _, retired, err := l.retired(hash); !retired {
		l.fail(err)
		lookupBlob(hash).Delete(w, 0, lookupLayout.Pieces(f.Size))
	}
	delete(files, hash)
	files.Save(w)
}

func (l *Catalog) retired(hash string) (f retiredFile, found bool, err error) {
	found, err = table.Load(l.table, retiredKey(hash), format, &f)
	return f, found, err
}

// expireRetired deletes the files that no batch in history has had.
func (l *Catalog) expireRetired(w table.Writer) error {
	start := []byte(table.CatalogRetiredIndex)
	end := table.End(start)
	if from := l.Head.HistoryFrom; from > 0 {
		end = numbered(table.CatalogRetiredIndex, from)
	}
	return l.table.Range(start, end, false, func(key, _ []byte) error {
		w.Delete(slices.Clone(key))
		until, hash := numberAtEnd(key[:len(start)+8]), string(key[len(start)+8:])
		f, _, err := l.retired(hash)
		if err != nil || f.Until != until { // it has been used and retired again
			return err
		}
		w.Delete(retiredKey(hash))
		inUse, err := l.LookupFiles()
		if _, used := inUse[hash]; !used && err == nil {
			lookupBlob(hash).Delete(w, 0, lookupLayout.Pieces(f.Size))
		}
		return err
	})
}

// OpenKept reads a reference file or a workflow that a batch in history has had.
func (l *Catalog) OpenKept(hash string) (*io.SectionReader, error) {
	inUse, err := l.LookupFiles()
	if err != nil {
		return nil, err
	}
	if f := inUse[hash]; f.Whole {
		return lookupBlob(hash).Open(l.table, f.Size), nil
	}
	f, found, err := l.retired(hash)
	if err == nil && !found {
		err = format.Damaged()
	}
	return lookupBlob(hash).Open(l.table, f.Size), err
}
