package lookup

import (
	"encoding/binary"
	"slices"

	"example.com/weir/internal/base/simd"
	"example.com/weir/internal/record"
)

// Finder looks up the rows of chunks in a table. It is for one goroutine.
//
// It takes all rows through each step of a search before the next, so
// that the processor waits for the table's memory for many at once.
type Finder struct {
	table    *Table
	match    []int
	text, at int // slots, or -1

	keys    record.Keys
	found   []bool
	probes  []probe
	slots   []int32
	values  []record.Value
	touched byte // keeps a prefetch from being optimised away
}

// probe is a row's search for its longest prefix that the filter lets through.
type probe struct {
	row, key uint16 // in the chunk, and in keys
	size     int32  // of the key with that prefix
	place    uint32
}

// NewFinder takes the slots of the exact keys, of the text to find a prefix of, and
// of the value that a range must hold. The last two are -1 for none.
func (t *Table) NewFinder(match []int, text, at int) *Finder {
	return &Finder{table: t, match: match, text: text, at: at}
}

// Find fills the values of most rows that have a match, and reports by row which those are.
// It leaves those with a null in a key, and the few whose first candidate is no match.
func (f *Finder) Find(c *record.Chunk, rows record.Rows, values []record.Vector) (found []bool) {
	t := f.table
	f.found = slices.Grow(f.found[:0], c.Len)[:c.Len]
	clear(f.found)
	f.values = slices.Grow(f.values[:0], len(values))[:len(values)]
	f.packKeys(c, rows)
	f.chooseSlots()
	simd.Prefetch(t.places, f.slots, 1)
	for n, slot := range f.slots {
		place := t.places[slot]
		f.probes[n].place = place
		f.touched += t.chunks[place>>chunkBits][place%(1<<chunkBits)]
	}
	for _, p := range f.probes {
		if !f.read(c, p) {
			continue
		}
		f.found[p.row] = true
		for field := range values {
			values[field].Store(int(p.row), &f.values[field])
		}
	}
	return f.found
}

// packKeys begins a probe for each row, with the size of its text.
func (f *Finder) packKeys(c *record.Chunk, rows record.Rows) {
	f.keys.Reset()
	f.probes = f.probes[:0]
	for _, i := range rows {
		hasNull := f.at >= 0 && c.Vectors[f.at].Tags[i].IsNull()
		for _, slot := range f.match {
			hasNull = hasNull || c.Vectors[slot].Tags[i].IsNull()
		}
		if hasNull || (f.text >= 0 && c.Vectors[f.text].Tags[i] != record.TagString) {
			continue
		}
		var text []byte
		if f.text >= 0 {
			text = c.Vectors[f.text].Texts()[i]
		}
		f.probes = append(f.probes, probe{row: i, key: uint16(f.keys.Len()), size: int32(len(text))})
		f.keys.Add(c, int(i), f.match, text)
	}
}

// chooseSlots keeps the probes that have a candidate, and notes its slot.
func (f *Finder) chooseSlots() {
	t, probes, slots := f.table, f.probes[:0], f.slots[:0]
	for _, p := range f.probes {
		key := f.keys.At(int(p.key))
		exact := len(key) - int(p.size)
		low, high := binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:shortKey])
		for n := len(t.lengths) - 1; n >= 0; n-- {
			size := exact + t.lengths[n]
			if size > len(key) {
				continue
			}
			hash := hashShort(low, high, min(size, shortKey))
			if size > shortKey {
				hash = hashKey(key[:size])
			}
			if word, set := t.filterOf(hash); *word&set != set {
				continue
			}
			if slot := t.firstWithTag(hash); slot >= 0 {
				p.size = int32(size)
				probes, slots = append(probes, p), append(slots, int32(slot))
				break
			}
		}
	}
	f.probes, f.slots = probes, slots
}

// read puts the values of a probe's candidate in f.values, if that is a match.
func (f *Finder) read(c *record.Chunk, p probe) bool {
	t := f.table
	stored, packed := t.rowAt(p.place)
	if string(stored) != string(f.keys.At(int(p.key))[:p.size]) {
		return false
	}
	if f.at < 0 {
		_, _ = record.UnpackFields(packed, f.values, t.columns) // insert has packed them
		return true
	}
	var at record.Value
	c.Vectors[f.at].Load(int(p.row), &at)
	rows := t.ranges.find(packed, &at)
	if rows.Len() > 0 {
		rows.Read(0, f.values)
	}
	return rows.Len() > 0
}
