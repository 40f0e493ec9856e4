// Package calendar says when things happen by the wall clock of a zone: the ticks
// of a cron expression, and a queue's active hours.
package calendar

import (
	"errors"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

var parser = cron.NewParser(
	cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor,
)

// Cron returns a function that gives the first tick after a time.
//
// An expression for every hour follows real time through a change of the clocks.
// One for certain hours ticks once for each time on the wall clock: at the first of
// two that autumn repeats, and at the change for those that spring leaves out.
func Cron(spec string, zone *time.Location) (next func(after time.Time) time.Time, err error) {
	if strings.Contains(spec, "TZ=") {
		return nil, errors.New("give the time zone as zone")
	}
	schedule, err := parser.Parse(spec)
	if err != nil {
		return nil, err
	}
	fields, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		every := schedule.(cron.ConstantDelaySchedule).Delay
		return func(after time.Time) time.Time { return after.Truncate(every).Add(every).UTC() }, nil
	}
	// The library's own handling of zones skips and repeats ticks, so it sees only wall times.
	fields.Location = time.UTC
	nextWall := func(wall time.Time) time.Time {
		if tick := fields.Next(wall); !tick.IsZero() {
			return tick
		}
		return fields.Next(wall.AddDate(4, 0, 0)) // it looks 5 years ahead, and leap days can be 8 apart
	}
	if nextWall(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, errors.New("there is no such date")
	}
	const allHours = 1<<24 - 1
	return func(after time.Time) time.Time {
		return nextTick(nextWall, zone, fields.Hour&allHours == allHours, after)
	}, nil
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
