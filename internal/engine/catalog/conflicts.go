package catalog

import (
	"encoding/binary"
	"slices"
	"time"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/engine/rejectlog"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Each basis costs every record a sum, so edits in quick succession keep only the latest few.
const maxBases = 4

// UsedBasis is a basis that remembered dedup keys may have.
type UsedBasis struct {
	plan.Basis
	Until time.Time `json:"until"` // the clock of the latest batch that stored keys with it
}

// NoteBasis notes the plan's basis for the batch that is beginning. It returns the ids of
// those that the batch compares in: its own, and then earlier ones that the plan can read.
func (h *Head) NoteBasis(p *plan.Plan) (ids []uint32) {
	own, compares := p.Basis()
	if !compares {
		return nil
	}
	h.Bases = slices.DeleteFunc(h.Bases, func(b UsedBasis) bool {
		return b.ID() == own.ID() || b.Until.Add(p.Dedup.Keep).Before(h.ForgetBefore) // a key can outlive keep a little
	})
	h.Bases = slices.Insert(h.Bases, 0, UsedBasis{own, h.Clock})
	h.Bases = h.Bases[:min(len(h.Bases), maxBases)]
	for _, b := range h.Bases {
		if _, readable := p.BasisSlots(b.Basis, nil); readable {
			ids = append(ids, b.ID())
		}
	}
	return ids
}

// Compared returns the slots of each basis that the latest batch compares in.
func (h *Head) Compared(p *plan.Plan, latest *Batch) (bases [][]plan.Compared) {
	for _, b := range h.Bases {
		if slices.Contains(latest.Begin.Bases, b.ID()) {
			slots, _ := p.BasisSlots(b.Basis, latest.Extras) // readable, as the plan is the batch's
			bases = append(bases, slots)
		}
	}
	return bases
}

// KeptConflicts is how many of a batch's conflicts can be listed.
func (b *Batch) KeptConflicts() int64 {
	if b.Conflicts == nil {
		return 0
	}
	return b.Counts.Conflicts
}

// lacksTexts reports a finished batch whose conflicts have yet to be read again from their files.
func (b *Batch) lacksTexts() bool {
	return b.Waiting == 0 && b.Conflicts != nil && b.Begin.Rereads() && !b.Reread
}

func textKey(batch uint64, at record.Origin) []byte {
	key := binary.BigEndian.AppendUint32(numbered(table.CatalogConflictText, batch), uint32(at.File))
	return binary.BigEndian.AppendUint64(key, uint64(at.Line))
}

// SaveText keeps the text of a conflict that reached its partition without it.
func (l *Catalog) SaveText(w table.Writer, batch uint64, at record.Origin, text []byte) {
	w.Put(textKey(batch, at), append([]byte{format.Version}, text...))
}

// loadText gives a conflict its text, if that has been saved.
func (l *Catalog) loadText(r *Listed) error {
	value, err := l.table.Get(nil, textKey(r.Batch.Number, r.Origin))
	if err != nil || len(value) == 0 {
		return err
	}
	r.Flags &^= rejectlog.Truncated
	r.Raw, err = format.Open(value)
	return err
}
