package aggregate

import (
	"cmp"
	"time"

	"example.com/weir/internal/record"
)

// stamp is a record's place in the order: by time, then batch, file and line.
// Of the records at one time, one that ends a session is last.
type stamp struct {
	time   time.Time
	rank   uint64 // the batch's number, and perhaps endsSession
	origin record.Origin
}

const endsSession = 1 << 61 // above any batch's number

func (s *stamp) ends() bool { return s.rank&endsSession != 0 }

func compareStamps(a, b *stamp) int {
	if order := a.time.Compare(b.time); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.rank, b.rank), a.origin.Compare(b.origin))
}

// compareMoments orders records as a counter sees them. With a time field, those
// of one time are read at once. With none, only their places tell them apart.
func compareMoments(a, b *stamp, timed bool) int {
	if timed {
		return a.time.Compare(b.time)
	}
	return compareStamps(a, b)
}

// stamp returns the stamp of a row. With no time field, all rows of a batch have its clock.
func (b *Batch) stamp(c *record.Chunk, row, timeField int) stamp {
	if timeField < 0 {
		return stamp{b.Clock, b.Number, c.Origin(row)}
	}
	return stamp{c.Vectors[timeField].Time(row), b.Number, c.Origin(row)}
}

// reading is a value and its stamp.
type reading struct {
	stamp
	value record.Value
}

const readingBytes = 104

// compareReadings lets the values decide between an aggregate's rows, which have no origin.
func compareReadings(a, b *reading) int {
	if order := compareStamps(&a.stamp, &b.stamp); order != 0 {
		return order
	}
	return cmp.Or(record.Compare(&a.value, &b.value), cmp.Compare(a.value.Scale, b.value.Scale))
}

// firstOrLast is the column of first or last.
type firstOrLast struct {
	sign      int  // -1 for first, and 1 for last
	rising    bool // the field is a counter, so at one time the greater value is the later
	best      []reading
	textBytes int
}

func (e *firstOrLast) compare(a, b *reading) int {
	if e.rising && a.time.Equal(b.time) && a.ends() == b.ends() {
		if order := record.Compare(&a.value, &b.value); order != 0 {
			return order
		}
	}
	return compareReadings(a, b)
}

func (e *firstOrLast) grow()          { e.best = appendZero(e.best) }
func (e *firstOrLast) empty()         { e.best, e.textBytes = e.best[:0], 0 }
func (e *firstOrLast) sizeBytes() int { return readingBytes*cap(e.best) + e.textBytes }

func (e *firstOrLast) add(group int, v *record.Value, at *stamp) {
	best := &e.best[group]
	next := reading{*at, *v}
	if best.value.Type != record.Null && e.compare(&next, best)*e.sign <= 0 {
		return
	}
	next.value.Text = best.value.Text[:0]
	next.value.Text = append(next.value.Text, v.Text...)
	e.textBytes += cap(next.value.Text) - cap(best.value.Text)
	*best = next
}

func (e *firstOrLast) save(dst []byte, group int) []byte      { return e.best[group].append(dst) }
func (e *firstOrLast) result(group int) (record.Value, error) { return e.best[group].value, nil }

func (e *firstOrLast) merge(group int, src []byte) ([]byte, error) {
	r := newReader(src)
	if got := r.reading(); got.value.Type != record.Null {
		e.add(group, &got.value, &got.stamp)
	}
	return r.Rest, r.err()
}
