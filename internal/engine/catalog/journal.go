package catalog

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record/tally"
	"example.com/weir/internal/storage/table"
	"example.com/weir/internal/storage/txlog"
)

// Journal is what it takes to run a batch again, besides its entry and its files. It is in the batch's history.
type Journal struct {
	Before  Standing         `json:"before"`
	Outputs []history.Output `json:"outputs"`

	// Freed has the dedup keys that rejects gave up as it began, by their batch.
	// FreedThrough is the last batch that was looked through for those.
	Freed        map[uint64][]byte `json:"freed,omitempty"`
	FreedThrough uint64            `json:"freed_through,omitempty"`

	Replayed []Replay `json:"replayed,omitempty"`
}

// Replay is some rejects that go into a batch: the records of one file, or else a row. Each entry has the
// text, the place and the claim that it goes on with.
type Replay struct {
	Of      uint64            `json:"of"`    // the batch that rejected them
	Since   uint64            `json:"since"` // that batch's
	Source  *File             `json:"source,omitempty"`
	Entries []rejectlog.Entry `json:"entries"`
}

// Standing is the part of the head and the settings that batches work out, as it was at some moment.
type Standing struct {
	Head     Head     `json:"head"`
	Settings Settings `json:"settings"`

	// Overlaps means that a batch was unfinished, so that Head.Held was out of date.
	Overlaps bool `json:"overlaps,omitempty"`
}

// Standing returns the present one, which shares nothing with the catalog.
func (l *Catalog) Standing() (s Standing) {
	now := Standing{Overlaps: len(l.Unfinished()) > 0}
	now.Head.takeComputed(&l.Head)
	now.Settings.takeComputed(&l.Settings)
	text, _ := json.Marshal(now) // both are stored as JSON
	_ = json.Unmarshal(text, &s)
	return s
}

func (h *Head) takeComputed(from *Head) {
	h.Batch, h.Clock, h.Digest, h.Skipped = from.Batch, from.Clock, from.Digest, from.Skipped
	h.Times, h.Feeders, h.Closed = from.Times, from.Feeders, from.Closed
	h.ForgetBefore, h.Ages, h.Bases = from.ForgetBefore, from.Ages, from.Bases
	h.Held, h.HeldBy, h.Parked, h.TimeoutAt = from.Held, from.HeldBy, from.Parked, from.TimeoutAt
}

func (s *Settings) takeComputed(from *Settings) {
	s.Dedup, s.DedupBy, s.ShortNumerals = from.Dedup, from.DedupBy, from.ShortNumerals
	s.TrimmedKeys, s.TrimmedLookups = from.TrimmedKeys, from.TrimmedLookups
	s.States, s.Branches, s.Renames = from.States, from.Branches, from.Renames
}

// NoteHistory moves the start of history for a batch that is beginning, and reports whether that is to have one.
func (h *Head) NoteHistory(p *plan.Plan) bool {
	if p.Audit.Keep == 0 {
		h.HistoryFrom = 0
	} else if h.HistoryFrom == 0 {
		h.HistoryFrom = h.Batch
	}
	return h.HistoryFrom > 0
}

// HasHistory reports whether a batch, and all since, can be run again.
func (h *Head) HasHistory(batch uint64) bool {
	return h.HistoryFrom > 0 && h.HistoryFrom <= batch && batch <= h.Batch
}

// Rewind takes a scratch copy of the catalog back to before a batch, whose journal it is given. Of the batches from
// there on it keeps only what did not come of running them: their input, what operators did, and their files as
// published. Load the catalog again after the commit.
func (l *Catalog) Rewind(txn *txlog.Txn, p *plan.Plan, topics plan.Topics, first *Batch, journal *Journal) error {
	err := l.EachBatch(first.Number, math.MaxUint64, false, func(b *Batch) error {
		p.HistoryIn(topics).Delete(txn, b.Number, b.History,
			history.Rows, history.Undo, history.Duplicates, history.Claims, history.Snapshot, history.Journal)
		rejectlog.Delete(txn, topics.Rejects(), b.Number, b.Rejects)
		rejectlog.Delete(txn, topics.Duplicates(), b.Number, b.Duplicates)
		rejectlog.Delete(txn, topics.Duplicates(), rejectlog.ConflictsOf(b.Number), b.Conflicts)
		for _, prefix := range []string{table.CatalogResolution, table.CatalogConflictText} {
			if err := l.deleteAll(txn, numbered(prefix, b.Number)); err != nil {
				return err
			}
		}
		return l.deleteBatch(txn, b)
	})
	before := journal.Before
	l.Head.takeComputed(&before.Head)
	l.Settings.takeComputed(&before.Settings)
	if before.Overlaps {
		l.Head.Held = first.heldBefore()
	}
	l.Head.Published, l.Head.Open, l.Head.References, l.Head.Manifest = l.Head.Batch, nil, nil, sink.State{}
	return err
}

// heldBefore reverses Held.after.
func (b *Batch) heldBefore() Held {
	held := Held{slices.Clone(b.After.Sessions), make([]tally.Amount, len(b.Totals))}
	for i, rows := range b.Rows {
		held.Sessions[i] -= rows.Opened
	}
	for i, total := range b.Totals {
		held.Amounts[i].Decimal = b.After.Amounts[i].Sub(total.Opened.Decimal)
	}
	return held
}

// Root is the file that first brought some records, which replays have since taken into other batches.
type Root struct {
	Place
	Hash string `json:"hash"`
}

// RootAt returns the Root of the records of a file at some place.
func (f *File) RootAt(at Place) Root {
	if f.Root != nil {
		return *f.Root
	}
	return Root{at, f.Hash}
}

// Decision is what an operator has done about one reject. History keeps it, so that a correction can keep to it.
type Decision struct {
	Resolution
	At time.Time `json:"at"`
	Of uint64    `json:"of"` // the batch that rejected it

	// The record that it is or comes from, if there is just one.
	Root *Root `json:"root,omitempty"`
	Line int64 `json:"line,omitempty"`

	IsRow  bool            `json:"is_row,omitempty"`
	Sum    uint64          `json:"sum"`            // of its text as it was rejected
	Key    uint64          `json:"key,omitempty"`  // see Listed.RowKey
	Text   []byte          `json:"text,omitempty"` // if it is a feeder's record, which may come again with another
	Place  string          `json:"place,omitempty"`
	Reason string          `json:"reason"`
	Flags  rejectlog.Flags `json:"flags,omitempty"` // with AllowOld if it was replayed as new
}

// RowKey returns what a rejected row, which is at some place in a plan, is known by when its batch is run again.
// That is 0 for a record.
func (r *Listed) RowKey(p *plan.Plan, place string) uint64 {
	if !r.IsRow {
		return 0
	}
	segment, err := p.Resume(place, true)
	if err != nil || r.Batch.Begin.Replay { // which can have several rows of one key
		return xxh3.Hash(r.Raw)
	}
	return p.RowKey(segment, r.Raw)
}

// DecisionOn returns the latest on a reject.
func DecisionOn(r *Listed, at time.Time) *Decision {
	d := &Decision{
		Resolution: r.Resolution, At: at, Of: r.Batch.Number,
		IsRow: r.IsRow, Sum: xxh3.Hash(r.Raw), Place: r.Place, Reason: r.Reason, Flags: r.Flags,
	}
	if input := r.Input(); input != nil {
		d.Root, d.Line = new(r.Source.RootAt(Place{r.Batch.Number, input.File})), input.Line
		if r.Source.Feeder != "" && !r.IsRow {
			d.Text = r.Raw
		}
	}
	return d
}

// Reapply gives a reject of a batch that has been run again the resolution that it had before. Save its batch after.
func (l *Catalog) Reapply(w table.Writer, r *Listed, resolution Resolution, at time.Time) {
	r.Resolution = resolution
	w.Put(r.key(), format.Marshal(resolution))
	if resolution.Final() {
		r.Batch.Resolved++
		r.Batch.ResolvedAt = laterOf(r.Batch.ResolvedAt, at)
	}
}
