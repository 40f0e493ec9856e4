package aggregate

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/weir/internal/base/codec"
	"example.com/weir/internal/record"
	"example.com/weir/internal/storage/sorter"
	"example.com/weir/internal/storage/table"
)

// A balance is stored under its key space (keyspace.go), as: version (1) | the total, as a packed value.
var balanceFormat = codec.Format{Name: "a balance", Version: 1}

// Balance describes a running total for each key and window, over rows whose fields are known by index.
type Balance struct {
	By            []int
	Amount        int
	Type          record.Type // of the amount
	Time          int         // the field that orders records, or -1
	Window        *Window
	Remember      time.Duration // by record time, how long after its end a window's total is kept
	Before, After int           // the fields that it fills
}

// balances is the Step of a Balance. It sorts the batch's records, and then takes each key's in order.
type balances struct {
	Balance
	space   KeySpace
	state   table.Ranger
	pass    Pass
	sorter  *sorter.Sorter
	windows windows
	// mark has, as its Horizon, the time by which the windows that are forgotten have ended.
	mark       watermark
	key, value []byte

	drained bool
	cursor  []byte // where forget goes on

	// The key that records are being added to:
	current []byte
	total   record.Value // a decimal
	// chunk has the records that are yet to be handed on.
	chunk *record.Chunk
}

// Pass is how a step that sorts records hands them on.
type Pass struct {
	Kept []int          // the fields that a record keeps
	Row  []record.Value // with room for all of one
	// Emit receives the records in order.
	Emit func(*record.Chunk) error
	// EmitFlawed receives one in Row that has no balance, so that the step's own fields are null.
	EmitFlawed func(origin record.Origin, flaw error) error
}

// Open returns a step that goes on from what was written back to a partition's state.
func (b Balance) Open(space KeySpace, state table.Ranger, pass Pass) (_ Step, err error) {
	s := &balances{Balance: b, space: space, state: state, pass: pass, windows: newWindows(b.Window)}
	s.chunk = record.NewChunk(len(pass.Row))
	if s.mark, err = loadWatermark(state, space); err != nil {
		return nil, err
	}
	s.sorter, err = sorter.Open(state)
	return s, err
}

// Add sorts each record by its group's key, its time and its origin. Its value is: int the size of the
// group's key | two ints, which are the Words of its origin | its fields.
func (s *balances) Add(c *record.Chunk, rows record.Rows) error {
	var at record.Value
	for _, row := range rows {
		i := int(row)
		if s.Time >= 0 {
			c.Vectors[s.Time].Load(i, &at)
		}
		s.key = append(c.AppendKey(s.key[:0], i, s.By), s.windows.in(at.Time(), c, i).packed...)
		s.value = codec.AppendInt(codec.AppendInt(codec.AppendInt(s.value[:0], len(s.key)), c.Files[i]), c.Lines[i])
		s.value = c.AppendInTransit(s.value, i, s.pass.Kept)
		s.key = c.Origin(i).AppendSortKey(at.AppendSortKey(s.key))
		s.sorter.Add(s.key, s.value)
	}
	return nil
}

func (s *balances) Full(budgetBytes int) bool { return s.sorter.Full(budgetBytes) }

func (s *balances) Flush(w table.Writer) { s.sorter.Flush(w) }

func (s *balances) Close(w table.Writer, budgetBytes int, end Ending) (done bool, err error) {
	if s.drained {
		return s.forget(w, budgetBytes, end.RecordTime.Add(-s.Remember))
	}
	s.drained, err = s.sorter.Drain(w, budgetBytes, func(key, value []byte) error { return s.take(w, key, value) })
	s.save(w)
	if err != nil {
		return false, err
	}
	defer s.sorter.Release()
	return false, s.emit()
}

// take adds a record to its total, and hands it on.
func (s *balances) take(w table.Writer, key, value []byte) error {
	row := s.pass.Row
	r := newReader(value)
	groupKey := key[:r.Int()]
	origin := record.OriginOf(uint64(r.Int()), uint64(r.Int()))
	if _, err := record.UnpackFields(r.Rest, row, s.pass.Kept); err != nil {
		return err
	}
	isCurrent := s.current != nil && bytes.Equal(s.current[entryPrefixBytes:], groupKey)
	if !isCurrent && s.Window != nil && !s.windowEnd(groupKey).After(s.mark.Horizon) {
		return s.emitFlawed(origin, fmt.Errorf("too_old: dated %s, and the balances of that time are no longer kept; "+
			"see balance.remember, and correct its before and after or write it off", row[s.Time]))
	}
	if !isCurrent {
		if err := s.load(w, groupKey); err != nil {
			return err
		}
	}
	total := plus(&s.total, &row[s.Amount])
	before, _ := s.typed(s.total) // it has been an after
	after, err := s.typed(total)
	if err != nil {
		return s.emitFlawed(origin, err)
	}
	s.total = total
	c := s.chunk
	if c.Len == c.Cap() {
		if err := s.emit(); err != nil {
			return err
		}
	}
	c.SetOrigin(c.Len, origin)
	for _, slot := range s.pass.Kept {
		c.Vectors[slot].Store(c.Len, &row[slot])
	}
	c.Vectors[s.Before].Store(c.Len, &before)
	c.Vectors[s.After].Store(c.Len, &after)
	c.Len++
	return nil
}

// emit hands on the records that have gathered, and makes room for more.
func (s *balances) emit() (err error) {
	c := s.chunk
	if c.Len > 0 {
		err = s.pass.Emit(c)
	}
	c.Reset(min(1+4*c.Len, record.RowsFor(len(c.Vectors))))
	return err
}

func (s *balances) emitFlawed(origin record.Origin, flaw error) error {
	if err := s.emit(); err != nil {
		return err
	}
	s.pass.Row[s.Before], s.pass.Row[s.After] = record.Value{}, record.Value{}
	return s.pass.EmitFlawed(origin, flaw)
}

// plus adds an int or a decimal to a decimal. A null is 0.
func plus(total, amount *record.Value) record.Value {
	sum := total.N + amount.N
	// A zero is left to udecimal, which decides what places it has.
	if total.Scale == amount.Scale && len(total.Text)+len(amount.Text) == 0 && (sum^total.N)&(sum^amount.N) >= 0 &&
		sum != math.MinInt64 && sum != 0 {
		return record.Value{Type: record.Decimal, N: sum, Scale: total.Scale}
	}
	return record.DecimalValue(total.Decimal().Add(amount.Decimal()))
}

func (s *balances) typed(total record.Value) (record.Value, error) {
	switch {
	case s.Type != record.Int:
		return total, nil
	case total.Scale == 0:
		return asInt(total)
	}
	whole := total.Decimal().Trunc(0)
	if !whole.Equal(total.Decimal()) {
		return record.Value{}, fmt.Errorf("the balance is %s, and the amount is now an int; make it a decimal",
			total.Decimal())
	}
	return asInt(record.DecimalValue(whole))
}

// windowEnd returns the end of the window in a group's key.
func (s *balances) windowEnd(groupKey []byte) time.Time {
	r := newReader(groupKey)
	for range s.By {
		r.value()
	}
	return r.span().end
}

// load makes a group the current one.
func (s *balances) load(w table.Writer, groupKey []byte) error {
	s.save(w)
	s.current = append(s.space.prefix(nil, table.StateBalances), groupKey...)
	s.total = record.Value{Type: record.Decimal}
	stored, err := s.state.Get(nil, s.current)
	if err != nil || len(stored) == 0 {
		return err
	}
	packed, err := balanceFormat.Open(stored)
	r := newReader(packed)
	total := r.value()
	s.total = record.DecimalValue(total.Decimal())
	return cmp.Or(err, r.Err(balanceFormat))
}

// save writes the current total, and leaves none current.
func (s *balances) save(w table.Writer) {
	if s.current != nil {
		w.Put(s.current, s.total.Pack([]byte{balanceFormat.Version}))
	}
	s.current = nil
}

// forget is one round of deleting the totals of the windows that end by a time. It looks at
// all of them, so it waits until that time has moved on by a good part of Remember.
func (s *balances) forget(w table.Writer, budgetBytes int, by time.Time) (done bool, err error) {
	if s.Window == nil || !by.After(s.mark.Horizon.Add(s.Remember/8)) {
		return true, nil
	}
	prefix := s.space.prefix(nil, table.StateBalances)
	from := slices.Concat(prefix, s.cursor)
	left := keysPerRound(budgetBytes)
	s.cursor = nil
	err = s.state.Range(from, table.End(prefix), false, func(key, _ []byte) error {
		if left == 0 {
			s.cursor = slices.Clone(key[entryPrefixBytes:])
			return table.ErrStop
		}
		if !s.windowEnd(key[entryPrefixBytes:]).After(by) {
			w.Delete(slices.Clone(key))
			left--
		}
		return nil
	})
	if s.cursor == nil {
		w.Put(s.space.watermarkKey(), watermarkFormat.Marshal(watermark{Horizon: by}))
	}
	return s.cursor == nil, err
}

// Export is like the function Export, for balances.
func (b Balance) Export(
	space KeySpace, state table.Reader, leading []record.Value, put func(key, value []byte, by []record.Value) error,
) error {
	mark, err := state.Get(nil, space.watermarkKey())
	if err == nil && len(mark) > 0 {
		err = put(space.watermarkKey(), mark, nil)
	}
	if err != nil {
		return err
	}
	by := make([]record.Value, len(b.By))
	prefix := append(space.prefix(nil, table.StateBalances), record.PackKey(leading)...)
	return state.Scan(prefix, func(key, value []byte) error {
		if err := unpackKey(key[entryPrefixBytes:], by); err != nil {
			return err
		}
		return put(key, value, by)
	})
}
