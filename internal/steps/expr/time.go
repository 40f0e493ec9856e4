package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"example.com/weir/internal/base/zone"
	"example.com/weir/internal/record"
)

const minUnix, maxUnix = -62135596800, 253402300799 // the years 1 to 9999

var errYears = errors.New("the result is outside the years 1 to 9999; filter out such values first")

// zoneArgument reads the zone, if one is given.
func zoneArgument(name string, rest []*term) (*time.Location, error) {
	if len(rest) == 0 {
		return time.UTC, nil
	}
	text, err := literal(name, "zone", rest[0])
	if err != nil {
		return nil, err
	}
	if location, err := zone.Load(text); err == nil {
		return location, nil
	}
	return nil, fmt.Errorf(`%s is not a time zone; write a name such as "Europe/Berlin" or "UTC"`,
		record.Quote([]byte(text)))
}

// inZone builds a function of the first argument's time in the zone of rest.
func inZone(
	name string, t record.Type, args, rest []*term, f func(time.Time, *[]byte) (record.Value, error),
) (*term, error) {
	location, err := zoneArgument(name, rest)
	if err != nil {
		return nil, err
	}
	return strict(name, t, args, func(a []record.Value, buf *[]byte) (record.Value, error) {
		local := a[0].Time().In(location)
		if year := local.Year(); year < 1 || year > 9999 {
			return null, errYears
		}
		return f(local, buf)
	})
}

func timePart(part func(time.Time) int) builder {
	return func(name string, args []*term) (*term, error) {
		return inZone(name, record.Int, args, args[1:], func(t time.Time, _ *[]byte) (record.Value, error) {
			return intValue(int64(part(t))), nil
		})
	}
}

func month(t time.Time) int { return int(t.Month()) }

// weekday counts from 1 on Monday, as ISO 8601 does.
func weekday(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }

var directive = regexp.MustCompile(`%[-_^#0-9]*(?::{1,3}z|[YyCgGmBbhAawuVUWedjkHlIPpMSsfZztn%c+vrFDxTXR])`)

func buildFormatTime(name string, args []*term) (*term, error) {
	layout, err := literal(name, "layout", args[1])
	if err != nil {
		return nil, err
	}
	if plain := directive.ReplaceAllString(layout, ""); plain == layout || strings.Contains(plain, "%") {
		return nil, fmt.Errorf(`%s is not a strftime layout; write one such as "%%Y-%%m-%%d %%H:%%M"`,
			record.Quote([]byte(layout)))
	}
	return inZone(name, record.String, args, args[2:], func(t time.Time, buf *[]byte) (record.Value, error) {
		return built(buf, timefmt.AppendFormat((*buf)[:0], t, layout))
	})
}

var periodStarts = map[string]func(time.Time) time.Time{
	"hour":  startOfHour,
	"day":   func(t time.Time) time.Time { return startOfDay(t, t.Day()) },
	"week":  func(t time.Time) time.Time { return startOfDay(t, t.Day()-weekday(t)+1) },
	"month": func(t time.Time) time.Time { return startOfDay(t, 1) },
}

func buildStartOf(name string, args []*term) (*term, error) {
	period, err := literal(name, "period", args[1])
	if err != nil {
		return nil, err
	}
	start := periodStarts[period]
	if start == nil {
		return nil, fmt.Errorf(`%s is not a period; write "hour", "day", "week" or "month"`,
			record.Quote([]byte(period)))
	}
	return inZone(name, record.Timestamp, args, args[2:], func(t time.Time, _ *[]byte) (record.Value, error) {
		return timeValue(start(t))
	})
}

func timeValue(t time.Time) (record.Value, error) {
	if t.Unix() < minUnix || t.Unix() > maxUnix {
		return null, errYears
	}
	return record.TimeValue(t), nil
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// startOfHour keeps the two runs of a repeated hour apart.
func startOfHour(t time.Time) time.Time {
	start := t.Add(offset(t)).Truncate(time.Hour).Add(-offset(t))
	if offset(start) != offset(t) { // the clocks moved by part of an hour
		start, _ = t.ZoneBounds()
	}
	return start
}

// startOfDay returns the first instant of a day counted in t's month. Unlike
// time.Date, it is right where the clocks skip or repeat midnight.
func startOfDay(t time.Time, day int) time.Time {
	wall := time.Date(t.Year(), t.Month(), day, 0, 0, 0, 0, time.UTC).In(t.Location())
	before := offset(wall.Add(-24 * time.Hour))
	after := offset(wall.Add(24 * time.Hour))
	for _, shift := range [...]time.Duration{before, after} {
		if start := wall.Add(-shift); offset(start) == shift {
			return start
		}
	}
	start, _ := wall.Add(-before).ZoneBounds()
	return start
}

func unix(a []record.Value, _ *[]byte) (record.Value, error) { return intValue(a[0].N), nil }

// addSeconds cuts the seconds to whole nanoseconds.
func addSeconds(a []record.Value, buf *[]byte) (record.Value, error) {
	const nanoPlaces = 9
	whole, err := rounding(towardZero).toInt(&a[1], buf)
	if err != nil || magnitude(whole.N) > maxUnix-minUnix {
		return null, errYears
	}
	exact, err := rounding(towardZero).toPlaces(&a[1], nanoPlaces, buf)
	if err != nil {
		return null, err
	}
	nanos := exact.N % 1e9
	if !isShort(&exact) {
		for _, c := range exact.Text[len(exact.Text)-nanoPlaces:] {
			nanos = nanos*10 + int64(c-'0')
		}
		if whole.N < 0 {
			nanos = -nanos
		}
	}
	return timeValue(time.Unix(a[0].N+whole.N, int64(a[0].Nanos)+nanos))
}

func secondsBetween(a []record.Value, buf *[]byte) (record.Value, error) {
	seconds := record.Value{Type: record.Decimal, N: a[0].N - a[1].N}
	if a[0].Nanos == a[1].Nanos {
		return seconds, nil
	}
	fraction := record.Value{Type: record.Decimal, N: int64(a[0].Nanos - a[1].Nanos), Scale: 9}
	return fromLong(seconds.Decimal().Add(fraction.Decimal()), fraction.Trimmed().Scale, buf)
}
