package inspect

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/storage/table"
)

// RejectedFile is a file that could not be read, or is held.
type RejectedFile struct {
	RejectJSON
	Version string       `json:"version,omitempty" jsonschema:"stands for its text, for a verdict"`
	Hold    catalog.Hold `json:"hold,omitzero" jsonschema:"the earlier file that it may repeat, and any verdict"`
	BadRows int64        `json:"bad_rows,omitempty" jsonschema:"if it is over collect.max_bad_rows"`
}

// RejectedFiles is a page of those.
type RejectedFiles struct {
	Rejects []RejectedFile `json:"rejects"`
	Next    string         `json:"next,omitempty"`
}

func (r *Reader) rejectedFiles(f Filter) (files []*catalog.RejectedFile) {
	filter := Compile(r.Plan, f)
	for _, name := range slices.Sorted(maps.Keys(r.Catalog.Rejected)) {
		file := r.Catalog.Rejected[name]
		if f.IDs == nil && f.Batch == 0 && f.Branch+f.Text == "" && filter.Picks(name, file.Reason) {
			files = append(files, file)
		}
	}
	return files
}

func rejectOfFile(f *catalog.RejectedFile) Reject {
	r := Reject{File: f.Name, Line: f.Line, Reason: f.Reason, State: catalog.Open}
	if f.Hold.Verdict == catalog.LeftOut {
		r.State = catalog.WrittenOff
	}
	return r
}

// RejectedFiles returns a page of them.
func (r *Reader) RejectedFiles(p Page, mask Mask) RejectedFiles {
	page := RejectedFiles{Rejects: []RejectedFile{}}
	for _, f := range r.rejectedFiles(p.Filter) {
		if len(page.Rejects) == p.Limit {
			page.Next = f.Name
			break
		}
		if f.Name < p.From {
			continue
		}
		file := RejectedFile{ToJSON(rejectOfFile(f)), f.Version, f.Hold, f.BadRows}
		mask.Reject(&file.RejectJSON)
		if mask.Hides() { // as a guess at a small file could be tested by it
			file.Version = ""
		}
		page.Rejects = append(page.Rejects, file)
	}
	return page
}

// BadRows is those of a file that is over collect.max_bad_rows.
type BadRows struct {
	Count int64            `json:"count"`
	Rows  []catalog.BadRow `json:"rows" jsonschema:"the first 1,000, each with its first 1,000 bytes"`
}

// BadRows takes a rejected file's name as listings have it.
func (r *Reader) BadRows(file string, mask Mask) (BadRows, error) {
	f := r.Catalog.Rejected[file]
	if f == nil || f.BadRows == 0 {
		return BadRows{}, notFound("%.200s is not rejected for its bad rows", file)
	}
	rows, err := r.Catalog.BadRows(file)
	for i := range rows {
		rows[i].Reason, rows[i].Raw = mask.Reason(rows[i].Reason), mask.Record(rows[i].Raw)
	}
	return BadRows{f.BadRows, rows}, err
}

// DuplicateFile is a file that was skipped, as another had its text.
type DuplicateFile struct {
	Batch       uint64 `json:"batch"`
	Name        string `json:"name"`
	DuplicateOf string `json:"duplicate_of"`
}

// DuplicateFiles is a page of those, the latest batch first.
type DuplicateFiles struct {
	Files []DuplicateFile `json:"files"`
	Next  string          `json:"next,omitempty"`
}

// DuplicateFiles returns a page of them. Of the filter it takes the file and the batch.
func (r *Reader) DuplicateFiles(p Page) (DuplicateFiles, error) {
	page, budget := DuplicateFiles{Files: []DuplicateFile{}}, pageBudget{items: p.Limit}
	at := struct {
		Batch uint64
		Index uint32
	}{Batch: cmp.Or(p.Batch, math.MaxUint64)}
	if err := decodeCursor(p.From, &at); err != nil {
		return page, err
	}
	filter := Compile(r.Plan, p.Filter)
	err := r.Catalog.EachWithDuplicateFiles(at.Batch, func(b *catalog.Batch) error {
		if b.Number < p.Batch {
			return table.ErrStop
		}
		from := catalog.Place{Batch: b.Number}
		if b.Number == at.Batch {
			from.Index = int(at.Index)
		}
		err := r.Catalog.EachFile(from, b.Number, func(place catalog.Place, f *catalog.File) error {
			if f.Counts.DuplicateFiles == 0 {
				return nil
			}
			if !budget.hasRoom() {
				at.Batch, at.Index = place.Batch, uint32(place.Index)
				page.Next = encodeCursor(at)
				return table.ErrStop
			}
			if filter.File == nil || filter.File(f.Name) || filter.File(f.DuplicateOf) {
				page.Files = append(page.Files, DuplicateFile{b.Number, f.Name, f.DuplicateOf})
				budget.spend(0)
			}
			return nil
		})
		if err == nil && page.Next != "" {
			return table.ErrStop
		}
		return err
	})
	return page, err
}
