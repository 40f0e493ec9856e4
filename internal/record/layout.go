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

	"github.com/itchyny/timefmt-go"
)

// spelledOut replaces the directives that stand for several.
var spelledOut = strings.NewReplacer("%%", "%%", "%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%x", "%m/%d/%y", "%v", "%e-%b-%Y",
	"%T", "%H:%M:%S", "%X", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p", "%c", "%a %b %e %H:%M:%S %Y",
	"%+", "%a %b %e %H:%M:%S %Z %Y")

// CheckLayout reports a layout that could not read a date, or would misread one.
func CheckLayout(layout string) error {
	if epochUnitOf(layout) != nil {
		return nil
	}
	layout = spelledOut.Replace(layout)
	count := func(directive string) int { return strings.Count(layout, directive) }
	switch {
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
	if got, err := strptime(timefmt.AppendFormat(nil, sample, layout), layout); err != nil || !got.Equal(sample) {
		return errors.New(
			`it needs a year, a month and a day; write unix, unix_ms or strftime such as "%d/%m/%Y %H:%M"`)
	}
	return nil
}

// layoutFacts are worked out once for each strftime layout.
type layoutFacts struct {
	hasOffset, hasAbbreviation, hasClock, hasYear, isEpoch bool

	withOffset string   // has %z for %Z, as some zones go by a number such as +0545
	withoutDay string   // reads the day's digits as the century
	digitRuns  []string // of numbers that nothing separates
}

var (
	digitRun     = regexp.MustCompile(`(%[YymdjHIMS]){2,}`)
	knownLayouts sync.Map
)

func factsOfLayout(layout string) *layoutFacts {
	if facts, known := knownLayouts.Load(layout); known {
		return facts.(*layoutFacts)
	}
	full := spelledOut.Replace(layout)
	has := func(directives ...string) bool {
		return slices.ContainsFunc(directives, func(d string) bool { return strings.Contains(full, d) })
	}
	facts := &layoutFacts{
		hasOffset: has("%z", ":z", "%s"), hasAbbreviation: has("%Z"), hasClock: has("%H", "%I", "%k", "%l"),
		hasYear: has("%Y"), isEpoch: has("%s"),
		withOffset: strings.NewReplacer("%%", "%%", "%Z", "%z").Replace(full),
		withoutDay: strings.NewReplacer("%%", "%%", "%d", "%C", "%e", "%C").Replace(full),
		digitRuns:  digitRun.FindAllString(layout, -1),
	}
	knownLayouts.Store(layout, facts)
	return facts
}

// strptime parses a cell in a strftime layout. The host's zone plays no part: an abbreviation only names
// the result's zone.
func strptime(cell []byte, layout string) (time.Time, error) {
	return timefmt.ParseInLocation(string(cell), layout, time.UTC)
}

func (p *Parser) notInLayout(cell []byte) error {
	return fmt.Errorf("%s is not a timestamp in the field's layout %q", Quote(cell), p.Layout)
}

// parseInLayout reads a cell in the field's strftime layout, and refuses what the library would silently
// mend.
func (p *Parser) parseInLayout(cell []byte) (time.Time, error) {
	facts := factsOfLayout(p.Layout)
	t, err := strptime(cell, p.Layout)
	abbreviation, _ := t.Zone()
	if facts.hasAbbreviation && !facts.hasOffset && (err != nil || strings.ContainsAny(abbreviation, "+-")) {
		facts = factsOfLayout(facts.withOffset)
		t, err = strptime(cell, facts.withOffset)
	}
	switch {
	case err != nil || !facts.dayExists(cell, t) || !facts.yearIsWritten(cell, t) || !facts.hasAllDigits(cell, t):
		return t, p.notInLayout(cell)
	case facts.isEpoch:
		return t, epochUnitOf("unix").checkUnit(cell, t.Unix())
	case facts.hasOffset:
		return t, nil
	case facts.hasAbbreviation:
		return p.underAbbreviation(cell, t.UTC(), abbreviation)
	}
	return p.inZone(cell, t, !facts.hasClock)
}

// yearIsWritten catches 01/02/26, which %Y reads as the year 26, and day 366 of a
// year that has 365.
func (f *layoutFacts) yearIsWritten(cell []byte, t time.Time) bool {
	if !f.hasYear || (t.Year() >= 1000 && t.YearDay() > 1) {
		return true
	}
	return bytes.Contains(cell, fmt.Appendf(nil, "%04d", t.Year()))
}

// hasAllDigits catches 2026111101500: where nothing separates the numbers, a zero
// that is left out could belong to any of them.
func (f *layoutFacts) hasAllDigits(cell []byte, t time.Time) bool {
	var digits [32]byte
	return !slices.ContainsFunc(f.digitRuns, func(run string) bool {
		return !bytes.Contains(cell, timefmt.AppendFormat(digits[:0], t, run))
	})
}

// dayExists catches 31 February, which timefmt reads as 3 March: read without
// its day, such a date is in another month.
func (f *layoutFacts) dayExists(cell []byte, t time.Time) bool {
	if t.Day() > 3 {
		return true
	}
	month, err := strptime(cell, f.withoutDay)
	return err != nil || month.Month() == t.Month()
}
