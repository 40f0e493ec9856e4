package correction

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/table"
)

// Published is a row that an output has got.
type Published struct {
	ID     string `json:"id,omitempty" jsonschema:"that explain takes, if the row still stands"`
	Output string `json:"output" jsonschema:"its destination"`
	Batch  uint64 `json:"batch"`
	Sign   int    `json:"sign,omitempty" jsonschema:"-1 or 1, if it is a signed row of the correction that batch is"`
	Cells  []Cell `json:"cells"`
}

// Rows visits published rows, from the latest batch back. It reads only history, and so is quick.
//
// Those are the rows that now stand, but for a Batch that is a correction it gives the signed rows.
func Rows(ctx context.Context, config Config, q Query, visit func(*Published) error) (covered Coverage, err error) {
	err = searching(ctx, config, q, false, func(s *search) error {
		covered = s.coverage()
		first, last := max(1, s.catalog.Head.HistoryFrom), s.last
		if q.Batch > 0 {
			first, last = q.Batch, min(q.Batch, last)
			if err := s.needHistory(q.Batch, fmt.Sprint("that needs batch ", q.Batch)); err != nil {
				return err
			}
		}
		l := lister{
			search: s, visit: visit, mention: record.NewMention(q.Text),
			room: cmp.Or(q.Limit, -1), taken: map[kindOfRow]int{},
		}
		if q.From != "" {
			if _, err := fmt.Sscanf(q.From, "%d-%d", &last, &l.skip); err != nil || last > s.last {
				return mistake("from: that is not the next of a page of this listing")
			}
		}
		err := s.catalog.EachBatch(first, last, true, func(b *catalog.Batch) error {
			s.report(last-b.Number, last-first+1)
			return cmp.Or(l.list(b), ctx.Err())
		})
		covered.Next = l.next
		return err
	})
	return covered, err
}

func (s *search) report(done, total uint64) {
	if s.Progress != nil {
		s.Progress("searching", int64(done), int64(total))
	}
}

// lister finds the rows of a listing.
type lister struct {
	*search
	visit   func(*Published) error
	mention *record.Mention

	room      int // for more rows, or below 0 for any number
	seen      int // of the batch's rows
	skip      int // of those, as earlier pages have had them
	taken     map[kindOfRow]int
	next      string
	held      []heldRow
	heldBytes int
}

type kindOfRow struct {
	place string
	sign  int
}

type heldRow struct {
	*Published
	order []byte
}

var errFull = errors.New("the page is full")

// list visits a batch's rows. History has them in no order, so it sorts those that it can hold.
func (l *lister) list(b *catalog.Batch) error {
	l.seen = 0
	var err error
	if l.Batch == 0 || b.Correction == nil {
		err = l.listStanding(b)
	}
	if err == nil && (l.Batch > 0 || l.TakenBack) {
		err = l.eachSignedRow(b, func(sign int, o history.Output, row []record.Value, hidden []bool) error {
			if l.Batch == 0 && sign > 0 { // which stands in its own batch
				return nil
			}
			return l.take(b, o, row, hidden, sign, nil)
		})
	}
	l.skip = 0
	hasRoom := func(t *target) bool {
		return !t.Listing && (l.LimitEach == 0 || l.taken[kindOfRow{t.Place, 0}] < l.LimitEach)
	}
	if errors.Is(err, errFull) || (err == nil && !slices.ContainsFunc(l.targets.all, hasRoom)) {
		err = table.ErrStop
	}
	return cmp.Or(l.release(), err)
}

func (l *lister) listStanding(b *catalog.Batch) error {
	if b.History[history.Rows] == nil {
		return nil
	}
	journal, err := journalOf(l.history, b)
	if err != nil {
		return err
	}
	outputs, targets := journal.Outputs, l.targets.of(b.Number, journal.Outputs)
	hidden := make([][]bool, len(outputs))
	for i, o := range outputs {
		hidden[i] = l.hiddenIn(slices.Concat(o.Columns, o.Fields), b)
	}
	var row []record.Value
	return l.history.Each(b.Number, history.Rows, b.History, func(entry []byte) error {
		i, packed, err := history.SplitRow(entry, len(outputs))
		if err != nil || outputs[i].Listing || cmp.Or(l.picked, targets[i]) != targets[i] {
			return err
		}
		row = slices.Grow(row[:0], len(hidden[i]))[:len(hidden[i])]
		if err := unpack(packed, row); err != nil {
			return err
		}
		return l.take(b, outputs[i], row, hidden[i], 0, entry)
	})
}

// take lists a row if it matches. It has either a sign, or an entry in history.
func (l *lister) take(
	b *catalog.Batch, o history.Output, row []record.Value, hidden []bool, sign int, entry []byte,
) error {
	l.seen++
	if l.seen <= l.skip || !l.matches(o, row, hidden) {
		return nil
	}
	kind := kindOfRow{o.Place, sign}
	if l.LimitEach > 0 && l.taken[kind] == l.LimitEach {
		return nil
	}
	l.taken[kind]++
	if l.room == 0 {
		l.next = fmt.Sprintf("%d-%d", b.Number, l.seen-1)
		return errFull
	}
	l.room--
	p := &Published{Output: o.Place, Batch: b.Number, Sign: sign, Cells: cellsOf(o, row, hidden)}
	if sign == 0 {
		p.ID = l.rowID(b.Number, entry)
	}
	order := append([]byte(o.Place), 0)
	for _, c := range p.Cells { // as they are shown, since an order could tell of what is hidden
		order = append(append(order, c.Text...), 0)
	}
	l.held, l.heldBytes = append(l.held, heldRow{p, order}), l.heldBytes+3*len(order)+100*len(row)
	if l.heldBytes < l.MemoryBytes/4 {
		return nil
	}
	return l.release()
}

func (l *lister) matches(o history.Output, row []record.Value, hidden []bool) bool {
	shown := len(o.Columns)
	if o.Named {
		shown = len(row)
	}
	for i := range shown {
		if l.mention != nil && !hidden[i] && l.mention.InValue(&row[i]) {
			return true
		}
	}
	return l.mention == nil
}

func (l *lister) release() (err error) {
	slices.SortStableFunc(l.held, func(a, b heldRow) int {
		return cmp.Or(cmp.Compare(a.Sign, b.Sign), bytes.Compare(a.order, b.order))
	})
	for i := 0; err == nil && i < len(l.held); i++ {
		err = l.visit(l.held[i].Published)
	}
	l.held, l.heldBytes = nil, 0
	return err
}

// hiddenIn reports which of some columns must be hidden, by the workflow of any of some batches. One may be nil.
func (s *search) hiddenIn(columns []history.Column, batches ...*catalog.Batch) []bool {
	hidden := make([]bool, len(columns))
	for i := 0; s.Hide && i < len(columns); i++ {
		hidden[i] = slices.ContainsFunc(batches, func(b *catalog.Batch) bool {
			return b == nil || s.hides(columns[i].Name, columns[i].Sensitive, s.planOrNil(b))
		})
	}
	return hidden
}

// cellsOf returns what was published of a stored row.
func cellsOf(o history.Output, row []record.Value, hidden []bool) (cells []Cell) {
	stored := slices.Concat(o.Columns, o.Fields)
	for _, c := range published(o) {
		at := indexOf(stored, c.Name)
		cells = append(cells, newCell(c.Name, &row[at], hidden[at]))
	}
	return cells
}

// rowID names a row for as long as it stands. The seed is a secret, so a guess at hidden values cannot be tested.
func (s *search) rowID(batch uint64, entry []byte) string {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, s.catalog.Settings.Seed), entry...))
	return fmt.Sprintf("%d-%x", batch, sum[:10])
}
