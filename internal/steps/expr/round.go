package expr

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"example.com/weir/internal/record"
)

// rounding says whether a number that lost digits other than zeros moves away
// from zero. half compares what it lost with half of its last place.
type rounding func(negative, odd bool, half int) bool

func halfAway(_, _ bool, half int) bool     { return half >= 0 }
func halfEven(_, odd bool, half int) bool   { return half > 0 || half == 0 && odd }
func downward(negative, _ bool, _ int) bool { return negative }
func upward(negative, _ bool, _ int) bool   { return !negative }
func towardZero(_, _ bool, _ int) bool      { return false }

var errPlaces = fmt.Errorf("the places must be 0 to %d; for hundreds write round(n / 100) * 100", maxPlaces)

// build gives an int or, with places, a decimal of exactly that many.
func (r rounding) build(name string, args []*term) (*term, error) {
	rounded, err := r.buildAny(name, args)
	switch {
	case err != nil:
		return nil, err
	case len(args) == 1:
		return r.withQuotient(rounded, args[0], 0), nil
	case args[1].constant != nil && args[1].constant.Type == record.Int:
		return r.withQuotient(rounded, args[0], args[1].constant.N), nil
	}
	return rounded, nil
}

func (r rounding) buildAny(name string, args []*term) (*term, error) {
	number, err := exactly(args[0])
	if err != nil {
		return nil, err
	}
	args = append([]*term{number}, args[1:]...)
	if len(args) == 1 {
		return strict(name, record.Int, args, func(a []record.Value, buf *[]byte) (record.Value, error) {
			return r.toInt(&a[0], buf)
		})
	}
	if places := args[1].constant; places != nil && uint64(places.N) > maxPlaces {
		return nil, fmt.Errorf("%s: %w", name, errPlaces)
	}
	return strict(name, record.Decimal, args, func(a []record.Value, buf *[]byte) (record.Value, error) {
		if uint64(a[1].N) > maxPlaces {
			return null, errPlaces
		}
		return r.toPlaces(&a[0], uint8(a[1].N), buf)
	})
}

func (r rounding) toInt(v *record.Value, buf *[]byte) (record.Value, error) {
	whole, err := r.toPlaces(v, 0, buf)
	if err == nil && !isShort(&whole) {
		whole.N, err = strconv.ParseInt(string(whole.Text), 10, 64) // the least int64 is a long decimal
	}
	if err != nil {
		return null, errIntOverflow
	}
	return intValue(whole.N), nil
}

func (r rounding) toPlaces(v *record.Value, places uint8, buf *[]byte) (record.Value, error) {
	switch fewer := int(v.Scale) - int(places); {
	case v.Type == record.Float || !isShort(v):
	case fewer <= 0:
		n, fits := scaled(v, places)
		if padded, ok := shortDecimal(n, places); ok && fits {
			return padded, nil
		}
	case fewer < len(powersOfTen):
		unit := powersOfTen[fewer]
		n, lost := v.N/unit, v.N%unit
		if lost != 0 && r(v.N < 0, n%2 != 0, cmp.Compare(2*magnitude(lost), uint64(unit))) {
			n += int64(cmp.Compare(lost, 0))
		}
		return record.Value{Type: record.Decimal, N: n, Scale: places}, nil
	}
	*buf = r.roundPlain(appendPlain((*buf)[:0], v), int(places))
	return fromPlain(buf, places)
}

// appendPlain writes a number with no exponent. A float is taken as the digits
// that output shows for it, so 2.675 rounds as 2.675 and not as 2.67499...
func appendPlain(dst []byte, v *record.Value) []byte {
	if v.Type == record.Float {
		return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
	}
	return v.AppendText(dst)
}

// roundPlain rounds a number in plain notation, in place.
func (r rounding) roundPlain(text []byte, places int) []byte {
	point := bytes.IndexByte(text, '.')
	end := point + 1 + places
	if point < 0 || end >= len(text) {
		return text
	}
	lost := bytes.TrimRight(text[end:], "0")
	negative := text[0] == '-'
	text = text[:end]
	if places == 0 {
		text = text[:point]
	}
	if len(lost) == 0 || !r(negative, text[len(text)-1]%2 != 0, bytes.Compare(lost, []byte("5"))) {
		return text
	}
	i := len(text) - 1
	for ; i >= 0 && text[i] != '-'; i-- {
		switch text[i] {
		case '.':
		case '9':
			text[i] = '0'
		default:
			text[i]++
			return text
		}
	}
	return slices.Insert(text, i+1, '1')
}
