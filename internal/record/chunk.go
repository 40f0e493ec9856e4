package record

import (
	"encoding/binary"
)

// ChunkRows is the most rows that a Chunk has. Its vectors then stay in the processor's cache.
const ChunkRows = 1024

// Rows picks some rows of a Chunk, in ascending order.
type Rows []uint16

// Without appends to dst the rows that are not among some of them.
func (r Rows) Without(some, dst Rows) Rows {
	if len(some) == len(r) {
		return dst
	}
	for len(some) > 0 {
		if r[0] == some[0] {
			some = some[1:]
		} else {
			dst = append(dst, r[0])
		}
		r = r[1:]
	}
	return append(dst, r...)
}

var allRows = func() (all Rows) {
	for i := range uint16(ChunkRows) {
		all = append(all, i)
	}
	return all
}()

// Chunk is some rows, held as a Vector for each slot. A loop over one vector does
// one kind of work, which costs much less than going through a row's fields in turn.
type Chunk struct {
	Len     int
	Vectors []Vector
	// The Words of each row's origin.
	Files, Lines []int64

	text      []byte // see Keep
	keptBytes int
}

// NewChunk returns a chunk with no rows, and no room for any.
func NewChunk(slots int) *Chunk { return &Chunk{Vectors: make([]Vector, slots)} }

// RowsFor returns how many rows a chunk should have if they have that many slots.
func RowsFor(slots int) int {
	const mostValues = 32 * ChunkRows
	return max(1, min(ChunkRows, mostValues/max(1, slots)))
}

// Reset empties the chunk, and makes room for some rows. What its vectors held may or may not stay.
func (c *Chunk) Reset(rows int) {
	c.Len, c.text, c.keptBytes = 0, c.text[:0], 0
	if rows <= c.Cap() {
		return
	}
	c.Files, c.Lines = make([]int64, rows), make([]int64, rows)
	for i := range c.Vectors {
		c.Vectors[i].Fit(rows)
	}
}

// Cap is how many rows there is room for.
func (c *Chunk) Cap() int { return len(c.Lines) }

// All picks every row. The result must not be changed.
func (c *Chunk) All() Rows { return allRows[:c.Len:c.Len] }

// Origin returns a row's origin.
func (c *Chunk) Origin(i int) Origin { return OriginOf(uint64(c.Files[i]), uint64(c.Lines[i])) }

// SetOrigin reverses Origin.
func (c *Chunk) SetOrigin(i int, o Origin) {
	file, line := o.Words()
	c.Files[i], c.Lines[i] = int64(file), int64(line)
}

// Load fills a row, which may have fewer slots than the chunk.
func (c *Chunk) Load(i int, row []Value) {
	for slot := range row {
		c.Vectors[slot].Load(i, &row[slot])
	}
}

// Store sets one slot of a row, and copies its text.
func (c *Chunk) Store(i, slot int, v *Value) { c.StoreIn(&c.Vectors[slot], i, v) }

// StoreIn is like Store, for a vector that goes with the chunk.
func (c *Chunk) StoreIn(to *Vector, i int, v *Value) {
	to.Store(i, v)
	if len(v.Text) > 0 {
		to.texts[i] = c.Keep(v.Text)
	}
}

// Clear makes some slots null in every row.
func (c *Chunk) Clear(from, to int) {
	for slot := from; slot < to; slot++ {
		clear(c.Vectors[slot].Tags)
	}
}

// Keep returns a copy of some text that lasts until Reset.
func (c *Chunk) Keep(text []byte) []byte {
	if cap(c.text)-len(c.text) < len(text)+shortText {
		c.text = make([]byte, 0, max(2*cap(c.text), 2*(len(text)+shortText)))
	}
	start := len(c.text)
	c.text = append(c.text, text...)
	c.keptBytes += len(text)
	return c.text[start:]
}

// KeptBytes is how much text Keep has copied.
func (c *Chunk) KeptBytes() int { return c.keptBytes }

// AppendKey is the function AppendKey, for one row.
func (c *Chunk) AppendKey(dst []byte, i int, slots []int) []byte {
	return c.appendFields(dst, i, slots, asKey)
}

// AppendFields is the function AppendFields, for one row.
func (c *Chunk) AppendFields(dst []byte, i int, slots []int) []byte {
	return c.appendFields(dst, i, slots, asField)
}

// AppendInTransit is the function AppendInTransit, for one row.
func (c *Chunk) AppendInTransit(dst []byte, i int, slots []int) []byte {
	return c.appendFields(dst, i, slots, inTransit)
}

func (c *Chunk) appendFields(dst []byte, i int, slots []int, as packing) []byte {
	for _, slot := range slots {
		v, at := &c.Vectors[slot], len(dst)
		switch tag := v.Tags[i]; {
		case tag == TagNull:
			dst = append(dst, tagNull)
			continue
		case cap(dst)-at <= wordsBytes:
		case tag == TagString:
			if text := v.texts[i]; len(text) <= wordsBytes && cap(text) >= wordsBytes {
				to := dst[at : at+1+wordsBytes]
				to[0] = tagString + byte(len(text))
				*(*[wordsBytes]byte)(to[1:]) = [wordsBytes]byte(text[:wordsBytes])
				dst = dst[:at+1+len(text)]
				continue
			}
		case tag == TagInt:
			word, size := zigzag(v.numbers[i])
			to := dst[at : at+1+wordsBytes]
			to[0] = tagInt + byte(size)
			binary.LittleEndian.PutUint64(to[1:], word)
			dst = dst[:at+1+size]
			continue
		}
		var value Value
		v.Load(i, &value)
		if value.Type == Null || value.Type == Decimal {
			dst = value.packField(dst, as)
		} else {
			dst = value.Pack(dst)
		}
	}
	return dst
}

// Text up to this long is copied as one block of fixed size, by looking beyond it within its capacity.
const wordsBytes = 16

// SharesMemory reports whether two texts were cut from one array. It may miss that if a capacity was cut too.
func SharesMemory(a, b []byte) bool {
	return cap(a) > 0 && cap(b) > 0 && &a[:cap(a)][cap(a)-1] == &b[:cap(b)][cap(b)-1]
}
