package collect

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"example.com/weir/internal/plan"
	"example.com/weir/internal/record"
)

// digester works out the sums by which workers tell a true repeat from a conflict:
// one for each basis that remembered keys may have.
//
// A sum adds up a hash of each named value, and passes over nulls. So it does not
// depend on the order of columns, or on whether an empty one is there at all.
// Sums are stored, so how they are worked out must not change.
type digester struct {
	bases [][]summand
	sums  []byte
}

type summand struct {
	slot int
	seed uint64 // of the workflow and the field's name
}

func newDigester(bases [][]plan.Compared, seed uint64) digester {
	d := digester{sums: make([]byte, 0, 64)}
	for _, basis := range bases {
		var summands []summand
		for _, field := range basis {
			summands = append(summands, summand{field.Slot, xxh3.HashStringSeed(field.Name, seed)})
		}
		d.bases = append(d.bases, summands)
	}
	return d
}

// digest returns four bytes for each basis. They are valid until the next call.
func (d *digester) digest(row []record.Value) []byte {
	d.sums = d.sums[:0]
	for _, summands := range d.bases {
		var sum uint64
		for _, s := range summands {
			switch v := &row[s.slot]; v.Type {
			case record.Null:
			case record.String:
				sum += xxh3.HashSeed(shortNumeral(v.Text), s.seed)
			case record.Decimal:
				sum += hashDecimal(v, s.seed)
			default:
				sum += hashNumber(v.N, uint64(v.Nanos), s.seed)
			}
		}
		d.sums = binary.LittleEndian.AppendUint32(d.sums, uint32(sum))
	}
	return d.sums
}

// hashDecimal gives 1.5 and 1.50 one hash, and 2.0 that of the int 2.
func hashDecimal(v *record.Value, seed uint64) uint64 {
	if len(v.Text) > 0 {
		trimmed := v.Trimmed()
		if len(trimmed.Text) > 0 {
			return xxh3.HashSeed(trimmed.Text, seed)
		}
		return hashNumber(trimmed.N, uint64(trimmed.Scale), seed)
	}
	n, places := v.N, uint64(v.Scale)
	for places > 0 && n%10 == 0 {
		n /= 10
		places--
	}
	return hashNumber(n, places, seed)
}

func hashNumber(n int64, fraction, seed uint64) uint64 {
	const odd, alsoOdd = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	hi, lo := bits.Mul64(uint64(n)^seed, odd)
	hi, lo = bits.Mul64(hi^lo^fraction, alsoOdd)
	return hi ^ lo
}
