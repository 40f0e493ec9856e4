package aggregate

import (
	"math"
	"math/big"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// exactSum sums ints or decimals. A group's sum is its digits plus its carry, which
// only the few groups that outgrow 64 bits have.
type exactSum struct {
	ints   bool
	digits wordColumn
	cells  []sumCell
	carry  map[int]udecimal.Decimal
}

type sumCell struct {
	tag    record.Tag // TagNull until there is a term, and then a decimal's with the places of the digits
	places uint8      // the most that a term had, which the sum is written with
}

func (s *exactSum) grow() {
	s.digits.grow()
	s.cells = appendZero(s.cells)
}

func (s *exactSum) empty() {
	s.digits.empty()
	s.cells, s.carry = s.cells[:0], nil
}

func (s *exactSum) sizeBytes() int { return s.digits.sizeBytes() + 2*cap(s.cells) + 64*len(s.carry) }

func (s *exactSum) addAll(groups []int32, field *record.Vector, rows record.Rows) {
	var v record.Value
	for len(groups) > 0 {
		done := s.addUsual(groups, field, rows)
		if done == len(groups) {
			return
		}
		if !field.Tags[rows[done]].IsNull() {
			field.Load(int(rows[done]), &v)
			s.add(int(groups[done]), &v, nil)
		}
		groups, rows = groups[done+1:], rows[done+1:]
	}
}

// addUsual adds terms for as long as they have their sum's places, fit 64 bits and do not overflow.
func (s *exactSum) addUsual(groups []int32, field *record.Vector, rows record.Rows) (done int) {
	const intToDecimal = record.TagInt ^ record.TagDecimal
	cells, digits, stride := s.cells, s.digits.all[s.digits.offset:], s.digits.stride
	tags, numbers := field.Tags, field.Numbers()
	rows = rows[:len(groups)]
	for i, group := range groups {
		c, held, n := &cells[group], &digits[int(group)*stride], numbers[rows[i]]
		tag, sum := tags[rows[i]], *held+n
		if !tag.IsShort() || (sum^*held)&(sum^n) < 0 {
			return i
		}
		tag |= intToDecimal
		if c.tag != tag {
			if c.tag != record.TagNull {
				return i
			}
			*c = sumCell{tag, tag.Places()}
		}
		*held = sum
	}
	return len(groups)
}

func (s *exactSum) add(group int, v *record.Value, _ *stamp) {
	c, held := &s.cells[group], s.digits.of(group)
	if c.tag == record.TagNull {
		*c = sumCell{record.TagDecimal + record.Tag(v.Scale), v.Scale}
	}
	if sum := *held + v.N; c.tag.Places() == v.Scale && len(v.Text) == 0 && (sum > *held) == (v.N > 0) {
		*held = sum
		return
	}
	c.places = max(c.places, v.Scale)
	addend := udecimal.MustFromInt64(*held, c.tag.Places()).Add(v.Decimal())
	if sum := record.DecimalValue(addend); len(sum.Text) == 0 {
		*held, c.tag = sum.N, record.TagDecimal+record.Tag(sum.Scale)
		return
	}
	if s.carry == nil {
		s.carry = map[int]udecimal.Decimal{}
	}
	s.carry[group] = s.carry[group].Add(addend)
	*held, c.tag = 0, record.TagDecimal+record.Tag(addend.PrecUint())
}

// total returns the sum as a decimal, or null.
func (s *exactSum) total(group int) record.Value {
	c := s.cells[group]
	if c.tag == record.TagNull {
		return record.Value{}
	}
	v := record.Value{Type: record.Decimal, N: *s.digits.of(group), Scale: c.tag.Places()}
	if carry, ok := s.carry[group]; ok {
		v = record.DecimalValue(carry.Add(v.Decimal()))
	}
	return v.Padded(c.places)
}

func (s *exactSum) save(dst []byte, group int) []byte {
	v := s.total(group)
	return v.Pack(dst)
}

func (s *exactSum) merge(group int, src []byte) ([]byte, error) { return addPacked(s, group, src) }

func (s *exactSum) result(group int) (record.Value, error) {
	if c := &s.cells[group]; c.tag == record.TagDecimal+record.Tag(c.places) && len(s.carry) == 0 {
		if s.ints {
			return record.Value{Type: record.Int, N: *s.digits.of(group)}, nil
		}
		return record.Value{Type: record.Decimal, N: *s.digits.of(group), Scale: c.places}, nil
	}
	v := s.total(group)
	if !s.ints || v.Type == record.Null {
		return v, nil
	}
	return asInt(v)
}

// asInt narrows a whole decimal.
func asInt(v record.Value) (record.Value, error) {
	if len(v.Text) == 0 {
		return record.Value{Type: record.Int, N: v.N}, nil
	}
	if v.Decimal().Equal(udecimal.MustFromInt64(math.MinInt64, 0)) {
		return record.Value{Type: record.Int, N: math.MinInt64}, nil
	}
	return v, errOverflow
}

// mean is cut after 19 places, not rounded, so a later rounding is the only one.
func (s *exactSum) mean(group int, n int64) record.Value {
	total := s.total(group)
	quotient := record.DecimalValue(total.Decimal().MustDiv(udecimal.MustFromInt64(n, 0)))
	return quotient.Trimmed()
}

// exactFloatBits spans every float64, from the smallest to 2⁶⁴ times the largest.
const exactFloatBits = 1074 + 1024 + 64

// floatSum sums floats without rounding.
type floatSum struct {
	sums []*big.Float
	term big.Float
}

func (s *floatSum) grow()          { s.sums = append(s.sums, nil) }
func (s *floatSum) empty()         { s.sums = s.sums[:0] }
func (s *floatSum) sizeBytes() int { return 128 * len(s.sums) }

func (s *floatSum) add(group int, v *record.Value, _ *stamp) {
	s.addExact(group, s.term.SetFloat64(v.Float()))
}

func (s *floatSum) addExact(group int, term *big.Float) {
	if s.sums[group] == nil {
		s.sums[group] = new(big.Float).SetPrec(exactFloatBits)
	}
	s.sums[group].Add(s.sums[group], term)
}

func (s *floatSum) save(dst []byte, group int) []byte {
	var v record.Value
	if sum := s.sums[group]; sum != nil {
		v = record.Value{Type: record.String, Text: sum.Append(nil, 'p', 0)}
	}
	return v.Pack(dst)
}

func (s *floatSum) merge(group int, src []byte) ([]byte, error) {
	var v record.Value
	rest, err := v.Unpack(src)
	if err != nil || v.Type == record.Null {
		return rest, err
	}
	sum, _, err := big.ParseFloat(string(v.Text), 0, exactFloatBits, big.ToNearestEven)
	if err != nil {
		return nil, err
	}
	s.addExact(group, sum)
	return rest, nil
}

func (s *floatSum) result(group int) (record.Value, error) {
	sum := s.sums[group]
	if sum == nil {
		return record.Value{}, nil
	}
	f, _ := sum.Float64()
	if math.IsInf(f, 0) {
		return record.Value{Type: record.String, Text: sum.Append(nil, 'e', 17)}, errOverflow
	}
	return record.FloatValue(f), nil
}

func (s *floatSum) mean(group int, n int64) record.Value {
	f, _ := new(big.Float).Quo(s.sums[group], new(big.Float).SetInt64(n)).Float64()
	return record.FloatValue(f)
}
