package collector

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/engine/plan"
	"example.com/weir/internal/record"
)

// checksummer works out the sums by which workers tell a true repeat from a conflict:
// one for each basis that remembered keys may have.
//
// A sum adds up a hash of each named value, and passes over nulls. So it does not
// depend on the order of columns, or on whether an empty one is there at all.
// Sums are stored, so how they are worked out must not change.
type checksummer struct {
	bases [][]summand
	sums  []uint64 // by basis, and then by row
}

type summand struct {
	slot  int
	seeds seeds
}

// seeds are drawn from the workflow's seed and a field's name.
type seeds struct{ low, high uint64 }

func newChecksummer(bases [][]plan.Compared, seed uint64) checksummer {
	var d checksummer
	for _, basis := range bases {
		var summands []summand
		for _, field := range basis {
			drawn := xxh3.HashString128Seed(field.Name, seed)
			summands = append(summands, summand{field.Slot, seeds{drawn.Lo, drawn.Hi}})
		}
		d.bases = append(d.bases, summands)
	}
	return d
}

// sum puts the sums of some rows in a slot for each basis. It has read all fields before it writes any.
func (d *checksummer) sum(c *record.Chunk, rows record.Rows, slots []int) {
	d.sums = slices.Grow(d.sums[:0], len(d.bases)*c.Len)[:len(d.bases)*c.Len]
	clear(d.sums)
	for n, summands := range d.bases {
		for _, s := range summands {
			s.seeds.addAll(d.sums[n*c.Len:][:c.Len], &c.Vectors[s.slot], rows)
		}
	}
	for n, slot := range slots {
		sums, tags, numbers := d.sums[n*c.Len:][:c.Len], c.Vectors[slot].Tags, c.Vectors[slot].Numbers()
		for i, sum := range sums {
			tags[i], numbers[i] = record.TagInt, int64(uint32(seeds{}.hash(sum, oddBits)))
		}
	}
}

// addAll adds the hash of each value to its row's sum.
func (s seeds) addAll(sums []uint64, field *record.Vector, rows record.Rows) {
	switch tag, same := field.SameTag(rows); {
	case same && tag.IsShort():
		numbers, unit := field.Numbers(), toPlaces[tag.Places()]
		for _, i := range rows {
			sums[i] += s.hashDigits(numbers[i], unit)
		}
		return
	case same && tag == record.TagSecond:
		numbers := field.Numbers()
		for _, i := range rows {
			sums[i] += s.hash(uint64(numbers[i]), 0)
		}
		return
	}
	var v record.Value
	tags, texts := field.Tags, field.Texts()
	for _, i := range rows {
		if text := texts[i]; tags[i] == record.TagString && len(text) <= wordsBytes && cap(text) >= wordsBytes {
			if low, high := words(text); !mayBeLongNumeral(low, high, len(text)) {
				sums[i] += s.hash(low, high)
				continue
			}
		}
		if !tags[i].IsNull() {
			field.Load(int(i), &v)
			sums[i] += s.hashValue(&v)
		}
	}
}

const (
	wordsBytes = 16
	oddBits    = 0x9e3779b97f4a7c15
)

// masks keep the first n bytes of two words, and toPlaces gives a number of n places 19.
var masks, toPlaces = func() (masks [wordsBytes + 1][2]uint64, toPlaces [20]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<(8*max(0, n-8)) - 1}
	}
	for n, power := len(toPlaces)-1, uint64(1); n >= 0; n, power = n-1, power*10 {
		toPlaces[n] = power
	}
	return masks, toPlaces
}()

// words reads short text, padded with zeros. It looks beyond the text, within its capacity.
func words(text []byte) (low, high uint64) {
	all, mask := text[:wordsBytes], &masks[len(text)]
	return binary.LittleEndian.Uint64(all) & mask[0], binary.LittleEndian.Uint64(all[8:]) & mask[1]
}

// mayBeLongNumeral rules out text that starts with neither a digit nor a minus, or that has only digits.
func mayBeLongNumeral(low, high uint64, length int) bool {
	const zeros, tops = 0x3030303030303030, 0xf0f0f0f0f0f0f0f0
	mask := &masks[length]
	return byte(low)-'-' <= '9'-'-' && ((low^zeros)&mask[0]|(high^zeros)&mask[1])&tops != 0
}

func (s seeds) hash(low, high uint64) uint64 {
	high, low = bits.Mul64(low^s.low, high^s.high)
	return high ^ low
}

// hashDigits takes a number's digits, and what gives it 19 places. So 1.5 and 1.50 have
// one hash, and 2.0 that of the int 2.
func (s seeds) hashDigits(n int64, unit uint64) uint64 {
	sign := n >> 63
	high, low := bits.Mul64(uint64((n^sign)-sign), unit)
	return s.hash(low, high^uint64(sign))
}

// hashValue takes any value but a null.
func (s seeds) hashValue(v *record.Value) uint64 {
	switch v.Type {
	case record.String:
		return s.hashText(shortNumeral(v.Text))
	case record.Int, record.Decimal:
		trimmed := v.Trimmed()
		if len(trimmed.Text) > 0 {
			return s.hashText(trimmed.Text)
		}
		return s.hashDigits(trimmed.N, toPlaces[trimmed.Scale])
	default:
		return s.hash(uint64(v.N), uint64(v.Nanos))
	}
}

func (s seeds) hashText(text []byte) uint64 {
	if len(text) > wordsBytes {
		return xxh3.HashSeed(text, s.low)
	}
	var padded [wordsBytes]byte
	return s.hash(words(append(padded[:0], text...)))
}
