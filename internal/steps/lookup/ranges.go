package lookup

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"example.com/weir/internal/formats/parse"
	"example.com/weir/internal/record"
)

// ranges is the rows of a file in which a key can have several: one for each range, or for each
// tier within that. They are sorted by key, range and line, so a binary search finds them.
type ranges struct {
	data    []byte // each row as: from | to | values, where an open bound is null
	rows    []rangeRow
	starts  []int32 // in rows, by the number of a key; and then the end
	columns []int   // 0, 1, ... for each value
	// If all bounds are like one value but for their N, as whole seconds and ints are,
	// numbers has those of each row. An open one is then the least or the greatest int.
	like    record.Value
	numbers [][2]int64
}

type rangeRow struct {
	offset    uint32
	key, line int32
}

// Rows is what a record has found in a table with ranges or tiers.
type Rows struct {
	of   *ranges
	rows []rangeRow
}

// Len is 0 if nothing was found.
func (r Rows) Len() int { return len(r.rows) }

// Read fills values from one of the rows. Their text then points into the table.
func (r Rows) Read(i int, values []record.Value) {
	_, _, packed := r.of.bounds(r.rows[i])
	_, _ = record.UnpackFields(packed, values, r.of.columns) // rangeTable has packed them
}

// FindRows is like Find, for a table with ranges or tiers. It returns the rows whose range holds a value.
// A prefix that has no such row gives way to a shorter one. With no ranges, at is nil.
func (t *Table) FindRows(key []byte, textBytes int, at *record.Value) Rows {
	if at != nil && at.Type == record.Null {
		return Rows{}
	}
	for _, length := range slices.Backward(t.lengths) {
		if length > textBytes {
			continue
		}
		slot, _ := t.probe(key[:len(key)-textBytes+length])
		if t.tags[slot] == 0 {
			continue
		}
		_, number := t.rowAt(t.places[slot])
		if rows := t.ranges.find(number, at); rows.Len() > 0 {
			return rows
		}
	}
	return Rows{}
}

// find is FindRows for the key with a packed number.
func (r *ranges) find(packed []byte, at *record.Value) Rows {
	var number record.Value
	_, _ = number.Unpack(packed) // rangeTable has packed it
	start, end := r.starts[number.N], r.starts[number.N+1]
	rows := r.rows[start:end]
	switch {
	case at == nil:
	case r.numbers != nil && r.isLike(at):
		first, end := holdingNumber(r.numbers[start:end], at.N)
		rows = rows[first:end]
	default:
		rows = r.holding(rows, at)
	}
	return Rows{r, rows}
}

func (r *ranges) isLike(v *record.Value) bool {
	return v.Type == r.like.Type && v.Scale == r.like.Scale && v.Nanos == 0 && len(v.Text) == 0 &&
		v.Type != record.Float && v.N > math.MinInt64 && v.N < math.MaxInt64
}

// noteNumbers fills numbers, if it can.
func (r *ranges) noteNumbers() {
	numbers := make([][2]int64, len(r.rows))
	for i, row := range r.rows {
		from, to, _ := r.bounds(row)
		numbers[i] = [2]int64{math.MinInt64, math.MaxInt64}
		for side, bound := range []*record.Value{&from, &to} {
			if bound.Type == record.Null {
				continue
			}
			if r.like.Type == record.Null {
				r.like = *bound
			}
			if !r.isLike(bound) {
				return
			}
			numbers[i][side] = bound.N
		}
	}
	r.numbers = numbers
}

// holdingNumber is like holding, and returns where those rows start and end.
func holdingNumber(bounds [][2]int64, at int64) (start, end int) {
	end = sort.Search(len(bounds), func(i int) bool { return bounds[i][0] > at })
	if end == 0 || bounds[end-1][1] <= at {
		return 0, 0
	}
	start = end - 1
	for start > 0 && bounds[start-1][0] == bounds[start][0] {
		start--
	}
	return start, end
}

// holding returns those of a key's rows whose range holds a value.
func (r *ranges) holding(rows []rangeRow, at *record.Value) []rangeRow {
	end := sort.Search(len(rows), func(i int) bool {
		from, _, _ := r.bounds(rows[i])
		return compareFrom(&from, at) > 0
	})
	if end == 0 {
		return nil
	}
	if _, to, _ := r.bounds(rows[end-1]); to.Type != record.Null && record.Compare(&to, at) <= 0 {
		return nil
	}
	start := end - 1
	for start > 0 && r.compareStarts(rows[start-1], rows[start]) == 0 {
		start--
	}
	return rows[start:end]
}

func (r *ranges) bounds(row rangeRow) (from, to record.Value, values []byte) {
	values, _ = from.Unpack(r.data[row.offset:]) // rangeTable has packed them
	values, _ = to.Unpack(values)
	return from, to, values
}

// compareFrom puts an open bound first.
func compareFrom(a, b *record.Value) int {
	if a.Type == record.Null || b.Type == record.Null {
		return cmp.Compare(a.Type, b.Type)
	}
	return record.Compare(a, b)
}

func (r *ranges) compareStarts(a, b rangeRow) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	x, _, _ := r.bounds(a)
	y, _, _ := r.bounds(b)
	return compareFrom(&x, &y)
}

// compareUpTo puts the tier that has none last.
func (r *ranges) compareUpTo(a, b rangeRow) int {
	var upTo [2]record.Value
	for i, row := range []rangeRow{a, b} {
		_, _, values := r.bounds(row)
		_, _ = upTo[i].Unpack(values) // as in bounds
	}
	if upTo[0].Type == record.Null || upTo[1].Type == record.Null {
		return -compareFrom(&upTo[0], &upTo[1])
	}
	return record.Compare(&upTo[0], &upTo[1])
}

// rangeTable reads a file that has ranges or tiers.
func (p *parser) rangeTable(hash string) (*Table, error) {
	t := newTable(hash, 1, 0)
	r := &ranges{}
	t.ranges = r
	for i := range p.Format.Fields {
		r.columns = append(r.columns, i)
	}
	var packed []byte
	keys := spellings{first: map[uint64]rangeRow{}}
	err := p.eachRow(func(row *row) error {
		var bounds [2]record.Value
		copy(bounds[:], row.bounds)
		from, to := &bounds[0], &bounds[1]
		if len(r.data) > math.MaxUint32 {
			return errTooLarge
		}
		if from.Type != record.Null && to.Type != record.Null && record.Compare(from, to) >= 0 {
			return fmt.Errorf("the range from %s to %s holds nothing; "+
				"a range takes in its %s, and stops short of its %s",
				from, to, p.Bounds[0].From, p.Bounds[1].From)
		}
		if err := p.note(t, row); err != nil {
			return err
		}
		number := record.Value{Type: record.Int, N: int64(t.rows)}
		packed = number.Pack(packed[:0])
		taken, isNew := t.insert(row.key, len(row.prefix), packed)
		if !isNew {
			number = taken[0]
		}
		r.rows = append(r.rows, rangeRow{uint32(len(r.data)), int32(number.N), int32(row.line)})
		if isNew && (p.Tiers || len(p.Bounds) == 1) {
			keys.see(row, r.rows[len(r.rows)-1])
		}
		r.data = record.AppendFields(to.Pack(from.Pack(r.data)), row.values, r.columns)
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(r.rows, func(a, b rangeRow) int {
		order := r.compareStarts(a, b)
		if order == 0 && p.Tiers && p.Fetch != nil { // a database's rows have no order of their own
			order = r.compareUpTo(a, b)
		}
		return cmp.Or(order, cmp.Compare(a.line, b.line))
	})
	for i, row := range r.rows {
		if err := p.checkRow(r, i); err != nil {
			return nil, &parse.Error{Line: int64(row.line), Reason: err.Error()}
		}
		if int(row.key) == len(r.starts) {
			r.starts = append(r.starts, int32(i))
		}
	}
	r.starts = append(r.starts, int32(len(r.rows)))
	r.noteNumbers()
	return t, keys.check(r, p.Tiers)
}

// checkRow checks a sorted row against the one before it.
func (p *parser) checkRow(r *ranges, i int) error {
	row := r.rows[i]
	from, to, _ := r.bounds(row)
	var before rangeRow
	var earlierTo record.Value
	sameKey := i > 0 && r.rows[i-1].key == row.key
	if sameKey {
		before = r.rows[i-1]
		_, earlierTo, _ = r.bounds(before)
	}
	sameRange := sameKey && r.compareStarts(before, row) == 0 && compareFrom(&to, &earlierTo) == 0
	hasTo := len(p.Bounds) == 2
	if sameKey && !sameRange && hasTo && (earlierTo.Type == record.Null || compareFrom(&from, &earlierTo) < 0) {
		return fmt.Errorf("its range overlaps that of line %d, which has the same key; "+
			"end the earlier range where the later one starts", before.line)
	}
	if !sameRange && !p.Tiers {
		return nil
	}
	values, earlier := make([]record.Value, len(r.columns)), make([]record.Value, len(r.columns))
	Rows{r, r.rows}.Read(i, values)
	if sameRange {
		Rows{r, r.rows}.Read(i-1, earlier)
	}
	switch {
	case !p.Tiers && !slices.EqualFunc(values, earlier, sameText):
		return fmt.Errorf("its range overlaps that of line %d, which has the same key and other values; "+
			"keep one of them", before.line)
	case !p.Tiers:
		return nil
	case !sameRange:
		return CheckTier(nil, values)
	}
	return CheckTier(earlier, values)
}

// CheckTier checks a tier's up_to, price and flat, against the tier before it unless that is nil.
func CheckTier(before, tier []record.Value) error {
	upTo := &tier[0]
	switch {
	case tier[1].Type == record.Null && tier[2].Type == record.Null:
		return errors.New("a tier has neither a price nor a flat fee; if it is free, give it the price 0")
	case upTo.Type != record.Null && upTo.Decimal().IsNeg():
		return fmt.Errorf("a tier's up_to is %s, which is below 0", upTo)
	case before == nil:
	case before[0].Type == record.Null:
		return errors.New("the tiers are out of order: one follows the tier with no up_to, which must be the last")
	case upTo.Type != record.Null && record.Compare(upTo, &before[0]) <= 0:
		return fmt.Errorf("the tiers are out of order: up_to %s follows %s, and each must be above the last",
			upTo, before[0])
	}
	return nil
}
