package record

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must resolve on machines that have no zone files

	"github.com/itchyny/timefmt-go"
	"github.com/quagmt/udecimal"
)

// RFC 3339 can write the years 1 to 9999.
const minUnix, maxUnix = -62135596800, 253402300799

func (p *Parser) parseTimestamp(cell []byte, v *Value) error {
	var t time.Time
	var zoned, ok bool
	switch p.Layout {
	case "":
		if t, zoned, ok = parseISO(cell); !ok {
			return fmt.Errorf("%s is not an ISO 8601 timestamp; for another spelling set the field's layout, "+
				`such as "%%d/%%m/%%Y %%H:%%M" or unix`, Quote(cell))
		}
	case "unix":
		t, ok = parseUnix(cell, 1)
		zoned = true
	case "unix_ms":
		t, ok = parseUnix(cell, 1000)
		zoned = true
	default:
		var err error
		t, err = timefmt.Parse(string(cell), p.Layout)
		zoned, ok = namesZone(p.Layout), err == nil && dayExists(cell, p.Layout, t) && yearIsWritten(cell, p.Layout, t) && hasAllDigits(cell, p.Layout, t)
	}
	if !ok {
		return fmt.Errorf("%s is not a timestamp in the field's layout %q", Quote(cell), p.Layout)
	}
	if !zoned && p.Zone != nil {
		if t, ok = inZone(t, p.Zone); !ok {
			return fmt.Errorf("%s does not exist in %s, where the clocks skipped it; check the field's zone", Quote(cell), p.Zone)
		}
	}
	if *v = TimeValue(t); v.N < minUnix || v.N > maxUnix {
		return fmt.Errorf("%s is outside the years 1 to 9999; check the field's layout", Quote(cell))
	}
	return nil
}

// spelledOut replaces the directives that stand for several.
var spelledOut = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%x", "%m/%d/%y", "%v", "%e-%b-%Y",
	"%T", "%H:%M:%S", "%X", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p", "%c", "%a %b %e %H:%M:%S %Y", "%+", "%a %b %e %H:%M:%S %Z %Y")

// CheckLayout reports a layout that could not read a date, or would misread one.
func CheckLayout(layout string) error {
	if layout == "unix" || layout == "unix_ms" {
		return nil
	}
	layout = spelledOut.Replace(layout)
	count := func(directive string) int { return strings.Count(layout, directive) }
	switch {
	case count("%Z") > 0:
		return errors.New("%Z is ambiguous, as zones share abbreviations; write the abbreviation out and set zone")
	case count("%m") > 1 || count("%M") > 1:
		return errors.New("%m is the month and %M the minute, and each can come once")
	case count("%s") > 0 && count("%") > 1+count("%f")+count("%z"):
		return errors.New("%s is the seconds since 1970; for the second of the minute write %S")
	case count("%I")+count("%l") > 0 && count("%p")+count("%P") == 0:
		return errors.New("a 12-hour clock needs %p for AM or PM; for 24 hours write %H")
	case count("%-") > 0:
		return errors.New("leave out the - after %; leading zeros are optional anyway")
	}
	sample := time.Date(2021, time.November, 23, 0, 0, 0, 0, time.UTC)
	if got, err := timefmt.Parse(timefmt.Format(sample, layout), layout); err != nil || !got.Equal(sample) {
		return errors.New(`it needs a year, a month and a day; write unix, unix_ms or strftime such as "%d/%m/%Y %H:%M"`)
	}
	return nil
}

func namesZone(layout string) bool {
	return strings.Contains(layout, "%z") || strings.Contains(layout, ":z") || strings.Contains(layout, "%s")
}

// yearIsWritten catches 01/02/26, which %Y reads as the year 26, and day 366 of a
// year that has 365.
func yearIsWritten(cell []byte, layout string, t time.Time) bool {
	return (t.Year() >= 1000 && t.YearDay() > 1) || !strings.Contains(spelledOut.Replace(layout), "%Y") ||
		bytes.Contains(cell, fmt.Appendf(nil, "%04d", t.Year()))
}

var (
	digitRun  = regexp.MustCompile(`(%[YymdjHIMS]){2,}`)
	digitRuns sync.Map // by layout
)

// hasAllDigits catches 2026111101500: where nothing separates the numbers, a zero
// that is left out could belong to any of them.
func hasAllDigits(cell []byte, layout string, t time.Time) bool {
	runs, known := digitRuns.Load(layout)
	if !known {
		runs, _ = digitRuns.LoadOrStore(layout, digitRun.FindAllString(layout, -1))
	}
	var digits [32]byte
	return !slices.ContainsFunc(runs.([]string), func(run string) bool { return !bytes.Contains(cell, timefmt.AppendFormat(digits[:0], t, run)) })
}

// withoutDay makes a layout read the day's digits as the century.
var withoutDay = strings.NewReplacer("%%", "%%", "%d", "%C", "%e", "%C")

// dayExists catches 31 February, which timefmt reads as 3 March: read without
// its day, such a date is in another month.
func dayExists(cell []byte, layout string, t time.Time) bool {
	if t.Day() > 3 {
		return true
	}
	month, err := timefmt.Parse(string(cell), withoutDay.Replace(spelledOut.Replace(layout)))
	return err != nil || month.Month() == t.Month()
}

// inZone reads the wall clock of t in a zone. Of an hour that autumn repeats it
// takes the first; an hour that spring skips is not ok.
func inZone(t time.Time, zone *time.Location) (time.Time, bool) {
	const day = 24 * time.Hour
	for _, near := range [...]time.Duration{-day, day} {
		_, offset := t.Add(near).In(zone).Zone()
		candidate := t.Add(-time.Duration(offset) * time.Second)
		if _, actual := candidate.In(zone).Zone(); actual == offset {
			return candidate, true
		}
	}
	return t, false
}

func parseUnix(cell []byte, perSecond int64) (time.Time, bool) {
	var n Value
	if (&Parser{Type: Decimal}).parseExact(cell, &n) != nil {
		return time.Time{}, false
	}
	whole, fraction := udecimal.Parts(n.Decimal())
	units, err := whole.Int64()
	nanos, _ := fraction.Mul64(uint64(1e9 / perSecond)).Int64() // below 1e9
	return time.Unix(units/perSecond, units%perSecond*(1e9/perSecond)+nanos), err == nil
}

// parseISO reads a year-first date, then optionally a time, a fraction and an
// offset. It runs for every record, and time.Parse would need a try per variant.
func parseISO(b []byte) (t time.Time, zoned, ok bool) {
	if len(b) < 10 || b[4] != b[7] || (b[4] != '-' && b[4] != '/') {
		return t, false, false
	}
	century, year, month, day := twoDigits(b, 0), twoDigits(b, 2), twoDigits(b, 5), twoDigits(b, 8)
	var hour, minute, second, nanos, offset int
	if b = b[10:]; len(b) > 0 {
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
		if zoned = len(b) > 0; zoned {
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
	hours, minutes := twoDigits(b, 1), 0
	switch {
	case len(b) == 5, len(b) == 6 && b[3] == ':':
		minutes = twoDigits(b, len(b)-2)
	case len(b) != 3:
		return 0, false
	}
	if seconds = hours*3600 + minutes*60; b[0] == '-' {
		seconds = -seconds
	}
	return seconds, hours < 24 && minutes < 60
}
