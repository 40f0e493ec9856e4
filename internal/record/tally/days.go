package tally

import (
	"math"
	"time"

	"example.com/weir/internal/record"
)

// Day is a day of UTC, counted from 1 January 1970.
type Day int32

// OtherDays stands for those beyond the most that one Days keeps apart.
const OtherDays Day = math.MinInt32

const (
	secondsPerDay = 24 * 60 * 60

	// mostDays bounds what is stored with each commit, whatever dates the records have.
	mostDays = 4000
)

// DayOf returns the day that has a Unix second.
func DayOf(second int64) Day {
	if second < 0 {
		second -= secondsPerDay - 1
	}
	return Day(second / secondsPerDay)
}

// String writes the day as 2026-03-01.
func (d Day) String() string { return time.Unix(int64(d)*secondsPerDay, 0).UTC().Format(time.DateOnly) }

// Days is a control total, split by the days of its records. The zero value is empty.
type Days map[Day]Amount

// Add adds an amount to a day.
func (d *Days) Add(day Day, amount Amount) {
	if *d == nil {
		*d = Days{}
	}
	if _, known := (*d)[day]; !known && len(*d) >= mostDays {
		day = OtherDays
	}
	(*d)[day] = Amount{(*d)[day].Add(amount.Decimal)}
}

// Merge adds all of another.
func (d *Days) Merge(other Days) {
	for day, amount := range other {
		d.Add(day, amount)
	}
}

// TakeAll adds some rows' amounts to the days of their dates. Those with no date, or all if dates is nil,
// go to the day undated.
func (d *Days) TakeAll(amounts, dates *record.Vector, rows record.Rows, undated Day) {
	take := func(day Day, rows record.Rows) {
		var sum Amount
		sum.TakeAll(amounts, rows)
		d.Add(day, sum)
	}
	if len(rows) == 0 {
		return
	}
	if dates == nil {
		take(undated, rows)
		return
	}
	seconds := dates.Numbers()
	dayOf := func(i uint16) Day {
		if !dates.Tags[i].IsTime() {
			return undated
		}
		return DayOf(seconds[i])
	}

	// A chunk's records are mostly of one day.
	first, alike := dayOf(rows[0]), 1
	for alike < len(rows) && dayOf(rows[alike]) == first {
		alike++
	}
	take(first, rows[:alike])
	others := map[Day]record.Rows{}
	for _, i := range rows[alike:] {
		day := dayOf(i)
		others[day] = append(others[day], i)
	}
	for day, rows := range others {
		take(day, rows)
	}
}
