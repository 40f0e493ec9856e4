package ledger

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"example.com/weir/internal/journal"
	"example.com/weir/internal/state"
)

// A batch's entries are put in order this many bytes at a time.
const sortBytes = 64 << 20

// The states of a reject, which are also the kinds of action. The last two are final.
const (
	Open       = "open"
	Corrected  = "corrected"
	Replayed   = "replayed"
	WrittenOff = "written_off"
)

// Expired is the kind of action that deletes rejects which were never settled.
const Expired = "expired"

// Resolution is what has been done about a reject. It is in the ledger, so it
// commits with the plan of the batch that replays it.
type Resolution struct {
	State     string `json:"state"`
	Corrected []byte `json:"corrected,omitempty"`
	Action    uint64 `json:"action"`          // the latest
	Batch     uint64 `json:"batch,omitempty"` // that replayed it
}

// Final reports whether nothing more can be done.
func (r Resolution) Final() bool { return r.State == Replayed || r.State == WrittenOff }

// Action is an operator's act on some rejects, or their expiry.
type Action struct {
	Number  uint64    `json:"number"`
	At      time.Time `json:"at"`
	Kind    string    `json:"kind"`
	Rejects int       `json:"rejects"`
	Of      []uint64  `json:"of_batches"` // that rejected them
	By      string    `json:"by,omitempty"`
	Note    string    `json:"note,omitempty"`
	Batch   uint64    `json:"batch,omitempty"` // that replayed them
}

// Listed is an entry of a journal, with what the ledger knows of it.
type Listed struct {
	journal.Entry
	Resolution Resolution
	Batch      *Batch
	Source     *File // nil for a row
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

func (r *Listed) key() []byte { return append(numbered(resolvedPrefix, r.Batch.Number), r.ID()...) }

// Filter picks entries. Its zero value picks all.
type Filter struct {
	IDs    []string
	Reason *regexp.Regexp
	File   func(name string) bool
	Batch  uint64
}

// Picks reports whether the filter lets a file's name and a reason through.
func (f Filter) Picks(file, reason string) bool {
	return (f.File == nil || (file != "" && f.File(file))) && (f.Reason == nil || f.Reason.MatchString(reason))
}

// EachReject visits rejects in any state, by batch, file and line.
func (l *Ledger) EachReject(table state.Reader, f Filter, visit func(*Listed) error) error {
	return l.each(table, f, func(b *Batch) map[int]int { return b.Rejects }, func(r *Listed) error {
		r.Resolution.State = Open
		if _, err := state.Load(l.table, r.key(), format, &r.Resolution); err != nil {
			return err
		}
		return visit(r)
	})
}

// EachDuplicate visits duplicates, by batch, file and line.
func (l *Ledger) EachDuplicate(table state.Reader, f Filter, visit func(*Listed) error) error {
	return l.each(table, f, func(b *Batch) map[int]int { return b.Duplicates }, visit)
}

func (l *Ledger) each(table state.Reader, f Filter, pieces func(*Batch) map[int]int, visit func(*Listed) error) error {
	ids, batches := map[string]bool{}, map[uint64]bool{}
	for _, id := range f.IDs {
		var batch uint64
		_, _ = fmt.Sscanf(id, "b%d", &batch) // an id of another form matches nothing
		ids[id], batches[batch] = true, true
	}
	for _, b := range l.Batches {
		if (pieces(b) == nil && b.Waiting == 0) || (f.Batch != 0 && f.Batch != b.Number) || (f.IDs != nil && !batches[b.Number]) {
			continue
		}
		files, err := l.Files(b.Number)
		if err != nil {
			return err
		}
		var held []*Listed
		heldBytes := 0
		release := func() (err error) {
			slices.SortFunc(held, func(a, b *Listed) int {
				return cmp.Or(cmp.Compare(a.Segment, b.Segment), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
			})
			for i := 0; err == nil && i < len(held); i++ {
				err = visit(held[i])
			}
			held, heldBytes = nil, 0
			return err
		}
		if err := journal.Read(table, b.Number, func(e journal.Entry) error {
			r, name := &Listed{Entry: e, Batch: b}, ""
			if e.Segment == 0 && e.File >= len(files) {
				return format.Damaged()
			} else if e.Segment == 0 {
				r.Source, name = files[e.File], files[e.File].Name
			}
			if (f.IDs != nil && !ids[r.ID()]) || !f.Picks(name, e.Reason) {
				return nil
			}
			if held, heldBytes = append(held, r), heldBytes+len(e.Raw)+len(e.Reason)+200; heldBytes < sortBytes {
				return nil
			}
			return release()
		}); err != nil {
			return err
		}
		if err := release(); err != nil {
			return err
		}
	}
	return nil
}

// Resolve records an action, and gives each reject its kind as a state.
func (l *Ledger) Resolve(w state.Writer, a Action, rejects []*Listed) {
	a.Rejects = len(rejects)
	for i, r := range rejects {
		r.Resolution.State, r.Resolution.Action, r.Resolution.Batch = a.Kind, l.Head.Actions+1, a.Batch
		if w.Put(r.key(), format.Marshal(r.Resolution)); r.Resolution.Final() {
			r.Batch.Resolved++
		}
		if i == len(rejects)-1 || rejects[i+1].Batch != r.Batch {
			a.Of = append(a.Of, r.Batch.Number)
			l.SaveBatch(w, r.Batch)
		}
	}
	l.addAction(w, a)
}

func (l *Ledger) addAction(w state.Writer, a Action) {
	l.Head.Actions++
	a.Number = l.Head.Actions
	w.Put(numbered(actionPrefix, a.Number), format.Marshal(a))
}

// OpenRejects is how many of a batch's rejects are kept, and neither replayed nor written off.
func (b *Batch) OpenRejects() int64 {
	if b.Rejects == nil {
		return 0
	}
	return b.Counts.Rejected + b.RejectedRows() - b.Resolved
}

// EachAction visits the actions, oldest first.
func (l *Ledger) EachAction(visit func(*Action) error) error {
	return state.LoadAll(l.table, []byte(actionPrefix), format, visit)
}
