package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"example.com/weir/internal/record"
)

// conversion builds a function that reads a string as a cell of its type would
// be read, and converts other values by op.
func conversion(to record.Type, op operation) builder {
	return func(name string, args []*term) (*term, error) {
		if args[0].typ == record.String {
			return strict(name, to, args, parsing(&record.Parser{Type: to, Rounds: true}))
		}
		return strict(name, to, args, op)
	}
}

// parsing is the operation that reads its argument as a cell, with errors that give advice for an
// expression.
func parsing(p *record.Parser) operation {
	return func(a []record.Value, buf *[]byte) (v record.Value, err error) {
		cell := a[0].Text
		if a[0].Type != record.String {
			*buf = appendPlain((*buf)[:0], &a[0])
			cell = *buf
		}
		// The parser's own advice is about settings that apply to collected fields only.
		err = p.Parse(cell, &v)
		switch {
		case err == nil:
			return v, nil
		case errors.As(err, new(*record.UnitError)):
			return null, err
		case errors.As(err, new(*record.RepeatedError)):
			return null, fmt.Errorf(
				`that time came twice in %s, where the clocks went back; add "first" or "last" after the zone`, p.Zone)
		case p.Type == record.Int:
			return null, errors.New("it is not a whole number of 64 bits; clean it with replace(), or use decimal()")
		case p.Type != record.Timestamp:
			return null, fmt.Errorf(
				"it is not a number that a %s can hold; clean it with replace(), or test it with matches", p.Type)
		case p.Zone != nil && (&record.Parser{Type: p.Type, Layout: p.Layout}).Parse(cell, &v) == nil:
			return null, fmt.Errorf("there is no such time in %s; check the zone", p.Zone)
		case strings.Contains(p.Layout, "%Z"):
			return null, fmt.Errorf("it is not a time in the layout %q with an abbreviation of the zone; "+
				"check the layout, and give the zone", p.Layout)
		case p.Layout == "":
			return null, errors.New(
				`it is not an ISO 8601 timestamp; give a layout, such as "%d/%m/%Y %H:%M" or "unix"`)
		}
		return null, fmt.Errorf("it is not a time of the years 1 to 9999 in the layout %q; check the layout", p.Layout)
	}
}

func toInt(a []record.Value, buf *[]byte) (record.Value, error) {
	v := &a[0]
	if v.Type == record.Int || v.Type == record.Bool {
		return intValue(v.N), nil
	}
	*buf = appendPlain((*buf)[:0], v)
	if _, fraction, _ := bytes.Cut(*buf, []byte(".")); len(bytes.TrimRight(fraction, "0")) > 0 {
		return null, errors.New("it has a fraction; use round(), floor(), ceil() or trunc()")
	}
	return rounding(towardZero).toInt(v, buf)
}

func toDecimal(a []record.Value, buf *[]byte) (record.Value, error) {
	switch v := &a[0]; {
	case v.Type == record.Decimal:
		return *v, nil
	case v.Type == record.Int && v.N != math.MinInt64:
		return record.Value{Type: record.Decimal, N: v.N}, nil
	}
	*buf = appendPlain((*buf)[:0], &a[0])
	return fromPlainTrimmed(buf)
}

// toFloat gives the nearest float.
func toFloat(a []record.Value, buf *[]byte) (record.Value, error) {
	switch v := &a[0]; {
	case v.Type == record.Float:
		return *v, nil
	case isShort(v) && (v.Scale == 0 || magnitude(v.N) < 1<<53): // only one step rounds
		return record.FloatValue(float64(v.N) / math.Pow10(int(v.Scale))), nil
	}
	*buf = a[0].AppendText((*buf)[:0])
	f, err := strconv.ParseFloat(string(*buf), 64)
	return record.FloatValue(f), err
}

func toString(a []record.Value, buf *[]byte) (record.Value, error) {
	if a[0].Type == record.String {
		return a[0], nil
	}
	return concat(a, buf)
}

func buildTimestamp(name string, args []*term) (*term, error) {
	p := &record.Parser{Type: record.Timestamp}
	var err error
	if len(args) > 1 && !args[1].untyped() {
		if p.Layout, err = literal(name, "layout", args[1]); err != nil {
			return nil, err
		}
		if err := record.CheckLayout(p.Layout); err != nil {
			return nil, fmt.Errorf("%s cannot read the layout %s: %w", name, record.Quote([]byte(p.Layout)), err)
		}
	}
	if len(args) > 2 {
		if p.Zone, err = zoneArgument(name, args[2:]); err != nil {
			return nil, err
		}
	}
	if len(args) > 3 {
		choice, err := literal(name, "repeated hour", args[3])
		if err != nil {
			return nil, err
		}
		p.RepeatedHour = record.RepeatedHours[choice]
		if p.RepeatedHour == 0 {
			return nil, fmt.Errorf(`%s is not a choice for an hour that the clocks repeat; write "first" or "last"`,
				record.Quote([]byte(choice)))
		}
	}
	switch t := args[0].typ; {
	case t == record.Timestamp && len(args) == 1:
		return args[0], nil
	case t == record.Timestamp:
		return nil, fmt.Errorf("%s is a timestamp already; use format_time() to show it in a layout or a zone", args[0])
	case isNumber(t) && p.Layout == "":
		return nil, errors.New(
			`timestamp needs a layout to read a number; write timestamp(n, "unix") or timestamp(n, "unix_ms")`)
	}
	return strict(name, record.Timestamp, args[:1], parsing(p))
}
