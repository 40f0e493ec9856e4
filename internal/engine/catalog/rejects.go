package catalog

import (
	"time"

	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/storage/table"
)

// The states of a reject, which are also the kinds of action. The last two are final.
const (
	Open       = "open"
	Corrected  = "corrected"
	Replayed   = "replayed"
	WrittenOff = "written_off"
)

// Further kinds of action.
const (
	Expired      = "expired"      // deletes rejects that were never settled
	Acknowledged = "acknowledged" // closes a gap in a sequence
)

// namesPerAction is how many of its rejects an action names.
const namesPerAction = 10

// Resolution is what has been done about a reject. It is in the catalog, so it
// commits with the plan of the batch that replays it.
type Resolution struct {
	State     string `json:"state"`
	Corrected []byte `json:"corrected,omitempty"`
	Action    uint64 `json:"action"`          // the latest
	Batch     uint64 `json:"batch,omitempty"` // that replayed it
}

// Final reports whether nothing more can be done.
func (r Resolution) Final() bool { return r.State == Replayed || r.State == WrittenOff }

// Action is an operator's act on some rejects or files, an expiry, an adoption or a correction.
type Action struct {
	Number  uint64    `json:"number"`
	At      time.Time `json:"at"`
	Kind    string    `json:"kind"`
	Rejects int       `json:"rejects"`
	Files   int       `json:"files,omitempty"` // that were adopted, withdrawn, judged or missing
	Names   []string  `json:"names,omitempty" jsonschema:"the first 10 rejects by id, or the files or gaps"`
	Of      []uint64  `json:"of_batches"` // that rejected them, or that it corrects
	By      string    `json:"by,omitempty"`
	Note    string    `json:"note,omitempty"`
	Batch   uint64    `json:"batch,omitempty"` // that replayed them, or that is the correction
}

// Listed is an entry of a reject log, with what the catalog knows of it.
type Listed struct {
	rejectlog.Entry
	Resolution Resolution
	Batch      *Batch
	Source     *File // nil for a row that comes from many records
}

// ID names it within its workflow.
func (r *Listed) ID() string { return r.Entry.ID(r.Batch.Number) }

// Text is the record as it now stands.
func (r *Listed) Text() []byte {
	if r.Resolution.Corrected != nil {
		return r.Resolution.Corrected
	}
	return r.Raw
}

func (r *Listed) key() []byte {
	return append(numbered(table.CatalogResolution, r.Batch.Number), r.ID()...)
}

// Resolve records an action, and gives each reject its kind as a state.
func (l *Catalog) Resolve(w table.Writer, a Action, rejects []*Listed) {
	a.Rejects = len(rejects)
	for i, r := range rejects {
		if i < namesPerAction {
			a.Names = append(a.Names, r.ID())
		}
		r.Resolution.State = a.Kind
		r.Resolution.Action = l.Head.Actions + 1
		r.Resolution.Batch = a.Batch
		w.Put(r.key(), format.Marshal(r.Resolution))
		if r.Resolution.Final() {
			r.Batch.Resolved++
			r.Batch.ResolvedAt = a.At
		}
		if i == len(rejects)-1 || rejects[i+1].Batch != r.Batch {
			a.Of = append(a.Of, r.Batch.Number)
			l.SaveBatch(w, r.Batch)
		}
	}
	l.addAction(w, a)
}

func (l *Catalog) addAction(w table.Writer, a Action) {
	l.Head.Actions++
	a.Number = l.Head.Actions
	w.Put(numbered(table.CatalogAction, a.Number), format.Marshal(a))
}

// OpenRejects is how many of a batch's rejects are kept, and neither replayed nor written off.
func (b *Batch) OpenRejects() int64 {
	if b.Rejects == nil {
		return 0
	}
	return b.Counts.Rejected + b.RejectedRows() - b.Resolved
}

// EachAction visits the actions from a number on. visit may return table.ErrStop.
func (l *Catalog) EachAction(first uint64, visit func(*Action) error) error {
	end := table.End([]byte(table.CatalogAction))
	return l.table.Range(numbered(table.CatalogAction, first), end, false, func(_, data []byte) error {
		a := &Action{}
		if err := format.Unmarshal(data, a); err != nil {
			return err
		}
		return visit(a)
	})
}

// ActionsBefore returns up to limit actions with lower numbers, the latest first.
func (l *Catalog) ActionsBefore(number uint64, limit int) ([]*Action, error) {
	start, end := numbered(table.CatalogAction, 0), numbered(table.CatalogAction, number)
	return loadRange[Action](l.table, start, end, true, limit)
}
