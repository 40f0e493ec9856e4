package collector

import (
	"encoding/binary"
	"math/bits"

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

// appendSums appends four bytes for each basis, as a frame.Trailer has them.
func (d *checksummer) appendSums(sums []byte, row []record.Value) []byte {
	for _, summands := range d.bases {
		sum, rest := sumCommon(summands, row)
		for len(rest) > 0 {
			sum += rest[0].seeds.hashValue(&row[rest[0].slot])
			var more uint64
			more, rest = sumCommon(rest[1:], row)
			sum += more
		}
		sums = binary.LittleEndian.AppendUint32(sums, uint32(seeds{}.hash(sum, oddBits)))
	}
	return sums
}

// sumCommon adds up short texts and exact numbers, and stops at any other value.
// It runs for every record, so it makes no call, which would cost more than the work.
func sumCommon(summands []summand, row []record.Value) (sum uint64, rest []summand) {
	for i := range summands {
		s := &summands[i]
		v := &row[s.slot]
		switch length := len(v.Text); {
		case length == 0 && (v.Type == record.Int || v.Type == record.Decimal):
			sum += s.seeds.hashExact(v)
		case v.Type == record.String && length <= wordsBytes && cap(v.Text) >= wordsBytes:
			low, high := words(v.Text)
			if mayBeLongNumeral(low, high, length) {
				return sum, summands[i:]
			}
			sum += s.seeds.hash(low, high)
		case v.Type != record.Null:
			return sum, summands[i:]
		}
	}
	return sum, nil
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

// mayBeLongNumeral rules out text that starts with a letter, or that has only digits.
func mayBeLongNumeral(low, high uint64, length int) bool {
	const zeros, tops = 0x3030303030303030, 0xf0f0f0f0f0f0f0f0
	mask := &masks[length]
	return byte(low) <= '9' && ((low^zeros)&mask[0]|(high^zeros)&mask[1])&tops != 0
}

func (s seeds) hash(low, high uint64) uint64 {
	high, low = bits.Mul64(low^s.low, high^s.high)
	return high ^ low
}

// hashExact gives 1.5 and 1.50 one hash, and 2.0 that of the int 2.
func (s seeds) hashExact(v *record.Value) uint64 {
	sign := v.N >> 63
	high, low := bits.Mul64(uint64((v.N^sign)-sign), toPlaces[v.Scale])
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
		return s.hashExact(&trimmed)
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
