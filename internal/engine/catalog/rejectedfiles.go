package catalog

import (
	"maps"
	"slices"

	"example.com/weir/internal/connect/source"
	"example.com/weir/internal/storage/table"
)

// RejectedFile is a file that could not be read, or was held, when it was last tried.
type RejectedFile struct {
	Name   string `json:"name"`
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	// Stat is set for a member of an archive, so that this very version can be written off.
	Stat source.Stat `json:"stat,omitzero"`

	// Version is the hash of its text, if it is held or has too many bad rows.
	Version string `json:"version,omitempty"`
	Hold    Hold   `json:"hold,omitzero"`

	// BadRows is how many of those it has. Sample is the first, which are stored apart, and so is nil after a load.
	BadRows int64     `json:"bad_rows,omitempty"`
	Sample  *[]BadRow `json:"-"`
}

// Hold says that a file may repeat the records of an earlier one, and what an operator has made of that.
type Hold struct {
	Earlier string `json:"earlier"`
	Batch   uint64 `json:"batch,omitempty"` // that collected the earlier one
	Verdict string `json:"verdict,omitempty"`

	// Inherited means that Earlier has taken the place of the file that this was held for, and need not be like it.
	Inherited bool `json:"inherited,omitempty"`
}

// Lasts reports whether the file stays held whatever becomes of the earlier one.
func (h Hold) Lasts() bool { return h.Verdict == LeftOut || (h.Inherited && h.Verdict == "") }

// The verdicts on a held file, which are also kinds of action. Each is for one version of the file.
const (
	Released = "released" // its records are all new, so the next batch reads it
	LeftOut  = "left_out" // it stays unread, and needs no more attention
)

// BadRow is a row that cannot be read, in a file that has too many.
type BadRow struct {
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
	Raw    string `json:"raw"`
}

// IsLike reports whether two entries would be stored alike. The other may be nil.
func (f *RejectedFile) IsLike(other *RejectedFile) bool {
	if other == nil {
		return false
	}
	a, b := *f, *other
	a.Sample, b.Sample = nil, nil
	return a == b
}

// RejectedFiles visits the rejected files in name order.
func RejectedFiles(view table.Reader, visit func(*RejectedFile) error) error {
	return table.LoadAll(view, []byte(table.CatalogRejectedFile), format, visit)
}

// Unread returns, in order, the names of the rejected files that need attention.
func (l *Catalog) Unread() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.Rejected)), func(name string) bool {
		return l.Rejected[name].Hold.Verdict == LeftOut
	})
}

// SetRejected replaces the set of rejected files.
func (l *Catalog) SetRejected(w table.Writer, files []*RejectedFile) {
	now := map[string]*RejectedFile{}
	for _, f := range files {
		if !f.IsLike(l.Rejected[f.Name]) {
			w.Put([]byte(table.CatalogRejectedFile+f.Name), format.Marshal(f))
			if f.Sample != nil {
				w.Put([]byte(table.CatalogBadRows+f.Name), format.Marshal(f.Sample))
			}
		}
		f.Sample = nil
		now[f.Name] = f
	}
	for name, was := range l.Rejected {
		if now[name] == nil {
			w.Delete([]byte(table.CatalogRejectedFile + name))
		}
		if was.BadRows > 0 && (now[name] == nil || now[name].BadRows == 0) {
			w.Delete([]byte(table.CatalogBadRows + name))
		}
	}
	l.Rejected = now
}

// BadRows returns the first of those of a rejected file.
func (l *Catalog) BadRows(name string) (rows []BadRow, err error) {
	_, err = table.Load(l.table, []byte(table.CatalogBadRows+name), format, &rows)
	return rows, err
}
