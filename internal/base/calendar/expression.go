package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// expression is the fields of a cron expression. It knows only the wall clock, whose times it takes as UTC.
type expression struct {
	seconds, minutes, hours, months set
	days, weekdays                  []dayRule // each is nil if its field is * or ?
}

// dayRule is one item of the list of days or of weekdays.
type dayRule func(date time.Time) bool

// set has a bit for each of a field's values.
type set uint64

func (s set) has(n int) bool { return s>>n&1 == 1 }

// next returns the first tick after a time, or zero if there is none.
func (e *expression) next(after time.Time) time.Time {
	const rarestYears = 40 // between two fifth Mondays of February
	end := after.AddDate(rarestYears+1, 0, 0)
	for t := after.Truncate(time.Second).Add(time.Second); t.Before(end); {
		switch {
		case !e.months.has(int(t.Month())):
			t = time.Date(t.Year(), t.Month()+1, 1, 0, 0, 0, 0, time.UTC)
		case !e.ticksOn(t):
			t = time.Date(t.Year(), t.Month(), t.Day()+1, 0, 0, 0, 0, time.UTC)
		case !e.hours.has(t.Hour()):
			t = t.Truncate(time.Hour).Add(time.Hour)
		case !e.minutes.has(t.Minute()):
			t = t.Truncate(time.Minute).Add(time.Minute)
		case !e.seconds.has(t.Second()):
			t = t.Add(time.Second)
		default:
			return t
		}
	}
	return time.Time{}
}

// ticksOn follows crontab: if both days and weekdays are given, either will do.
func (e *expression) ticksOn(date time.Time) bool {
	if e.days == nil && e.weekdays == nil {
		return true
	}
	holds := func(rule dayRule) bool { return rule(date) }
	return slices.ContainsFunc(e.days, holds) || slices.ContainsFunc(e.weekdays, holds)
}

// field is one place in an expression.
type field struct {
	name        string
	least, most int
	names       []string // of the values from least on
	forms       string   // what it takes, for an error
}

var (
	secondField = field{name: "second", most: 59, forms: "0 to 59"}
	minuteField = field{name: "minute", most: 59, forms: "0 to 59"}
	hourField   = field{name: "hour", most: 23, forms: "0 to 23"}
	dayField    = field{name: "day", least: 1, most: 31, forms: "1 to 31, L, L-3, LW or 15W"}
	monthField  = field{
		name: "month", least: 1, most: 12, forms: "1 to 12 or JAN to DEC",
		names: strings.Fields("JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"),
	}
	// Sunday is 7 too, but * and a step with no end stop at Saturday.
	weekdayField = field{
		name: "weekday", most: 6, forms: "0 to 7, SUN to SAT, FRIL or FRI#2",
		names: strings.Fields("SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY"),
	}
)

const (
	lateSunday = 7
	fieldOrder = "minute, hour, day, month and weekday, or six with seconds first"
)

func parseExpression(words []string) (*expression, error) {
	words = strings.Fields(strings.ToUpper(strings.Join(words, " ")))
	switch {
	case len(words) == 5:
		words = slices.Insert(words, 0, "0")
	case len(words) == 7:
		return nil, errors.New("it has 7 fields; leave out a year or a command, and give five: " + fieldOrder)
	case len(words) != 6:
		return nil, fmt.Errorf("it needs five fields, not %d: %s", len(words), fieldOrder)
	case words[2] == "?" || words[4] == "?" || isYear(words[5]):
		// AWS needs a ? for the day or the weekday, and those are one place earlier than here.
		return nil, errors.New("it seems to end in a year, as on AWS, but six fields start with seconds; " +
			"leave out the year, and write any weekday by its name")
	}
	var e expression
	var problems [6]error
	e.seconds, problems[0] = secondField.list(words[0])
	e.minutes, problems[1] = minuteField.list(words[1])
	e.hours, problems[2] = hourField.list(words[2])
	e.days, problems[3] = parseDayRules(words[3], parseDay)
	e.months, problems[4] = monthField.list(words[4])
	e.weekdays, problems[5] = parseDayRules(words[5], parseWeekday)
	for _, err := range problems {
		if err != nil {
			return nil, err
		}
	}
	if words[3] == "?" { // Quartz and AWS need it beside a weekday, and crontab does not know it
		return &e, refuseWeekdayNumbers(words[5])
	}
	return &e, nil
}

func isYear(text string) bool {
	_, isNumber := number(text[:min(4, len(text))], 1970, 9999)
	return isNumber
}

func number(text string, least, most int) (n int, valid bool) {
	n, err := strconv.Atoi(text)
	return n, err == nil && n >= least && n <= most
}

// items never returns none, so that a comma alone is refused.
func items(list string) []string {
	if all := strings.FieldsFunc(list, func(r rune) bool { return r == ',' }); len(all) > 0 {
		return all
	}
	return []string{list}
}

func (f field) list(text string) (all set, err error) {
	for _, item := range items(text) {
		values, err := f.span(item)
		if err != nil {
			return 0, err
		}
		all |= values
	}
	return all, nil
}

// span reads *, a value or a range, each of which may have a step.
func (f field) span(item string) (values set, err error) {
	ends, stepText, hasStep := strings.Cut(item, "/")
	firstText, lastText, isRange := strings.Cut(ends, "-")
	first, firstValid := f.value(firstText)
	last, lastValid := f.value(lastText)
	step, stepValid := 1, true
	if hasStep {
		step, stepValid = number(stepText, 1, 1<<30)
	}
	switch {
	case ends == "*":
		first, last = f.least, f.most
	case !firstValid || (isRange && !lastValid):
		return 0, f.refuse(item)
	case !isRange && hasStep:
		last = f.most
	case !isRange:
		last = first
	case f.name == weekdayField.name && last == 0 && first > 0:
		last = lateSunday
	}
	if !stepValid {
		return 0, fmt.Errorf("the %s %q needs a whole number above 0 after the /", f.name, item)
	}
	if first > last {
		return 0, fmt.Errorf("the %s %q runs backwards; write it as two ranges, with a comma between", f.name, item)
	}
	for n := first; n <= last; n += step {
		values |= 1 << n
	}
	return values, nil
}

// value reads a number, a name, or a name's first three letters.
func (f field) value(text string) (n int, valid bool) {
	for i, name := range f.names {
		if text == name || text == name[:3] {
			return f.least + i, true
		}
	}
	if f.name == weekdayField.name {
		return number(text, f.least, lateSunday)
	}
	return number(text, f.least, f.most)
}

func (f field) refuse(item string) error {
	return fmt.Errorf("the %s cannot be %q; write %s, or * for any. The five fields are %s",
		f.name, item, f.forms, fieldOrder)
}

func parseDayRules(list string, parse func(item string) (dayRule, error)) (rules []dayRule, err error) {
	isAny := false
	for _, item := range items(list) {
		if item == "*" || item == "*/1" || item == "?" {
			isAny = true
			continue
		}
		rule, err := parse(item)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	if isAny {
		return nil, nil
	}
	return rules, nil
}

func lastDay(date time.Time) int {
	return time.Date(date.Year(), date.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// parseDay also reads L for the last day, L-3 for three days before that, and W after a day for the nearest workday.
func parseDay(item string) (dayRule, error) {
	text, nearest := strings.CutSuffix(item, "W")
	fromEnd := strings.HasPrefix(text, "L")
	if !nearest && !fromEnd {
		days, err := dayField.span(item)
		return func(date time.Time) bool { return days.has(date.Day()) }, err
	}
	n, valid := dayField.value(text)
	if text == "L" {
		n, valid = 0, true
	} else if fromEnd {
		n, valid = number(strings.TrimPrefix(text, "L-"), 0, 30)
	}
	if !valid {
		return nil, dayField.refuse(item)
	}
	return func(date time.Time) bool {
		day := n
		if fromEnd {
			day = lastDay(date) - n
		}
		if nearest && day >= 1 && day <= lastDay(date) {
			day = nearestWorkday(date, day)
		}
		return date.Day() == day
	}, nil
}

// nearestWorkday returns the day from Monday to Friday that is nearest to a day, within the month of a date.
func nearestWorkday(date time.Time, day int) int {
	switch weekday := date.AddDate(0, 0, day-date.Day()).Weekday(); {
	case weekday == time.Saturday && day == 1:
		return day + 2
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && day == lastDay(date):
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	}
	return day
}

// parseWeekday also reads FRIL for the last Friday of the month, and FRI#2 for the second.
func parseWeekday(item string) (dayRule, error) {
	text, nthText, isNth := strings.Cut(item, "#")
	isLast := false
	if !isNth {
		text, isLast = strings.CutSuffix(item, "L")
	}
	if !isNth && !isLast {
		weekdays, err := weekdayField.span(item)
		if weekdays.has(lateSunday) {
			weekdays |= 1 << time.Sunday
		}
		return func(date time.Time) bool { return weekdays.has(int(date.Weekday())) }, err
	}
	n, valid := weekdayField.value(text)
	nth, nthValid := number(nthText, 1, 5)
	if !valid || (isNth && !nthValid) {
		return nil, weekdayField.refuse(item)
	}
	if _, isNumber := number(text, 1, lateSunday); isNumber { // both forms come from Quartz
		return nil, ambiguousWeekday(n, item[len(text):])
	}
	return func(date time.Time) bool {
		if int(date.Weekday()) != n {
			return false
		}
		if isLast {
			return date.Day()+7 > lastDay(date)
		}
		return (date.Day()+6)/7 == nth
	}, nil
}

// refuseWeekdayNumbers is for a list that may come from Quartz, where Sunday is 1. One that has a 0 cannot.
func refuseWeekdayNumbers(list string) (err error) {
	for _, item := range items(list) {
		ends, _, _ := strings.Cut(item, "/")
		for text := range strings.SplitSeq(ends, "-") {
			n, isNumber := number(text, 0, lateSunday)
			if isNumber && n == 0 {
				return nil
			}
			if isNumber && err == nil {
				err = ambiguousWeekday(n, "")
			}
		}
	}
	return err
}

func ambiguousWeekday(n int, suffix string) error {
	crontab, quartz := time.Weekday(n%7), time.Weekday(n-1)
	return fmt.Errorf("the weekday %d is %s in crontab, but %s in Quartz and on AWS; "+
		"write its name, as in %s%s or %s%s",
		n, crontab, quartz, weekdayField.names[crontab][:3], suffix, weekdayField.names[quartz][:3], suffix)
}
