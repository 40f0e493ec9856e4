package aggregate

import (
	"errors"
	"fmt"
	"time"

	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Partial folds rows into groups before they travel, for a Step elsewhere to merge. Its groups
// have the keys and the columns of that Step's, and leave as packs (pack.go).
type Partial struct {
	spec    Spec
	batch   Batch
	closed  time.Time
	windows windows
	groups  *groupTable
	taken   record.Rows
}

// Combines reports whether rows can be folded before they reach the aggregate. They can if none bears on another.
func (s Spec) Combines() bool { return s.Rules == nil || s.Folds() }

// NewPartial returns one for a Spec that Combines, in a batch that is no replay. Closed must
// be no earlier than WindowsClosed is for that batch.
func NewPartial(spec Spec, batch uint64, clock, closed time.Time) *Partial {
	p := &Partial{spec: spec, batch: Batch{Number: batch, Clock: clock}, closed: closed}
	if spec.Rules != nil {
		p.windows = newWindows(spec.Rules.Window)
	}
	p.groups = &groupTable{calls: spec.Values, ordered: needStamps(spec.Values)}
	p.Reset()
	return p
}

// WindowsClosed returns the time by which a window has ended if the batches so far have closed it.
// It holds for all partitions, as they have one watermark.
func WindowsClosed(spec Spec, space KeySpace, state table.Reader) (time.Time, error) {
	if spec.Rules == nil {
		return time.Time{}, nil
	}
	mark, err := loadWatermark(state, space)
	return mark.windowsClosed(), err
}

// Reset drops all groups.
func (p *Partial) Reset() {
	t := p.groups
	// With cells of its own, it does not take the spare memory of the large tables.
	t.index = keyIndex{cells: make([]keyCell, 0, 1)}
	t.words = &words{}
	t.columns = newColumns(p.spec.Values, t.words)
}

// Add takes in those of some rows that the aggregate is sure to accept. It returns them and the group
// of each, which are valid until the next call. Groups are numbered from 0, as they first come.
func (p *Partial) Add(c *record.Chunk, rows record.Rows) (taken record.Rows, groups []int32) {
	if p.spec.Rules == nil {
		p.groups.keys.Pack(c, rows, p.spec.By)
	} else {
		rows = p.packOpen(c, rows)
	}
	p.groups.add(c, rows, &p.batch, p.spec.Time)
	return rows, p.groups.found
}

// packOpen gives keys to those of some rows that cannot be rejected as late, and returns them.
func (p *Partial) packOpen(c *record.Chunk, rows record.Rows) record.Rows {
	keys, rules := &p.groups.keys, p.spec.Rules
	keys.Reset()
	p.taken = p.taken[:0]
	for _, row := range rows {
		at := p.batch.Clock
		if p.spec.Time >= 0 {
			at = c.Vectors[p.spec.Time].Time(int(row))
		}
		window := p.windows.in(at, c, int(row))
		if rules.Window == nil || rules.EmitLate || window.end.After(p.closed) {
			keys.Add(c, int(row), p.spec.By, window.packed)
			p.taken = append(p.taken, row)
		}
	}
	return p.taken
}

// SizeBytes is about how much memory the groups hold.
func (p *Partial) SizeBytes() int { return p.groups.sizeBytes() }

// A keeper is a column that keeps each value that differs, so that merging it costs as much as adding those.
type keeper interface {
	kept(group int) int
}

// Weight returns how many rows would give a Step as much work as a group does.
func (p *Partial) Weight(group int) int {
	weight := 1
	for _, c := range p.groups.columns {
		if k, ok := c.(keeper); ok {
			weight = max(weight, k.kept(group))
		}
	}
	return weight
}

// AppendGroup adds a group to a pack, which may be empty.
func (p *Partial) AppendGroup(pack []byte, group int) []byte {
	if len(pack) == 0 {
		pack = append(pack, packFormat.Version)
	}
	return p.groups.appendGroup(pack, group)
}

// AddPack takes the groups of a Partial into a Step, and keeps nothing that points into the pack.
func AddPack(step Step, pack []byte) error {
	switch s := step.(type) {
	case *totals:
		return s.groups.merge(pack, nil)
	case *sessions:
		if s.folds {
			return s.arrivals.merge(pack, s.checkOpen)
		}
	}
	return errors.New("partial groups have come to a step that cannot merge them")
}

// checkOpen refuses a group whose records are late. They can no longer be rejected one by one.
func (s *sessions) checkOpen(groupKey []byte) error {
	if window := s.windowOf(groupKey); s.hasClosed(window.end) && !s.takesLate(false) {
		return fmt.Errorf("records were combined for the window that ended at %s, which has closed",
			record.TimeValue(window.end))
	}
	return nil
}
