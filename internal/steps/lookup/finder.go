package lookup

import (
	"slices"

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
	open    []probe
	values  []record.Value
	touched byte // keeps a prefetch from being optimised away
}

// probe is a row's search.
type probe struct {
	row, key  uint16 // in the chunk, and in keys
	textBytes int32
	place     uint32
	hash      uint64
}

// NewFinder takes the slots of the exact keys, of the text to find a prefix of, and
// of the value that a range must hold. The last two are -1 for none.
func (t *Table) NewFinder(match []int, text, at int) *Finder {
	return &Finder{table: t, match: match, text: text, at: at}
}

// Find fills the values of the rows that have a match, and reports by row which those are.
// A row with a null in a key has none.
func (f *Finder) Find(c *record.Chunk, rows record.Rows, values []record.Vector) (found []bool) {
	f.begin(c, rows)
	f.values = slices.Grow(f.values[:0], len(values))[:len(values)]
	for _, length := range slices.Backward(f.table.lengths) {
		f.probe(int32(length))
		for i := range f.probes {
			p := &f.probes[i]
			f.found[p.row] = f.read(c, p, f.keyOf(p, int32(length)))
			if !f.found[p.row] {
				f.open = append(f.open, *p)
				continue
			}
			for field := range values {
				values[field].Store(int(p.row), &f.values[field])
			}
		}
	}
	return f.found
}

// begin packs the keys, and opens a search for each.
func (f *Finder) begin(c *record.Chunk, rows record.Rows) {
	f.found = slices.Grow(f.found[:0], c.Len)[:c.Len]
	clear(f.found)
	f.keys.Reset()
	f.open = f.open[:0]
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
		f.open = append(f.open, probe{row: i, key: uint16(f.keys.Len()), textBytes: int32(len(text))})
		f.keys.Add(c, int(i), f.match, text)
	}
}

func (f *Finder) keyOf(p *probe, length int32) []byte {
	key := f.keys.At(int(p.key))
	return key[:len(key)-int(p.textBytes-length)]
}

// probe moves the open searches that may have a prefix of some length to probes.
func (f *Finder) probe(length int32) {
	t := f.table
	for i := range f.open {
		if p := &f.open[i]; p.textBytes >= length {
			p.hash = hashKey(f.keyOf(p, length))
		}
	}
	open, probes := f.open[:0], f.probes[:0]
	for _, p := range f.open {
		slot := -1
		if p.textBytes >= length {
			slot = t.firstWithTag(p.hash)
		}
		if slot < 0 {
			open = append(open, p)
			continue
		}
		p.place = uint32(slot)
		probes = append(probes, p)
	}
	for i := range probes {
		p := &probes[i]
		p.place = t.places[p.place]
		f.touched += t.chunks[p.place>>chunkBits][p.place%(1<<chunkBits)]
	}
	f.open, f.probes = open, probes
}

// read puts the values of a search's match in f.values, and reports whether there is one.
func (f *Finder) read(c *record.Chunk, p *probe, key []byte) bool {
	t := f.table
	stored, packed := t.rowAt(p.place)
	if string(stored) != string(key) { // another key with its tag
		slot, _ := t.probe(key)
		if t.tags[slot] == 0 {
			return false
		}
		_, packed = t.rowAt(t.places[slot])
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
