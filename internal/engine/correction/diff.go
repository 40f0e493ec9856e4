package correction

import (
	"bytes"
	"context"
	"encoding/binary"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/connect/sink"
	"example.com/weir/internal/engine/catalog"
	"example.com/weir/internal/engine/history"
	"example.com/weir/internal/record"
)

// version is a batch's rows, as they stood or as they have come out again.
type version struct {
	*catalog.Batch
	reader  *history.Reader
	sign    int64
	outputs []history.Output
	targets []*target // by output
	sums    []rowSum  // likewise

	unsent  []unsent
	instead map[int]history.Stream // those of them that have an output's rows
}

// rowSum is the same for the same rows in any order.
type rowSum struct {
	rows      int64
	low, high uint64
}

// diff is how a pass's rows differ from those that stood.
type diff struct {
	targets  targets
	versions []*version

	// changed has the batches in which each target's rows may differ. No others are compared.
	changed map[*target]map[uint64]bool
}

func (d *diff) load(reader *history.Reader, b *catalog.Batch, sign int64) (*version, error) {
	journal, err := journalOf(reader, b)
	if err != nil {
		return nil, err
	}
	v := &version{
		Batch: b, reader: reader, sign: sign, outputs: journal.Outputs,
		targets: d.targets.of(b.Number, journal.Outputs), instead: map[int]history.Stream{},
	}
	if sign < 0 {
		if err := d.loadUnsent(v); err != nil {
			return nil, err
		}
	}
	v.sums = make([]rowSum, len(v.outputs))
	d.versions = append(d.versions, v)
	return v, v.eachRow(func(output int, packed []byte) error {
		sum, hash := &v.sums[output], xxh3.Hash128(packed)
		sum.rows, sum.low, sum.high = sum.rows+1, sum.low+hash.Lo, sum.high+hash.Hi
		return nil
	})
}

func (v *version) eachRow(visit func(output int, packed []byte) error) error {
	for output, stream := range v.instead {
		err := v.reader.EachRowOf(stream, v.History, func(packed []byte) error { return visit(output, packed) })
		if err != nil {
			return err
		}
	}
	return v.reader.Each(v.Number, history.Rows, v.History, func(entry []byte) error {
		output, packed, err := history.SplitRow(entry, len(v.outputs))
		if _, elsewhere := v.instead[output]; err != nil || elsewhere {
			return err
		}
		return visit(output, packed)
	})
}

// compare notes the targets in which two versions of a batch differ. The correction's own batch has only one.
func (d *diff) compare(was, now *version) {
	for _, pair := range [][2]*version{{was, now}, {now, was}} {
		one, other := pair[0], pair[1]
		for i, t := range one.targets {
			j := slices.Index(other.targets, t)
			same := j >= 0 && one.sums[i] == other.sums[j] && sameColumns(one.outputs[i], other.outputs[j])
			if same || one.sums[i].rows == 0 {
				continue
			}
			if d.changed[t] == nil {
				d.changed[t] = map[uint64]bool{}
			}
			d.changed[t][now.Number] = true
		}
	}
}

// findColumns follows all comparing. Those of the newest rows come first.
func (d *diff) findColumns() {
	for _, v := range slices.Backward(d.versions) {
		for i, t := range v.targets {
			if v.sums[i].rows > 0 && d.changed[t][v.Number] {
				t.addColumns(v.outputs[i])
			}
		}
	}
}

func sameColumns(a, b history.Output) bool {
	return reflect.DeepEqual(a.Columns, b.Columns) && reflect.DeepEqual(a.Fields, b.Fields)
}

// hasChanged reports whether any rows of a batch may differ.
func (d *diff) hasChanged(batch uint64) bool {
	return slices.ContainsFunc(d.targets.all, func(t *target) bool { return d.changed[t][batch] })
}

// slots returns the columns of a target's rows, and then any key and time to run at.
func (t *target) slots() []history.Column {
	if t.Named {
		return t.Columns
	}
	return slices.Concat(t.Columns, t.Fields)
}

// loose is how many of a target's first columns do not tell its rows apart: a reject's id depends on its partition.
func (t *target) loose() int {
	if t.Listing && len(t.Columns) > 0 && t.Columns[0].Name == "id" {
		return 1
	}
	return 0
}

// A row is sorted as:
//
//	key    its target's index (2) | the sort keys of what tells it apart
//	value  those values, packed | 0 if it stood, or else 1 | its loose values | the size of those (1)

// sortInto adds the rows that may differ.
func (d *diff) sortInto(ctx context.Context, rows *sorted) error {
	var key, value []byte
	for _, v := range d.versions {
		if !d.hasChanged(v.Number) {
			continue
		}
		converters, indexes := make([]*converter, len(v.outputs)), make([]int, len(v.outputs))
		for i, t := range v.targets {
			if v.sums[i].rows > 0 && d.changed[t][v.Number] {
				converters[i], indexes[i] = newConverter(v.outputs[i], t.slots()), slices.Index(d.targets.all, t)
			}
		}
		err := v.eachRow(func(output int, packed []byte) error {
			if converters[output] == nil {
				return nil
			}
			row, err := converters[output].convert(packed)
			if err != nil {
				return err
			}
			loose := v.targets[output].loose()
			key = appendSortKey(binary.BigEndian.AppendUint16(key[:0], uint16(indexes[output])), row[loose:])
			value = append(pack(value[:0], row[loose:]), byte(max(0, v.sign)))
			size := len(value)
			value = pack(value, row[:loose])
			value = append(value, byte(len(value)-size))
			return rows.add(ctx, key, value)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// signedRow is one that differs, with its target's slots. It is valid only during a call.
type signedRow struct {
	target int
	sign   int64
	packed []byte
}

// eachSigned visits the rows that differ. All that are taken back come first, so that a reader
// who goes by a row's key is left with the new one.
func (p *pass) eachSigned(ctx context.Context, d *diff, visit func(signedRow) error) error {
	if len(d.changed) == 0 {
		return nil
	}
	rows, err := p.openSorted(ctx, "rows")
	if err != nil {
		return err
	}
	defer rows.close()
	added, err := p.openSorted(ctx, "added rows")
	if err != nil {
		return err
	}
	defer added.close()
	if err := d.sortInto(ctx, rows); err != nil {
		return err
	}
	n := netter{visit: func(key []byte, row signedRow) error {
		if row.sign > 0 {
			return added.add(ctx, key, row.packed)
		}
		return visit(row)
	}}
	if err := rows.each(ctx, n.take); err != nil {
		return err
	}
	if err := n.endRun(); err != nil {
		return err
	}
	return added.each(ctx, func(key, packed []byte) error { return visit(signedRow{targetOf(key), 1, packed}) })
}

func targetOf(key []byte) int { return int(binary.BigEndian.Uint16(key)) }

// netter takes sorted rows, and sets those that stood against the new ones that are like them, which follow.
type netter struct {
	visit func(key []byte, row signedRow) error

	// Of the rows that are alike:
	key, packed []byte
	stood       int64
	loose       [][]byte // of those that stood, if they have any
}

func (n *netter) take(key, value []byte) error {
	end := len(value) - 1
	start := end - int(value[end])
	packed, isNew, loose := value[:start-1], value[start-1] == 1, value[start:end]
	if !bytes.Equal(key, n.key) || !bytes.Equal(packed, n.packed) {
		if err := n.endRun(); err != nil {
			return err
		}
		n.key, n.packed = append(n.key[:0], key...), append(n.packed[:0], packed...)
	}
	switch {
	case !isNew && len(loose) > 0:
		n.stood, n.loose = n.stood+1, append(n.loose, slices.Clone(loose))
	case !isNew:
		n.stood++
	case n.stood > 0:
		n.stood--
	default:
		return n.emit(1, loose)
	}
	return nil
}

func (n *netter) emit(sign int64, loose []byte) error {
	packed := n.packed
	if len(loose) > 0 {
		packed = slices.Concat(loose, packed)
	}
	return n.visit(n.key, signedRow{targetOf(n.key), sign, packed})
}

func (n *netter) endRun() (err error) {
	for ; err == nil && n.stood > 0; n.stood-- {
		var loose []byte
		if n.loose != nil {
			loose = n.loose[n.stood-1]
		}
		err = n.emit(-1, loose)
	}
	n.loose = nil
	return err
}

// signColumn has a name that none of some others has.
func signColumn(others []history.Column) history.Column {
	name := sink.SignName(func(name string) bool { return indexOf(others, name) >= 0 })
	return history.Column{Name: name, Type: record.Int}
}
