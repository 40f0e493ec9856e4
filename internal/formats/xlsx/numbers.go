package xlsx

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"example.com/weir/internal/formats/parse"
)

// A workbook has one kind of number, a float, and only a cell's format shows if that is a date or a code.

// shape is what a format makes of a number.
type shape struct {
	date, clock bool
	elapsed     bool // hours that go on beyond 24
	// A whole number is shown with a prefix, and with zeros before it up to a width.
	prefix string
	width  int
}

// builtIn has those of the formats that need no definition which are not plain numbers.
// From 27 on they differ by country, so these only stand for their kinds.
var builtIn = func() map[int]string {
	formats := map[int]string{22: "d h", 46: "[h]", 79: "[h]", 77: "d h"}
	for _, id := range []int{14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58, 71, 72, 73, 74, 81} {
		formats[id] = "d"
	}
	for _, id := range []int{18, 19, 20, 21, 32, 33, 34, 35, 45, 47, 55, 56, 75, 76, 78, 80} {
		formats[id] = "h"
	}
	return formats
}()

var (
	elapsedPart = regexp.MustCompile(`\[(h+|m+|s+)\]`)
	// Quoted and escaped text, padding, and colours, conditions and currencies.
	decoration = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)
	fraction   = regexp.MustCompile(`s[.,]0+`) // of a second
	codeFormat = regexp.MustCompile(`^((?:\\?\+|\\0|"[+0]+")*)#*(0+)(?:;|$)`)
)

func shapeOf(format string) (s shape) {
	format = strings.ToLower(format)
	if m := codeFormat.FindStringSubmatch(format); m != nil {
		return shape{prefix: strings.NewReplacer(`\`, "", `"`, "").Replace(m[1]), width: len(m[2])}
	}
	codes, _, _ := strings.Cut(decoration.ReplaceAllString(format, ""), ";")
	s.elapsed = elapsedPart.MatchString(format)
	// Some programs leave a unit or a currency unquoted, as in 0.00 USD, so letters alone make no date.
	if strings.ContainsAny(fraction.ReplaceAllString(codes, ""), "0#?") {
		return s
	}
	s.clock = strings.ContainsAny(codes, "hs")
	s.date = strings.ContainsAny(codes, "yd") || (strings.Contains(codes, "m") && !s.clock)
	return s
}

// shapes returns that of each style.
func (w workbook) shapes() (byStyle []shape) {
	if w.Styles == nil || w.Styles.CellXfs == nil {
		return nil
	}
	defined, byID := map[int]string{}, map[int]shape{}
	if w.Styles.NumFmts != nil {
		for _, format := range w.Styles.NumFmts.NumFmt {
			defined[format.NumFmtID] = format.FormatCode
		}
	}
	for _, style := range w.Styles.CellXfs.Xf {
		id := *cmp.Or(style.NumFmtID, new(0))
		if _, known := byID[id]; !known {
			byID[id] = shapeOf(cmp.Or(defined[id], builtIn[id]))
		}
		byStyle = append(byStyle, byID[id])
	}
	return byStyle
}

// A spreadsheet keeps this many digits of what is typed. Any further ones come from the binary fraction.
const keptDigits = 15

// spell returns a number that is no time as it was typed.
func (s shape) spell(n float64) string {
	short := strconv.FormatFloat(n, 'E', keptDigits-1, 64)
	n, _ = strconv.ParseFloat(short, 64)
	if math.Abs(n) >= 1e15 {
		return parse.RoundedMark + strconv.FormatFloat(n, 'E', -1, 64)
	}
	if n == 0 {
		n = 0 // and not -0
	}
	digits := strconv.FormatFloat(n, 'f', -1, 64)
	if n < 0 || n != math.Trunc(n) {
		return digits
	}
	return s.prefix + strings.Repeat("0", max(0, s.width-len(digits))) + digits
}

func (s shape) isTime() bool { return s.date || s.clock || s.elapsed }

// spellTime takes a count of days. It keeps milliseconds, as a spreadsheet does.
func (s shape) spellTime(days float64, from1904 bool) string {
	const (
		dayMillis = 24 * 60 * 60 * 1000
		clock     = "15:04:05.999"
		// The 1900 system has a 29 February 1900, which never was.
		falseLeapDay = 60
		lastDay      = 2_958_465 // of the year 9999
	)
	invalid := parse.NoDateMark + strconv.FormatFloat(days, 'g', -1, 64)
	if days < 0 || days >= lastDay+1 {
		return invalid
	}
	millis := int64(math.Round(days * dayMillis))
	day, ofDay := int(millis/dayMillis), time.UnixMilli(millis%dayMillis).UTC()
	switch {
	case s.elapsed:
		return fmt.Sprintf("%02d%s", 24*day+ofDay.Hour(), ofDay.Format(clock)[len("15"):])
	case day == 0 && !s.date:
		return ofDay.Format(clock)
	case from1904:
		day += 1462
	case day == 0 || day == falseLeapDay:
		return invalid
	case day < falseLeapDay:
		day++
	}
	date := time.Date(1899, time.December, 30+day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	if !s.clock && millis%dayMillis == 0 {
		return date
	}
	return date + " " + ofDay.Format(clock)
}
