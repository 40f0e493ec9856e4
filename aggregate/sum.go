package aggregate

import (
	"math"
	"math/big"

	"github.com/quagmt/udecimal"

	"example.com/weir/internal/record"
)

// exactSum sums ints or decimals. A group's sum is its cell plus its carry, which
// only the few groups that outgrow 64 bits have.
type exactSum struct {
	ints  bool
	cells []sumCell
	carry map[int]udecimal.Decimal

	touched uint8 // keeps a prefetch from being optimised away
}

type sumCell struct {
	n      int64
	scale  uint8
	places uint8 // the most that a term had, which the sum is written with
	set    bool
}

func (s *exactSum) grow()          { s.cells = appendZero(s.cells) }
func (s *exactSum) empty()         { s.cells, s.carry = s.cells[:0], nil }
func (s *exactSum) sizeBytes() int { return 16*cap(s.cells) + 64*len(s.carry) }

func (s *exactSum) addAll(groups []int32, field *record.Vector, rows record.Rows) {
	cells, tags, numbers := s.cells, field.Tags, field.Numbers()
	var touched uint8
	for _, group := range groups {
		touched |= cells[group].scale
	}
	s.touched = touched
	var v record.Value
	for i, group := range groups {
		c, tag, n := &cells[group], tags[rows[i]], numbers[rows[i]]
		// The usual term has the cell's scale, fits 64 bits, and does not overflow the sum.
		switch sum := c.n + n; {
		case tag.IsShort() && c.set && c.scale == tag.Places() && (sum^c.n)&(sum^n) >= 0:
			c.n = sum
		case tag.IsShort() && !c.set:
			*c = sumCell{n, tag.Places(), tag.Places(), true}
		case !tag.IsNull():
			field.Load(int(rows[i]), &v)
			s.add(int(group), &v, nil)
		}
	}
}

func (s *exactSum) add(group int, v *record.Value, _ *stamp) {
	c := &s.cells[group]
	if !c.set {
		c.set = true
		c.scale = v.Scale
		c.places = v.Scale
	}
	if sum := c.n + v.N; c.scale == v.Scale && len(v.Text) == 0 && (sum > c.n) == (v.N > 0) {
		c.n = sum
		return
	}
	c.places = max(c.places, v.Scale)
	addend := udecimal.MustFromInt64(c.n, c.scale).Add(v.Decimal())
	if sum := record.DecimalValue(addend); len(sum.Text) == 0 {
		c.n, c.scale = sum.N, sum.Scale
		return
	}
	if s.carry == nil {
		s.carry = map[int]udecimal.Decimal{}
	}
	s.carry[group] = s.carry[group].Add(addend)
	c.n, c.scale = 0, addend.PrecUint()
}

// total returns the sum as a decimal, or null.
func (s *exactSum) total(group int) record.Value {
	c := s.cells[group]
	if !c.set {
		return record.Value{}
	}
	v := record.Value{Type: record.Decimal, N: c.n, Scale: c.scale}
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
	if c := &s.cells[group]; c.set && c.scale == c.places && len(s.carry) == 0 {
		if s.ints {
			return record.Value{Type: record.Int, N: c.n}, nil
		}
		return record.Value{Type: record.Decimal, N: c.n, Scale: c.scale}, nil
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
