// Package recordtime works out how far the records of a batch move record time.
//
// One mistyped date must not close every window before it. So the latest records
// do not count if they are under 1% of the batch, and more than a day beyond the
// rest. The answer depends only on which times the batch has: not on their order,
// nor on how they were shared among cores, commits or partitions.
package recordtime

import (
	"cmp"
	"slices"
	"time"

	"example.com/weir/internal/record"
)

// Gap is how far beyond the rest a record can be, and still be no outlier.
const Gap = 24 * time.Hour

const (
	secondsPerDay = 24 * 60 * 60
	outlierShare  = 100 // outliers are fewer than one record in this many

	// mostDays bounds what is stored with each commit. Earlier days become one.
	mostDays = 400
)

// Day sums up the times within one day of UTC. A gap of more than a day can only
// lie between two of these, so nothing else need be kept.
type Day struct {
	Records int64     `json:"records"`
	First   time.Time `json:"first"`
	Last    time.Time `json:"last"`
}

func dayNumber(t time.Time) int64 {
	const yearZero = -62_167_219_200 // in Unix seconds; counting from it keeps days before 1970 whole
	return (t.Unix() - yearZero) / secondsPerDay
}

func (d *Day) add(other Day) {
	if d.Records == 0 || other.First.Before(d.First) {
		d.First = other.First
	}
	if d.Records == 0 || other.Last.After(d.Last) {
		d.Last = other.Last
	}
	d.Records += other.Records
}

// Days sums up some times, in order.
type Days []Day

// Add takes in one time. A Tally is faster for many.
func (d *Days) Add(t time.Time) { d.add(Day{1, t, t}) }

// Merge takes in the times of another.
func (d *Days) Merge(other Days) {
	for _, day := range other {
		d.add(day)
	}
}

func (d *Days) add(day Day) {
	i, found := slices.BinarySearchFunc(*d, dayNumber(day.Last), func(held Day, number int64) int {
		return cmp.Compare(dayNumber(held.Last), number)
	})
	if found {
		(*d)[i].add(day)
		return
	}
	*d = slices.Insert(*d, i, day)
	if len(*d) > mostDays {
		(*d)[1].add((*d)[0])
		*d = (*d)[1:]
	}
}

// Reach returns the latest time that is no outlier, or the zero time if there are none.
func (d Days) Reach() time.Time {
	if len(d) == 0 {
		return time.Time{}
	}
	var all int64
	for _, day := range d {
		all += day.Records
	}
	beyond := all
	for i, day := range d[:len(d)-1] {
		beyond -= day.Records
		if beyond*outlierShare < all && d[i+1].First.Sub(day.Last) > Gap {
			return day.Last
		}
	}
	return d[len(d)-1].Last
}

// Tally gathers Days with no search for each time. The zero Tally is empty.
type Tally struct {
	recent [32]Day // by their numbers, modulo the length
	others Days
}

// Add takes in one time.
func (t *Tally) Add(at time.Time) {
	number := dayNumber(at)
	day := &t.recent[uint64(number)%uint64(len(t.recent))]
	switch {
	case day.Records == 0:
		*day = Day{First: at, Last: at}
	case dayNumber(day.Last) != number:
		t.others.add(*day)
		*day = Day{First: at, Last: at}
	case at.After(day.Last):
		day.Last = at
	case at.Before(day.First):
		day.First = at
	}
	day.Records++
}

// AddAll takes in some rows of a vector, but for nulls and those after a Unix second.
func (t *Tally) AddAll(times *record.Vector, rows record.Rows, latest int64) {
	seconds := times.Numbers()
	var day *Day // of the last time that was added
	var first, last int64
	for _, i := range rows {
		switch second := seconds[i]; {
		case !times.Tags[i].IsTime() || second > latest:
		case first < second && second < last:
			day.Records++
		default:
			at := times.Time(int(i))
			t.Add(at)
			day = &t.recent[uint64(dayNumber(at))%uint64(len(t.recent))]
			first, last = day.First.Unix(), day.Last.Unix()
		}
	}
}

// Days returns what has been gathered.
func (t *Tally) Days() Days {
	days := slices.Clone(t.others)
	for _, day := range t.recent {
		if day.Records > 0 {
			days.add(day)
		}
	}
	return days
}
