package record

import (
	"fmt"
	"regexp"
	"time"
)

// RFC 3339 can write the years 1 to 9999.
const minUnix, maxUnix = -62135596800, 253402300799

func (p *Parser) parseTimestamp(cell []byte, v *Value) error {
	t, err := p.parseTime(cell)
	if err != nil {
		return err
	}
	*v = TimeValue(t)
	if v.N < minUnix || v.N > maxUnix {
		return fmt.Errorf("%s is outside the years 1 to 9999; check the field's layout", Quote(cell))
	}
	return nil
}

func (p *Parser) parseTime(cell []byte) (time.Time, error) {
	if p.Layout != "" {
		if unit := epochUnitOf(p.Layout); unit != nil {
			return p.parseEpoch(cell, unit)
		}
		return p.parseInLayout(cell)
	}
	full := cell
	t, zoned, ok := parseISO(full)
	if !ok {
		full = withLeadingZeros(cell)
		t, zoned, ok = parseISO(full)
	}
	switch {
	case !ok && dayNumber.Match(cell):
		return t, fmt.Errorf(
			"%s looks like a spreadsheet's number for a date; format its column as dates, and export it again",
			Quote(cell))
	case !ok:
		return t, fmt.Errorf("%s is not an ISO 8601 timestamp; for another spelling set the field's layout, "+
			`such as "%%d/%%m/%%Y %%H:%%M" or unix`, Quote(cell))
	case zoned:
		return t, nil
	}
	return p.inZone(cell, t, len(full) == len(time.DateOnly))
}

var (
	dayNumber = regexp.MustCompile(`^[3-6]\d{4}([.,]\d+)?$`)
	shortDate = regexp.MustCompile(`^(\d{4}[-/])(\d\d?)([-/])(\d\d?)(.*)$`)
)

// withLeadingZeros mends 2026/2/1, as spreadsheets in China and Japan save a date.
func withLeadingZeros(cell []byte) []byte {
	m := shortDate.FindSubmatch(cell)
	if m == nil {
		return cell
	}
	return fmt.Appendf(nil, "%s%02s%s%02s%s", m[1], m[2], m[3], m[4], m[5])
}

// parseISO reads a year-first date, then optionally a time, a fraction and an
// offset. It runs for every record, and time.Parse would need a try per variant.
func parseISO(b []byte) (t time.Time, zoned, ok bool) {
	if len(b) < 10 || b[4] != b[7] || (b[4] != '-' && b[4] != '/') {
		return t, false, false
	}
	century := twoDigits(b, 0)
	year := twoDigits(b, 2)
	month := twoDigits(b, 5)
	day := twoDigits(b, 8)
	var hour, minute, second, nanos, offset int
	b = b[10:]
	if len(b) > 0 {
		if len(b) > 2 && b[0] == ' ' && b[2] == ':' { // spreadsheets drop the hour's zero
			b = append([]byte(" 0"), b[1:]...)
		}
		if len(b) < 6 || (b[0] != 'T' && b[0] != ' ' && b[0] != 't') || b[3] != ':' {
			return t, false, false
		}
		hour, minute, b = twoDigits(b, 1), twoDigits(b, 4), b[6:]
		if len(b) >= 3 && b[0] == ':' {
			second = twoDigits(b, 1)
			nanos, b = fraction(b[3:])
		}
		zoned = len(b) > 0
		if zoned {
			if offset, ok = parseOffset(b); !ok {
				return t, false, false
			}
		}
	}
	if century > 99 || year > 99 || month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 59 {
		return t, false, false
	}
	t = time.Date(century*100+year, time.Month(month), day, hour, minute, second, nanos, time.UTC)
	if day > 28 && (day > 31 || t.Day() != day) {
		return t, false, false
	}
	if offset != 0 {
		t = t.Add(-time.Duration(offset) * time.Second)
	}
	return t, zoned, true
}

// twoDigits returns 100 if there are not two digits at i.
func twoDigits(b []byte, i int) int {
	tens, ones := b[i]-'0', b[i+1]-'0'
	if tens > 9 || ones > 9 {
		return 100
	}
	return int(tens)*10 + int(ones)
}

// fraction reads the fraction of a second at the start of b, if there is one.
func fraction(b []byte) (nanos int, rest []byte) {
	if len(b) < 2 || (b[0] != '.' && b[0] != ',') || b[1]-'0' > 9 {
		return 0, b
	}
	b = b[1:]
	for unit := 100_000_000; len(b) > 0 && b[0]-'0' <= 9; unit /= 10 {
		nanos += int(b[0]-'0') * unit
		b = b[1:]
	}
	return nanos, b
}

// parseOffset reads an offset from UTC, such as Z, +01, +0100 or +01:00.
func parseOffset(b []byte) (seconds int, ok bool) {
	if b[0] == ' ' {
		b = b[1:]
	}
	switch string(b) {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}
	if len(b) < 3 || (b[0] != '+' && b[0] != '-') {
		return 0, false
	}
	hours := twoDigits(b, 1)
	minutes := 0
	switch {
	case len(b) == 5, len(b) == 6 && b[3] == ':':
		minutes = twoDigits(b, len(b)-2)
	case len(b) != 3:
		return 0, false
	}
	seconds = hours*3600 + minutes*60
	if b[0] == '-' {
		seconds = -seconds
	}
	return seconds, hours < 24 && minutes < 60
}
