package inspect

import (
	"context"
	"unicode/utf8"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record/reject"
)

// Reject is a record, a whole file or an aggregate's row that was not counted.
type Reject struct {
	ID     string // empty for a file, which every batch tries again
	Batch  uint64
	Branch string // that rejected it, and that a replay goes to
	File   string // empty for a row that comes from many records
	Line   int64
	Reason string
	Raw    []byte
	// State is open, corrected, replayed or written_off.
	State      string
	Corrected  []byte
	ReplayedIn uint64 // a batch
	Action     uint64 // the number of the latest, in the audit
}

// String says where and why, on one line.
func (r Reject) String() string { return reject.Describe(r.File, r.Line, InBranch(r.Branch, r.Reason)) }

// InBranch puts the name of a branch, if there is one, before a text.
func InBranch(branch, text string) string {
	if branch == "" {
		return text
	}
	return "branch " + branch + ": " + text
}

// Settled reports whether the reject has been replayed or written off.
func (r Reject) Settled() bool { return catalog.Resolution{State: r.State}.Final() }

// RejectJSON is a Reject as programs are given it.
type RejectJSON struct {
	File       string `json:"file"`
	Line       int64  `json:"line"`
	Reason     string `json:"reason"`
	Raw        string `json:"raw"`
	RawBytes   []byte `json:"raw_base64,omitempty" jsonschema:"if the record is not UTF-8"`
	Branch     string `json:"branch,omitempty"`
	Batch      uint64 `json:"batch,omitempty"`
	ID         string `json:"id,omitempty"`
	State      string `json:"state" jsonschema:"open, corrected, replayed or written_off"`
	Corrected  string `json:"corrected,omitempty"`
	ReplayedIn uint64 `json:"replayed_in,omitempty"`
	Action     uint64 `json:"action,omitempty"`
}

// ToJSON converts a reject.
func ToJSON(r Reject) RejectJSON {
	j := RejectJSON{
		r.File, r.Line, r.Reason, string(r.Raw), nil, r.Branch, r.Batch, r.ID, r.State, string(r.Corrected),
		r.ReplayedIn, r.Action,
	}
	if !utf8.Valid(r.Raw) {
		j.RawBytes = r.Raw
	}
	return j
}

// Reject reverses ToJSON.
func (j RejectJSON) Reject() Reject {
	r := Reject{j.ID, j.Batch, j.Branch, j.File, j.Line, j.Reason, j.RawBytes, j.State, nil, j.ReplayedIn, j.Action}
	if r.Raw == nil {
		r.Raw = []byte(j.Raw)
	}
	if j.Corrected != "" {
		r.Corrected = []byte(j.Corrected)
	}
	return r
}

func rejectOf(e *catalog.Listed) Reject {
	r := Reject{
		ID:         e.ID(),
		Batch:      e.Batch.Number,
		Branch:     e.Branch(),
		Reason:     e.Reason,
		Raw:        e.Raw,
		State:      e.Resolution.State,
		Corrected:  e.Resolution.Corrected,
		ReplayedIn: e.Resolution.Batch,
		Action:     e.Resolution.Action,
	}
	if e.Source != nil {
		r.File, r.Line = e.Source.Name, e.Input().Line
	}
	return r
}

// Duplicate is a record that dedup dropped.
type Duplicate struct {
	Batch   uint64 `json:"batch"`
	Branch  string `json:"branch,omitempty"`
	File    string `json:"file"`
	Line    int64  `json:"line"`
	Raw     string `json:"raw" jsonschema:"its text if that travelled with it, and otherwise its dedup fields; among the conflicts, its text"`
	Partial bool   `json:"partial,omitempty" jsonschema:"raw has only a conflict's fields, as its file has not been read again"`
}

func duplicateOf(e *catalog.Listed) Duplicate {
	return Duplicate{e.Batch.Number, e.Branch(), e.Source.Name, e.Line, string(e.Raw), e.Flags&rejectlog.Truncated != 0}
}

// EachReject visits rejected records in the order collected, settled ones too, and then rejected files.
func (r *Reader) EachReject(ctx context.Context, f Filter, visit func(Reject) error) error {
	table, err := r.view(ctx, r.Topics.Rejects())
	if err == nil {
		err = r.Catalog.Rejects(table).Each(Compile(r.Plan, f), func(e *catalog.Listed) error {
			return visit(rejectOf(e))
		})
	}
	for files := r.rejectedFiles(f); err == nil && len(files) > 0; files = files[1:] {
		err = visit(rejectOfFile(files[0]))
	}
	return err
}

// EachDuplicate visits the dropped records in the order collected.
func (r *Reader) EachDuplicate(ctx context.Context, f Filter, visit func(Duplicate) error) error {
	table, err := r.view(ctx, r.Topics.Duplicates())
	if err != nil {
		return err
	}
	return r.Catalog.Duplicates(table).Each(Compile(r.Plan, f), func(e *catalog.Listed) error {
		return visit(duplicateOf(e))
	})
}

// Page asks for a part of a listing.
type Page struct {
	Filter
	Settled     bool // rejects too
	LatestFirst bool // of the batches
	From        string
	Limit       int
}

// Rejects is a page of rejected records.
type Rejects struct {
	Rejects []RejectJSON `json:"rejects"`
	Next    string       `json:"next,omitempty"`
}

// Duplicates is a page of duplicates.
type Duplicates struct {
	Duplicates []Duplicate `json:"duplicates"`
	Next       string      `json:"next,omitempty"`
}

// Rejects returns a page of rejected records.
func (r *Reader) Rejects(ctx context.Context, p Page) (page Rejects, err error) {
	table, err := r.view(ctx, r.Topics.Rejects())
	if err == nil {
		toJSON := func(e *catalog.Listed) RejectJSON { return ToJSON(rejectOf(e)) }
		page.Rejects, page.Next, err = readPage(r, r.Catalog.Rejects(table), p, toJSON)
	}
	return page, err
}

// Duplicates returns a page of duplicates.
func (r *Reader) Duplicates(ctx context.Context, p Page) (page Duplicates, err error) {
	table, err := r.view(ctx, r.Topics.Duplicates())
	if err == nil {
		page.Duplicates, page.Next, err = readPage(r, r.Catalog.Duplicates(table), p, duplicateOf)
	}
	return page, err
}

func readPage[T any](
	r *Reader, listing catalog.Listing, p Page, convert func(*catalog.Listed) T,
) (items []T, next string, err error) {
	budget := pageBudget{items: p.Limit}
	filter := Compile(r.Plan, p.Filter)
	w := catalog.Walk{LatestFirst: p.LatestFirst, Room: budget.hasRoom}
	if err := decodeCursor(p.From, &w.From); err != nil {
		return nil, "", err
	}
	var entries []*catalog.Listed
	filter.Unsettled = !p.Settled
	end, err := listing.Walk(filter, w, func(e *catalog.Listed) error {
		budget.spend(len(e.Text()) + len(e.Raw))
		entries = append(entries, e)
		return nil
	})
	catalog.Sort(entries)
	items = make([]T, len(entries))
	for i, e := range entries {
		items[i] = convert(e)
	}
	if end != (catalog.Cursor{}) {
		next = encodeCursor(end)
	}
	return items, next, err
}
