// Package calendar says when things happen by the wall clock of a zone: the ticks
// of a cron expression, and a queue's active hours.
package calendar

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const maxCronBytes = 1000

var shorthands = map[string]string{
	"@hourly":   "0 * * * *",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@weekly":   "0 0 * * SUN",
	"@monthly":  "0 0 1 * *",
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
}

// Cron returns a function that gives the first tick after a time.
//
// An expression for every hour follows real time through a change of the clocks.
// One for certain hours ticks once for each time on the wall clock: at the first of
// two that autumn repeats, and at the change for those that spring leaves out.
func Cron(spec string, zone *time.Location) (next func(after time.Time) time.Time, err error) {
	words := strings.Fields(spec)
	switch {
	case len(spec) > maxCronBytes:
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxCronBytes)
	case strings.Contains(spec, "TZ="):
		return nil, errors.New("give the time zone as zone")
	case len(words) > 0 && strings.EqualFold(words[0], "@every"):
		every, err := parseInterval(strings.Join(words[1:], " "))
		if err != nil {
			return nil, err
		}
		return func(after time.Time) time.Time { return after.Truncate(every).Add(every).UTC() }, nil
	case len(words) > 0 && strings.HasPrefix(words[0], "@"):
		long, known := shorthands[strings.ToLower(words[0])]
		if !known || len(words) > 1 {
			return nil, errors.New("the short forms are @hourly, @daily, @weekly, @monthly and @yearly, " +
				"each by itself, and @every with a length of time")
		}
		words = strings.Fields(long)
	}
	e, err := parseExpression(words)
	if err != nil {
		return nil, err
	}
	if e.next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("there is no such date")
	}
	const allHours = 1<<24 - 1
	return func(after time.Time) time.Time { return nextTick(e.next, zone, e.hours == allHours, after) }, nil
}

var (
	intervalPart = regexp.MustCompile(`([0-9.]+)([^0-9. ]+) ?`)
	hoursIn      = map[string]int{"d": 24, "w": 7 * 24}
)

// parseInterval reads what follows @every: a Go duration, in which there may also be days and weeks.
func parseInterval(text string) (time.Duration, error) {
	const longest = 36500 * 24 * time.Hour
	unsigned := strings.TrimLeft(text, "+-")
	unreadable := errors.New("@every needs a length of time of up to 36500d, in s, m, h, d or w, " +
		"such as 90s, 1h30m or 2w; for months and years use @monthly, @yearly or five fields")
	if unsigned != "0" && (unsigned == "" || intervalPart.ReplaceAllString(unsigned, "") != "") {
		return 0, unreadable
	}
	var total time.Duration
	for _, part := range intervalPart.FindAllStringSubmatch(unsigned, -1) {
		number, unit, times := part[1], part[2], 1
		if hours, isLong := hoursIn[unit]; isLong {
			unit, times = "h", hours
		}
		length, err := time.ParseDuration(number + unit)
		if err != nil || length > (longest-total)/time.Duration(times) {
			return 0, unreadable
		}
		total += length * time.Duration(times)
	}
	switch {
	case total == 0 || strings.HasPrefix(text, "-"):
		return 0, errors.New("@every needs a length of time above zero, such as 10m")
	case total%time.Second != 0:
		return 0, errors.New("@every needs a whole number of seconds, as ticks fall on whole seconds")
	}
	return total, nil
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// nextTick looks in one stretch of time with a fixed offset after another.
func nextTick(nextWall func(time.Time) time.Time, zone *time.Location, realTime bool, after time.Time) time.Time {
	for at := after.UTC(); ; {
		offset := offsetAt(at, zone)
		start, end := at.In(zone).ZoneBounds()
		from := after.UTC().Add(offset)
		if !start.IsZero() {
			last := start.UTC().Add(-time.Second)
			reached := last.Add(offsetAt(last, zone)) // by the wall clock, before this stretch
			if realTime {
				reached = last.Add(offset)
			}
			if after.Before(start) || reached.After(from) {
				from = reached
			}
		}
		tick := nextWall(from).Add(-offset)
		switch {
		case tick.Before(start):
			return start.UTC()
		case end.IsZero() || tick.Before(end):
			return tick
		case end.After(at):
			at = end.UTC()
		default: // on the last day of a leap year, ZoneBounds can give an end that has passed
			at = at.Add(time.Hour)
			if tick.Before(at) {
				return tick
			}
		}
	}
}
